#include "target/load/row_digest.h"

#include "lib/db/quote.h"
#include "target/row/literal.h"

/* One spelling for a value, whatever the column's width, scale, character set and time zone. */
static void append_value(GString *sql, const BoundColumn *column, DigestSide side)
{
    const ColumnDef *own = side == DIGEST_OF_SOURCE ? column->source : column->target;
    const ColumnDef *other = side == DIGEST_OF_SOURCE ? column->target : column->source;
    const char *format = "%n";
    if (fit_is_float(own))
        format = "%n+0e0";
    else if (own->type <= COLUMN_YEAR)
        format = "%n+0";
    else if (own->type == COLUMN_TIMESTAMP && other->type == COLUMN_TIMESTAMP)
        format = "UNIX_TIMESTAMP(%n)";
    else if (fit_is_text(own) && !fit_is_binary(other))
        format = "CONVERT(%n USING utf8mb4)";
    g_autofree char *value = sql_format(format, own->name);
    sql_append(sql, own->scale ? WITHOUT_TRAILING_ZEROS("%s") : "%s", value);
}

/* Servers print JSON and floats in different ways, and the target's triggers may change a row. */
static bool tells_row(const DigestColumns *columns, const BoundColumn *column)
{
    const Binding *binding = columns->binding;
    ColumnType type = column->source->type;
    return bound_column_is_written(column) && column->cell < columns->own &&
           (int)column->cell != columns->mapped && type == column->target->type &&
           type != COLUMN_JSON && !fit_is_float(column->source) &&
           fit_is_binary(column->source) == fit_is_binary(column->target) &&
           !binding->target->has_triggers;
}

void row_digest_append(GString *sql, const DigestColumns *columns, DigestSide side)
{
    const Binding *binding = columns->binding;
    g_string_append(sql, "CONCAT_WS(',',''");
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        if (!tells_row(columns, binding_column(binding, cell)))
            continue;
        append_value(g_string_append(sql, ",IFNULL(CRC32("), binding_column(binding, cell), side);
        g_string_append(sql, "),'')");
    }
    g_string_append_c(sql, ')');
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        if (!binding_column(binding, cell)->compared)
            continue;
        append_value(g_string_append(sql, ",IFNULL(LEFT(SHA2("), binding_column(binding, cell),
                     side);
        g_string_append(sql, ",256),16),'')");
    }
}
