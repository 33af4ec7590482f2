/* A definition as the CREATE TABLE text in which it is stored. */
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/table_internal.h"

static void append_members(GString *sql, const GPtrArray *members)
{
    g_string_append_c(sql, '(');
    for (guint i = 0; members && i < members->len; i++)
        sql_append(sql, i ? ",%q" : "%q", g_ptr_array_index(members, i));
    g_string_append_c(sql, ')');
}

static void append_arguments(GString *sql, const ColumnDef *column)
{
    switch (column->type) {
    case COLUMN_DECIMAL:
        g_string_append_printf(sql, "(%u,%u)", column->length, column->scale);
        break;
    case COLUMN_BIT:
    case COLUMN_CHAR:
    case COLUMN_VARCHAR:
    case COLUMN_VECTOR:
        g_string_append_printf(sql, "(%u)", column->length);
        break;
    case COLUMN_TIME:
    case COLUMN_DATETIME:
    case COLUMN_TIMESTAMP:
        if (column->scale > 0)
            g_string_append_printf(sql, "(%u)", column->scale);
        break;
    case COLUMN_ENUM:
    case COLUMN_SET:
        append_members(sql, column->members);
        break;
    default:
        break;
    }
}

static char *format_sized_type(const ColumnDef *column, bool displays)
{
    GString *sql = g_string_ascii_down(g_string_new(type_name_of(column)->name));
    append_arguments(sql, column);
    if (displays && column->has_float_scale)
        g_string_append_printf(sql, "(%u,%u)", column->display_width, column->float_scale);
    else if (displays && column->zerofill && column->display_width > 0)
        g_string_append_printf(sql, "(%u)", column->display_width);
    if (column->is_unsigned)
        g_string_append(sql, displays && column->zerofill ? " unsigned zerofill" : " unsigned");
    return g_string_free(sql, false);
}

char *column_def_format_type(const ColumnDef *column)
{
    ColumnDef unsized = *column;
    unsized.text_size = 0;
    return format_sized_type(&unsized, false);
}

/* Servers' own names for character sets, collations and engines need no quotes. */
static void append_setting(GString *sql, const char *words, const char *value)
{
    if (!value)
        return;
    bool plain = g_ascii_islower(*value) && strcmp(value, "default") != 0 &&
                 value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0';
    sql_append(sql, plain ? " %s%s" : " %s%n", words, value);
}

/* unknown, which may be NULL, stands for a character set that is not known. */
static char *format_whole_type(const ColumnDef *column, const char *unknown, bool displays)
{
    g_autofree char *type = format_sized_type(column, displays);
    GString *sql = g_string_new(type);
    if (column_type_is_string(column->type) && !type_name_of(column)->charset) {
        append_setting(sql, "CHARACTER SET ", column->charset ? column->charset : unknown);
        append_setting(sql, "COLLATE ", column->collation);
    }
    return g_string_free(sql, false);
}

char *column_def_format_exact_type(const ColumnDef *column)
{
    return format_whole_type(column, NULL, true);
}

static void append_column(GString *sql, const ColumnDef *column, const char *unknown, bool displays)
{
    g_autofree char *type = format_whole_type(column, unknown, displays);
    sql_append(sql, "%n %s", column->name, type);
    if (column->generated) /* expressions are not tracked */
        g_string_append(sql, " GENERATED ALWAYS AS (NULL)");
    if (column->auto_increment)
        g_string_append(sql, " AUTO_INCREMENT");
    g_string_append(sql, column->nullable ? " NULL" : " NOT NULL");
    /* MySQL takes the default of such a type only as an expression. */
    bool is_long = column->type == COLUMN_TEXT || column->type == COLUMN_JSON ||
                   column->type == COLUMN_GEOMETRY;
    if (column->default_value)
        sql_append(sql, is_long && *column->default_value != '(' ? " DEFAULT (%s)" : " DEFAULT %s",
                   column->default_value);
    if (column->on_update_now)
        g_string_append(sql, " ON UPDATE CURRENT_TIMESTAMP");
    if (column->on_update_now && column->scale > 0)
        g_string_append_printf(sql, "(%u)", column->scale);
}

char *column_def_format(const ColumnDef *column)
{
    GString *sql = g_string_new(NULL);
    append_column(sql, column, NULL, false);
    return g_string_free(sql, false);
}

static void append_key(GString *sql, const TableDef *def, const KeyDef *key)
{
    g_string_append(sql, key->primary ? "PRIMARY KEY " : key->unique ? "UNIQUE KEY " : "KEY ");
    if (!key->primary && key->name)
        sql_append(sql, "%n ", key->name);
    g_string_append_c(sql, '(');
    for (guint i = 0; i < key->parts->len; i++) {
        KeyPart part = g_array_index(key->parts, KeyPart, i);
        if (i > 0)
            g_string_append_c(sql, ',');
        if (part.column < 0)
            g_string_append(sql, "(NULL)");
        else
            quote_name(sql, table_def_column(def, (unsigned)part.column)->name);
        if (part.prefix > 0)
            g_string_append_printf(sql, "(%u)", part.prefix);
    }
    g_string_append_c(sql, ')');
    if (key->hashed)
        g_string_append(sql, " USING HASH");
    if (key->implicit)
        g_string_append(sql, " COMMENT " IMPLICIT_KEY_COMMENT);
}

static char *format_table(const TableDef *def, const char *table, bool displays)
{
    GString *sql = g_string_new(NULL);
    sql_append(sql, "CREATE TABLE %n (", table);
    for (guint i = 0; i < def->columns->len; i++) {
        g_string_append(sql, i ? ",\n  " : "\n  ");
        append_column(sql, table_def_column(def, i), def->charset ? UNKNOWN_CHARSET : NULL,
                      displays);
        if (table_def_column(def, i)->hidden_row_id)
            g_string_append(sql, " INVISIBLE");
        ColumnAssumption assumed = table_def_column(def, i)->assumed;
        if (displays && assumed != ASSUMED_NOTHING)
            g_string_append(sql, assumed == ASSUMED_TYPE ? " COMMENT " ASSUMED_TYPE_COMMENT
                                                         : " COMMENT " ASSUMED_ENCODING_COMMENT);
    }
    for (guint i = 0; i < def->keys->len; i++) {
        g_string_append(sql, ",\n  ");
        append_key(sql, def, g_ptr_array_index(def->keys, i));
    }
    g_string_append(sql, "\n)");
    append_setting(sql, "ENGINE=", def->engine);
    append_setting(sql, "DEFAULT CHARSET=", def->charset);
    append_setting(sql, "COLLATE=", def->collation);
    return g_string_free(sql, false);
}

char *table_def_format(const TableDef *def, const char *table)
{
    return format_table(def, table, false);
}

char *table_def_format_tracked(const TableDef *def, const char *table)
{
    return format_table(def, table, true);
}
