/* lib/fit/fit.h is the rule. This adds what a server would say itself, since a repair may only be
 * written to a file, and what is particular to PostgreSQL and to the forms of compared values. */
#include "checker/server/capacity.h"

#include "checker/row/json_hash.h"
#include "checker/row/value.h"
#include "lib/fit/fit.h"
#include "lib/sql/lex/charset.h"

static const char OUT_OF_RANGE[] = "it is out of range";
static const char UNSPELT[] = "its character set lacks a character";

static const char *number_obstacle(const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    if (!value_is_number(value))
        return "it is no number";
    if (value_has_leading_zero(value))
        return "it would lose its leading zeros";
    const char *why = fit_obstacle(NULL, def, value, "utf8mb4");
    if (why)
        return why;
    double number = value_as_double(value);
    if (g_str_equal(field->type, "boolean"))
        return number == 0 || number == 1 ? NULL : OUT_OF_RANGE;
    if (def->type != COLUMN_FLOAT)
        return NULL;
    g_autoptr(Arena) arena = arena_new();
    Slice stored =
        value_from_wire(field->column, def, value_of_double((float)number, arena), arena);
    return slice_equal(stored, value) ? NULL : "it would be rounded";
}

static const char *moment_obstacle(const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    const char *why = fit_obstacle(NULL, def, value, "utf8mb4");
    if (why)
        return why;
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    g_autoptr(GDateTime) moment = value_as_date_time(value);
    if (field->part->server->postgres_database && def->type == COLUMN_TIME)
        return g_str_has_prefix(field->type, "interval") ||
                       (text[2] == ':' && strcmp(text, "24:00:00") <= 0 && text[0] != '-')
                   ? NULL
                   : OUT_OF_RANGE;
    if (field->part->server->postgres_database)
        return moment ? NULL : "it is no day of the calendar";
    if (def->type != COLUMN_TIMESTAMP || !strpbrk(text, "123456789"))
        return NULL;
    const DbServer *server = &field->part->shape.server;
    int64_t last = server_can(server, HAS_TIMESTAMPS_AFTER_2038) ? UINT32_MAX : INT32_MAX;
    return moment && g_date_time_to_unix(moment) >= 1 && g_date_time_to_unix(moment) <= last
               ? NULL
               : OUT_OF_RANGE;
}

/* A mark stands for an ENUM's error value, and for a SET's empty label. */
static const char *label_obstacle(const Field *field, Slice value)
{
    if (field->def->type == COLUMN_ENUM && value_is_marked(value))
        return NULL;
    g_autoptr(GString) labels = g_string_new(NULL);
    for (size_t i = 0; i < value.size; i++)
        if (value.data[i] != (uint8_t)VALUE_MARK[0])
            g_string_append_c(labels, (char)value.data[i]);
    return fit_obstacle(NULL, field->def, slice_of(labels->str, labels->len), "utf8mb4");
}

/* For a value in UTF-8, which may hold NUL characters. */
static const char *utf8_obstacle(const Field *field, Slice text)
{
    const char *charset = field->def->charset;
    const char *end = (const char *)text.data + text.size;
    for (const char *at = (const char *)text.data; at < end; at = g_utf8_next_char(at)) {
        gunichar character = *at ? g_utf8_get_char_validated(at, end - at) : 0;
        if (character > 0x10ffff || (character > 0xffff && g_str_equal(charset, "utf8mb3")) ||
            (character == 0 && field->part->server->postgres_database))
            return UNSPELT;
    }
    const Charset *own = charset_find(charset);
    const char *why = fit_obstacle(NULL, field->def, text, "utf8mb4");
    if (charset_is_utf8(charset) || !g_str_equal(charset_name(own), charset))
        return why;
    g_autofree char *utf8 = g_strndup((const char *)text.data, text.size);
    g_autoptr(GString) encoded = g_string_new(NULL);
    if (!charset_encode(own, utf8, encoded, NULL))
        return UNSPELT;
    return why ? why
               : fit_obstacle(NULL, field->def, slice_of(encoded->str, encoded->len), charset);
}

static const char *string_obstacle(const Field *field, Slice value)
{
    const char *charset = field->def->charset;
    return !charset_is_binary(charset) && (field->column->converted || charset_is_utf8(charset))
               ? utf8_obstacle(field, value)
               : fit_obstacle(NULL, field->def, value, charset);
}

const char *capacity_obstacle(const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    if (!value.data)
        return def->nullable ? NULL : "it is NULL";
    if (value.size >= field->part->shape.server.max_allowed_packet)
        return "it is longer than the server's max_allowed_packet";
    if (fit_is_number(def))
        return number_obstacle(field, value);
    if (fit_is_moment(def))
        return moment_obstacle(field, value);
    if (def->members)
        return label_obstacle(field, value);
    if (def->charset)
        return string_obstacle(field, value);
    if (def->type != COLUMN_JSON)
        return NULL;
    XXH128_hash_t hash;
    g_autoptr(Arena) arena = arena_new();
    if (!json_hash(value, arena, &hash))
        return "it is not JSON";
    /* Typed members are written with their types, and PostgreSQL keeps all digits. */
    return field->column->typed || field->part->server->postgres_database
               ? NULL
               : fit_obstacle(NULL, def, value, "utf8mb4");
}
