#include "checker/server/dialect.h"
#include "checker/mysql/select.h"
#include "checker/row/value.h"
#include "lib/fit/value_sql.h"

enum {
    LONG_VALUE_BYTES = 256, /* beyond which a value is matched by its hash */
};

static void append_text(GString *sql, const char *charset, Slice bytes)
{
    if (dialect_is_plain_text(bytes) && charset_is_utf8(charset))
        value_sql_string(sql, NULL, bytes);
    else
        value_sql_hex_string(sql, charset, bytes);
}

/* Takes the mark off text that has no UTF-8 spelling, and returns the bytes' character set. */
static const char *charset_of(const Field *field, Slice *value)
{
    if (!field_is_utf8(field))
        return field->column->charset;
    if (!value_is_marked(*value))
        return "utf8mb4";
    *value = slice_of(value->data + 1, value->size - 1);
    return field->def && field->def->charset ? field->def->charset : "binary";
}

static void append_number(GString *sql, const Field *field, Slice number)
{
    if (!(field->def && fit_is_float(field->def)) && value_sql_number(sql, number))
        return;
    double value = value_as_double(number);
    if (field->def && field->def->type == COLUMN_FLOAT)
        value = (float)value;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(sql, g_ascii_formatd(text, sizeof text, "%.16e", value));
}

/* False if the definition lacks a label, as it does for one that the server cannot show. */
static bool append_set_bits(GString *sql, const ColumnDef *def, Slice labels)
{
    uint64_t bits = 0;
    while (labels.size > 0) {
        Slice label = value_next_label(&labels);
        int member = fit_find_member(
            def, slice_equal(label, slice_of_string(VALUE_MARK)) ? slice_of("", 0) : label);
        if (member < 0)
            return false;
        bits |= UINT64_C(1) << member;
    }
    sql_append(sql, "%u", bits);
    return true;
}

static bool is_enum_error(const Field *field, Slice value)
{
    return field->column->form == FORM_ENUM && value.size == 1 && value_is_marked(value);
}

static void append_value(GString *sql, const Field *field, Slice value)
{
    if (is_enum_error(field, value)) {
        g_string_append(sql, VALUE_SQL_ENUM_ERROR);
    } else if (fit_is_number(field->def) && value_is_number(value)) {
        append_number(sql, field, value);
    } else if (field->def->type != COLUMN_SET || !append_set_bits(sql, field->def, value)) {
        const char *charset = charset_of(field, &value);
        append_text(sql, charset, value);
    }
}

static bool append_subject(GString *sql, const Field *field)
{
    const ColumnDef *def = field->def;
    ValueForm form = field->column->form;
    if (field->from->expression) {
        mysql_select_value(g_string_append(sql, form == FORM_BYTES ? "CAST(" : "("), field);
        g_string_append(sql, form == FORM_BYTES ? " AS BINARY)" : ")");
        return form != FORM_ENUM && form != FORM_SET;
    }
    if (!def || def->type == COLUMN_SET || def->type == COLUMN_JSON)
        return false;
    if (def->type == COLUMN_TIMESTAMP && field->part->zone)
        sql_append(sql, "UNIX_TIMESTAMP(%n)", def->name);
    else
        quote_name(sql, def->name);
    /* A string that is read as something else has many spellings of one value. */
    return !def->charset || form == FORM_BYTES || form == FORM_ENUM;
}

static bool append_string_probe(GString *sql, const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    if (is_enum_error(field, value) && def && def->type == COLUMN_ENUM) {
        g_string_append(sql, VALUE_SQL_ENUM_ERROR);
        return true;
    }
    if (is_enum_error(field, value))
        value = slice_of("", 0); /* as it reads */
    const char *charset = charset_of(field, &value);
    bool utf8 = charset_is_utf8(charset);
    if (!def || !def->charset || charset_is_binary(def->charset) ||
        (utf8 && dialect_is_plain_text(value))) {
        append_text(sql, def && utf8 && !charset_is_binary(def->charset) ? charset : "binary",
                    value);
        return true;
    }
    /* A literal that the column's character set cannot spell would be an error. */
    g_string_append(sql, "CONVERT(");
    append_text(sql,
                utf8 && g_utf8_validate_len((const char *)value.data, value.size, NULL) ? "utf8mb4"
                                                                                        : "binary",
                value);
    sql_append(sql, " USING %s) COLLATE %n", def->charset, def->collation);
    return true;
}

static bool append_probe(GString *sql, const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    ValueForm form = field->column->form;
    if (def ? fit_is_number(def) : form == FORM_NUMBER) {
        g_autoptr(Arena) arena = value_is_number(value) ? NULL : arena_new();
        Slice number = arena ? value_plain_number(value, false, arena) : value;
        if (number.data)
            append_number(sql, field, number);
        return number.data != NULL;
    }
    if (def ? !fit_is_moment(def) : form == FORM_BYTES)
        return append_string_probe(sql, field, value);
    if (!value_is_moment(value))
        return false;
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    if (!def)
        sql_append(sql, "CAST(%q AS %s(6))", text, form == FORM_TIME ? "TIME" : "DATETIME");
    else if (def->type == COLUMN_TIMESTAMP && field->part->zone)
        sql_append(sql, "IFNULL(TIMESTAMPDIFF(MICROSECOND,'1970-01-01',%q)*0.000001,0)", text);
    else
        sql_append(sql, "%q", text);
    return true;
}

static void append_match(GString *sql, const Field *field, Slice value)
{
    const ColumnDef *def = field->def;
    size_t start = sql->len;
    if (def->type == COLUMN_SET) {
        sql_append(sql, "CAST(%n AS UNSIGNED)=", def->name);
        if (append_set_bits(sql, def, value))
            return;
        g_string_truncate(sql, start);
    }
    if (fit_is_number(def) || fit_is_moment(def)) {
        sql_append(sql, "%n=", def->name);
        append_value(sql, field, value);
        if (field->column->signed_zero && value_as_double(value) == 0)
            sql_append(sql, " AND CONCAT(%n*1e0)=%q", def->name, value.size > 1 ? "-0" : "0");
        return;
    }
    bool is_long = value.size > LONG_VALUE_BYTES;
    if (!is_long && append_subject(sql, field)) { /* for the index */
        append_probe(g_string_append_c(sql, '='), field, value);
        start = g_string_append(sql, " AND ")->len;
    }
    g_string_append(g_string_truncate(sql, start), is_long ? "SHA2(" : "CAST(");
    mysql_select_value(sql, field);
    if (is_long) {
        g_autofree char *hash = dialect_sha256(value);
        sql_append(sql, ",256)=%q", hash);
    } else {
        quote_hex(g_string_append(sql, " AS BINARY)="), value);
    }
}

const Dialect MYSQL_DIALECT = {
    .name = quote_name,
    .value = append_value,
    .match = append_match,
    .subject = append_subject,
    .probe = append_probe,
    .preamble = ROW_REPAIR_PREAMBLE,
    .insert = row_repair_insert,
    .remove = row_repair_delete,
};
