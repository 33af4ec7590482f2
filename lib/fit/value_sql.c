#include "lib/fit/value_sql.h"

enum {
    MAX_DECIMAL_BYTES = 68
};

bool value_sql_number(GString *sql, Slice text)
{
    size_t start = text.size > 0 && text.data[0] == '-', points = 0;
    for (size_t i = start; i < text.size; i++)
        if (!g_ascii_isdigit(text.data[i]) && (text.data[i] != '.' || points++ > 0))
            return false;
    if (text.size == start + points || text.size > MAX_DECIMAL_BYTES)
        return false;
    g_string_append_len(sql, (const char *)text.data, (gssize)text.size);
    return true;
}

void value_sql_hex_string(GString *sql, const char *charset, Slice bytes)
{
    sql_append(sql, "_%s ", charset);
    quote_hex(sql, bytes);
}

void value_sql_select(GString *sql, const ColumnDef *column, const char *name, bool zoned)
{
    if (fit_is_float(column))
        sql_append(sql, "%s*1e0", name); /* a DOUBLE prints all of its bits, and this keeps -0 */
    else if (column->type == COLUMN_BIT)
        sql_append(sql, "CAST(%s AS UNSIGNED)", name);
    else if (column->type == COLUMN_TIMESTAMP && zoned) /* MySQL 5.7 would add NULL as 0 */
        sql_append(sql,
                   "IF(%s IS NULL,NULL,IF(UNIX_TIMESTAMP(%s)=0,'0000-00-00 00:00:00',CAST("
                   "TIMESTAMP'1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(%s) SECOND AS CHAR)))",
                   name, name, name);
    else
        g_string_append(sql, name);
}
