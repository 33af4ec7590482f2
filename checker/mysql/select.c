#include "checker/mysql/select.h"

#include "checker/row/value.h"
#include "lib/binlog/json/text.h"
#include "lib/fit/value_sql.h"

/* A conversion turns what it cannot spell into "?", which would make unlike values alike. */
static void select_utf8(GString *sql, const char *name, const char *charset)
{
    if (charset_is_utf8(charset) || charset_is_binary(charset)) {
        g_string_append(sql, name);
        return;
    }
    g_autofree char *converted = sql_format("CONVERT(%s USING utf8mb4)", name);
    if (g_str_equal(charset, "latin1")) {
        g_string_append(sql, converted);
        return;
    }
    sql_append(sql,
               "IF(LOCATE('?',CAST(%s AS BINARY))=0 OR CAST(CONVERT(%s USING %s) AS BINARY)="
               "CAST(%s AS BINARY),CAST(%s AS BINARY),CONCAT(%x,CAST(%s AS BINARY)))",
               converted, converted, charset, name, converted, VALUE_MARK, name);
}

static void select_string(GString *sql, const Field *field, const char *name)
{
    const ColumnDef *def = field->def;
    ValueForm form = field->column->form;
    if (!field_is_utf8(field)) {
        g_string_append(sql, name);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    /* Clients get such a column's bytes as they are, so bytes of latin1 in it must differ. */
    bool is_label =
        table_shape_relabels(&field->part->shape, def) && g_str_equal(def->charset, "latin1");
    select_utf8(text, name, is_label ? "utf8mb4" : def->charset);
    int empty = def->type == COLUMN_SET ? fit_find_member(def, slice_of("", 0)) : -1;
    if (form == FORM_ENUM && def->type == COLUMN_ENUM)
        sql_append(sql, "IF(%s+0=0,%x,CAST(%s AS BINARY))", name, VALUE_MARK, text->str);
    else if (form == FORM_SET && empty >= 0)
        sql_append(sql, "CONCAT(IF(%s&%u,%x,''),CAST(%s AS BINARY))", name, UINT64_C(1) << empty,
                   VALUE_MARK ",", text->str);
    else
        g_string_append(sql, text->str);
}

/* Listing the types is slow, so it is kept for a document that its text does not bring back. */
static void select_typed_json(GString *sql, const Field *field)
{
    g_autofree char *name = sql_format("%t", field->part->name.table, field->def->name);
    sql_append(sql, "IF(%s<>CAST(CAST(%s AS CHAR) AS JSON) AND ", name, name);
    json_text_append_types_query(sql, name);
    sql_append(sql, " REGEXP 'DATE|TIME|BLOB|BIT|OPAQUE',CONCAT(%s,' '),%s)", name, name);
}

static void select_column(GString *sql, const Field *field)
{
    const ColumnDef *def = field->def;
    g_autofree char *name = sql_format("%n", def->name);
    if (def->charset)
        select_string(sql, field, name);
    else if (field->column->typed)
        select_typed_json(sql, field);
    else if (!fit_is_float(def) && fit_is_number(def) && strstr(field->type, "zerofill"))
        sql_append(sql, "%s+0", name);
    else if (def->type >= COLUMN_UUID)
        sql_append(sql, "CAST(%s AS %s)", name, field_is_utf8(field) ? "CHAR" : "BINARY");
    else
        value_sql_select(sql, def, name, field->part->zone != NULL);
}

void mysql_select_value(GString *sql, const Field *field)
{
    const char *expression = field->from->expression;
    if (field->def)
        select_column(sql, field);
    else if (!expression)
        sql_append(sql, "%q", field->from->constant);
    else if (field->column->form == FORM_NUMBER || !field_is_utf8(field))
        sql_append(sql, "(%s\n)", expression);
    else
        sql_append(sql, "CONVERT((%s\n) USING utf8mb4)", expression);
}

/* Bytes that UTF-8 never has. The cast keeps a server from reading them as text. */
#define END_OF_TEXT "CAST(x'ff' AS BINARY)"
#define NULL_TEXT "CAST(x'fe' AS BINARY)"

/* Each value ends at a byte that it cannot hold, or has its length before it; NULL is like none. */
static void append_digested(GString *sql, const Field *field)
{
    const ColumnDef *def = field->def;
    g_autoptr(GString) value = g_string_new(NULL);
    select_column(value, field);
    bool is_long =
        def->type == COLUMN_TEXT || (def->type >= COLUMN_JSON && def->type < COLUMN_UUID);
    if (def->charset && !is_long && !def->members && charset_is_utf8(def->charset)) {
        /* This reads the column once, and halves the cost of a digest. */
        sql_append(sql, def->nullable ? "IFNULL(%s," NULL_TEXT ")," END_OF_TEXT : "%s," END_OF_TEXT,
                   value->str);
        return;
    }
    if (def->charset && !is_long) {
        sql_append(sql,
                   def->nullable ? "IFNULL(LENGTH(%s),'N'),',',IFNULL(CAST(%s AS BINARY),'')"
                                 : "LENGTH(%s),',',CAST(%s AS BINARY)",
                   value->str, value->str);
        return;
    }
    /* A long value is hashed by itself, so that no row outgrows max_allowed_packet. */
    g_autofree char *text = sql_format(is_long                       ? "SHA2(%s,256)"
                                       : def->type == COLUMN_INTEGER ? "%s"
                                                                     : "CONCAT(%s)",
                                       value->str);
    sql_append(sql, def->nullable ? "IFNULL(%s,'N'),','" : "%s,','", text);
}

void mysql_select_digest(GString *sql, const CheckTable *table, const TablePart *part,
                         DigestKind kind)
{
    g_string_append(sql, "SELECT COUNT(*),");
    if (kind == DIGEST_COUNT) {
        g_string_append(sql, "0");
        return;
    }
    g_string_append(sql, kind == DIGEST_ORDERED ? "SHA2(GROUP_CONCAT("
                                                : "SUM(CAST(CONV(LEFT(SHA2(CONCAT(");
    for (unsigned i = 0; i < table->compared_count; i++) {
        Field field = field_of(table, part, i);
        append_digested(g_string_append(sql, i > 0 ? "," : ""), &field);
    }
    g_string_append(sql, kind == DIGEST_ORDERED ? " SEPARATOR ''),256)"
                                                : "),256),16),16,10) AS UNSIGNED))");
}
