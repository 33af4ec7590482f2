#include "checker/postgres/dialect.h"

#include "checker/row/value.h"
#include "checker/server/capacity.h"
#include "lib/db/quote.h"

enum {
    LONG_VALUE_BYTES = 256, /* beyond which a value is matched by its hash */
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = 36,
};

static void append_name(GString *sql, const char *name)
{
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "\"", "\"\"", 0);
    g_string_append_printf(sql, "\"%s\"", doubled->str);
}

static void append_hex(GString *sql, const char *before, Slice bytes, const char *after)
{
    g_string_append(sql, before);
    size_t start = sql->len;
    quote_hex(sql, bytes);
    g_string_append(g_string_erase(sql, (gssize)start, 1), after); /* without the x */
}

/* A constant with no type of its own, so that it takes the column's. */
void postgres_quote(GString *sql, Slice text)
{
    g_string_append(sql, dialect_is_plain_text(text) ? "'" : "E'");
    for (size_t i = 0; i < text.size; i++)
        if (dialect_is_plain_text(slice_of(&text.data[i], 1)))
            g_string_append_c(sql, (char)text.data[i]);
        else
            g_string_append_printf(sql, "\\x%02x", text.data[i]);
    g_string_append_c(sql, '\'');
}

static bool is_raw_uuid(const Field *field)
{
    return field->def->type == COLUMN_UUID && charset_is_binary(field->column->charset);
}

bool postgres_selects_hex(const Field *field)
{
    return field->def && (charset_is_binary(field->def->charset) || is_raw_uuid(field));
}

void postgres_select_value(GString *sql, const Field *field)
{
    const ColumnDef *def = field->def;
    if (!def) {
        if (field->from->constant)
            postgres_quote(sql, slice_of_string(field->from->constant));
        else
            sql_append(sql, "(%s\n)", field->from->expression);
        return;
    }
    g_autoptr(GString) name = g_string_new(NULL);
    append_name(name, def->name);
    const char *format = "%s::text";
    if (is_raw_uuid(field))
        format = "replace(%s::text,'-','')";
    else if (postgres_selects_hex(field))
        format = "encode(%s,'hex')";
    else if (fit_is_float(def))
        format = "%s::float8::text";
    else if (g_str_equal(field->type, "boolean"))
        format = "%s::int::text";
    else if (g_str_has_prefix(field->type, "interval")) /* with its days as hours */
        format = "(extract(epoch FROM %s)*interval '1 second')::text";
    else if (def->type == COLUMN_BIT)
        format = "((%s::bigint::numeric+2^64::numeric)%%(2^64::numeric))::text";
    else if (def->type == COLUMN_TIMESTAMP)
        format = "(%s AT TIME ZONE 'UTC')::text";
    sql_append(sql, format, name->str);
}

static void append_value(GString *sql, const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_raw_uuid(field)) {
        append_hex(sql, "", value, "");
        return;
    }
    if (charset_is_binary(def->charset)) {
        append_hex(sql, "decode(", value, ",'hex')");
        return;
    }
    g_string_append_len(text, (const char *)value.data, (gssize)value.size);
    if (def->type == COLUMN_TIMESTAMP)
        g_string_append(text, "+00");
    if (def->type == COLUMN_BIT) {
        uint64_t bits = g_ascii_strtoull(text->str, NULL, 10);
        g_string_truncate(text, 0);
        for (unsigned place = def->length; place > 0; place--)
            g_string_append_c(text, bits >> (place - 1) & 1 ? '1' : '0');
    }
    postgres_quote(sql, slice_of(text->str, text->len));
}

static bool append_subject(GString *sql, const Field *field)
{
    const ColumnDef *def = field->def;
    if (!def || def->type == COLUMN_JSON)
        return false;
    append_name(sql, def->name);
    /* Types that are read as text refuse text that is none of their values. */
    bool is_text = def->type != COLUMN_TEXT || g_str_equal(field->type, "text") ||
                   charset_is_binary(def->charset);
    g_string_append(sql, is_text ? "" : "::text");
    return true;
}

/* A constant that the column's type refuses would be an error. */
static bool append_probe(GString *sql, const Field *field, Slice value)
{
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    bool fits = field->def->type != COLUMN_UUID ? !capacity_obstacle(field, value)
                : is_raw_uuid(field)
                    ? value.size == UUID_BYTES
                    : value.size == UUID_TEXT_BYTES && g_uuid_string_is_valid(text);
    if (fits)
        append_value(sql, field, value);
    return fits;
}

static void append_match(GString *sql, const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    bool is_text = def->type == COLUMN_JSON || (def->charset && !charset_is_binary(def->charset));
    size_t start = sql->len;
    if (value.size <= LONG_VALUE_BYTES && append_subject(sql, field)) {
        append_value(g_string_append_c(sql, '='), field, value);
        if (!is_text)
            return;
        start = g_string_append(sql, " AND ")->len;
    }
    g_string_truncate(sql, start);
    if (!is_text && !charset_is_binary(def->charset)) { /* a number of very many digits */
        append_name(sql, def->name);
        append_value(g_string_append_c(sql, '='), field, value);
        return;
    }
    g_autofree char *hash = dialect_sha256(value);
    append_name(g_string_append(sql, is_text ? "sha256(convert_to(" : "sha256(("), def->name);
    sql_append(sql, "%s))=decode(%q,'hex')", is_text ? "::text,'UTF8'" : "", hash);
}

static void append_insert(GString *sql, const RepairedRow *row)
{
    sql_append(sql, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s);\n", row->table,
               row->names, row->values);
}

static void append_delete(GString *sql, const char *table, const char *where, uint64_t limit)
{
    g_autofree char *first = sql_format(
        " WHERE (tableoid,ctid) IN (SELECT tableoid,ctid FROM %s%s LIMIT %u)", table, where, limit);
    row_repair_delete(sql, table, limit ? first : where, 0);
}

const Dialect POSTGRES_DIALECT = {
    .name = append_name,
    .value = append_value,
    .match = append_match,
    .subject = append_subject,
    .probe = append_probe,
    .preamble = "SET client_encoding='UTF8';\nSET DateStyle='ISO';\n",
    .insert = append_insert,
    .remove = append_delete,
};
