/* Partial updates to JSON: a run of changes, each an operation, a path and a binary document. */
#include "lib/binlog/json/json.h"

#include "lib/binlog/wire.h"
#include "lib/db/quote.h"

typedef enum {
    DIFF_REPLACE,
    DIFF_INSERT,
    DIFF_REMOVE,
} DiffOperation;

typedef struct {
    const char *function;
    Slice path;
    Slice value; /* empty for a removal */
} JsonChange;

static bool read_change(ByteReader *reader, JsonChange *change)
{
    uint64_t operation = byte_reader_le(reader, 1);
    *change = (JsonChange){.function = "JSON_REMOVE(", .path = wire_packed_bytes(reader)};
    if (reader->failed || change->path.size == 0 || operation > DIFF_REMOVE)
        return false;
    if (operation == DIFF_REMOVE)
        return true;
    bool in_array = change->path.data[change->path.size - 1] == ']';
    const char *insert = in_array ? "JSON_ARRAY_INSERT(" : "JSON_INSERT(";
    change->function = operation == DIFF_INSERT ? insert : "JSON_REPLACE(";
    change->value = wire_packed_bytes(reader);
    return change->value.size > 0;
}

/* MariaDB inserts at the other end of an array if `last-N` lies before its start. */
static bool check_mariadb_path(const JsonChange *change, GError **error)
{
    Slice path = change->path;
    bool counts_back = strcmp(change->function, "JSON_ARRAY_INSERT(") == 0 &&
                       memmem(path.data, path.size, "[last", strlen("[last"));
    if (!counts_back)
        return true;
    error_report(error, ERROR_UNSUPPORTED,
                 "a partial JSON update has the path \"%.*s\", which MariaDB reads differently",
                 (int)MIN(path.size, 200), (const char *)path.data);
    return error_set_hint(error, "set binlog_row_value_options = '' on the source");
}

static bool append_arguments(GString *sql, const JsonChange *change, bool as_text, GError **error)
{
    if (as_text && !check_mariadb_path(change, error))
        return false;
    g_string_append_c(sql, ',');
    quote_bytes(sql, change->path);
    if (change->value.size == 0)
        return true;
    g_string_append_c(sql, ',');
    if (!as_text)
        return json_append_sql(sql, change->value, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!json_append_text(text, change->value, error))
        return false;
    g_string_append(sql, "JSON_EXTRACT(");
    quote_bytes(sql, slice_of(text->str, text->len));
    g_string_append(sql, ",'$')");
    return true;
}

/* MySQL applies the arguments of a call from left to right, so a run of like changes shares one
 * call, and a long diff does not nest deeply. MariaDB misses keys that are not ASCII from the third
 * path of a JSON_REMOVE on, so there each change has its own. */
static bool ends_call(const GArray *changes, unsigned index, bool as_text)
{
    const JsonChange *change = &g_array_index(changes, JsonChange, index);
    return as_text || index + 1 == changes->len ||
           strcmp(change[0].function, change[1].function) != 0;
}

bool json_diff_append_sql(GString *sql, const char *column, Slice diff, bool as_text,
                          GError **error)
{
    g_autoptr(GArray) changes = ARRAY_OF(JsonChange);
    for (ByteReader reader = byte_reader_of(diff); wire_has_more(&reader);) {
        JsonChange change;
        if (!read_change(&reader, &change))
            return error_set(error, ERROR_BINLOG_CORRUPT, "a partial JSON update is damaged");
        g_array_append_val(changes, change);
    }
    for (unsigned i = changes->len; i > 0; i--)
        if (ends_call(changes, i - 1, as_text))
            g_string_append(sql, g_array_index(changes, JsonChange, i - 1).function);
    g_string_append(sql, column);
    for (unsigned i = 0; i < changes->len; i++) {
        if (!append_arguments(sql, &g_array_index(changes, JsonChange, i), as_text, error))
            return false;
        if (ends_call(changes, i, as_text))
            g_string_append_c(sql, ')');
    }
    return true;
}
