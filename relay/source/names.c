#include "relay/source/names.h"

#include <inttypes.h>

#include "lib/base/error.h"

static bool read_number(const char *name, guint64 *number)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name &&
           g_ascii_string_to_unsigned(dot + 1, 10, 0, UINT32_MAX, number, NULL);
}

bool binlog_name_read(Slice text, char name[BINLOG_NAME_SIZE], GError **error)
{
    size_t size = 0;
    for (; size < MIN(text.size, BINLOG_NAME_SIZE - 1); size++) {
        if (text.data[size] < ' ' || strchr("/\\\"|", text.data[size]))
            break;
        name[size] = (char)text.data[size];
    }
    name[size] = '\0';
    guint64 number = 0;
    return (size == text.size && read_number(name, &number)) ||
           error_set(error, ERROR_UNSUPPORTED,
                     "the source's binlog has a name that the relay cannot store, starting \"%s\"",
                     name);
}

int binlog_name_compare(const char *a, const char *b)
{
    guint64 first = 0;
    guint64 second = 0;
    read_number(a, &first);
    read_number(b, &second);
    return (first > second) - (first < second);
}

bool binlog_name_is_first(const char *name)
{
    guint64 number = 0;
    return read_number(name, &number) && number == 1;
}

char *binlog_name_before(const char *name)
{
    guint64 number = 0;
    if (!read_number(name, &number) || number == 0)
        return NULL;
    return g_strdup_printf("%.*s.%06" PRIu64, (int)(strrchr(name, '.') - name), name, number - 1);
}
