/* Whether a JSON column holds a text. The server refuses one that is not JSON, but it keeps only
 * one of two equal keys, and makes a DOUBLE of every number that is no 64-bit integer. */
#include "lib/fit/fit_private.h"

static size_t skip_string(Slice text, size_t at)
{
    for (at++; at < text.size && text.data[at] != '"'; at++)
        at += text.data[at] == '\\';
    return MIN(at + 1, text.size);
}

static size_t skip_any_of(Slice text, size_t at, const char *bytes)
{
    while (at < text.size && text.data[at] && strchr(bytes, text.data[at]))
        at++;
    return at;
}

static bool keeps_number(Slice text)
{
    static const ColumnDef SIGNED = {.type = COLUMN_INTEGER, .length = 8};
    static const ColumnDef UNSIGNED = {.type = COLUMN_INTEGER, .length = 8, .is_unsigned = true};
    static const ColumnDef DOUBLE = {.type = COLUMN_DOUBLE};
    bool is_integer = skip_any_of(text, 0, "-0123456789") == text.size;
    return (is_integer &&
            !fit_number_obstacle(NULL, text.data[0] == '-' ? &SIGNED : &UNSIGNED, text)) ||
           !fit_number_obstacle(NULL, &DOUBLE, text);
}

const char *fit_json_obstacle(Slice text)
{
    /* The keys of each object that is open. */
    g_autoptr(GPtrArray) objects = POINTERS_FREED_BY(g_hash_table_unref);
    for (size_t at = 0, end = 0; at < text.size; at = end) {
        uint8_t first = text.data[at];
        end = at + 1;
        if (first == '{') {
            g_ptr_array_add(objects, string_map_new(NULL));
        } else if (first == '}' && objects->len > 0) {
            g_ptr_array_remove_index(objects, objects->len - 1);
        } else if (first == '"') {
            end = skip_string(text, at);
            size_t next = skip_any_of(text, end, " \t\r\n");
            if (objects->len > 0 && next < text.size && text.data[next] == ':' &&
                !g_hash_table_add(objects->pdata[objects->len - 1],
                                  g_strndup((const char *)text.data + at, end - at)))
                return "it would lose a key that it has twice";
        } else if (first == '-' || g_ascii_isdigit(first)) {
            end = skip_any_of(text, at, "0123456789+-.eE");
            if (!keeps_number(slice_of(text.data + at, end - at)))
                return "a number in it would be rounded";
        }
    }
    return NULL;
}
