#include "target/row/generated.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"
#include "target/row/row_sql.h"

/* What is known of the row after the change. A JSON diff tells nothing that a match could use. */
static Cell *merge_images(const Binding *binding, const Cell *before, const Cell *after)
{
    Cell *row = g_memdup2(after, binding->columns->len * sizeof *after);
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        if (before && row[cell].state == CELL_ABSENT)
            row[cell] = before[cell];
        else if (row[cell].state == CELL_JSON_DIFF)
            row[cell].state = CELL_ABSENT;
    }
    return row;
}

static unsigned count_written(const Binding *binding, const Cell *row, bool absent)
{
    unsigned count = 0;
    for (guint cell = 0; cell < binding->columns->len; cell++)
        count += bound_column_is_written(binding_column(binding, cell)) &&
                 (row[cell].state == CELL_ABSENT) == absent;
    return count;
}

bool generated_append_differs(GString *sql, const Binding *binding, unsigned cell,
                              const Cell *before, const Cell *after, GError **error)
{
    g_autofree Cell *row = merge_images(binding, before, after);
    bool keyed = row_sql_has_identity(binding, row);
    bool by_key = keyed && !binding->has_generated_identity;
    g_autoptr(GString) found = g_string_new(NULL);
    g_autoptr(GString) equal = g_string_new(NULL);
    if (!by_key && count_written(binding, row, false) == 0)
        g_string_append(found, "TRUE");
    else if (!(by_key ? row_sql_append_match : row_sql_append_whole_row_match)(found, binding, row,
                                                                               error))
        return false;
    if (!row_sql_append_exact_match(equal, binding, cell, row, error))
        return false;
    sql_append(sql, "%s AND (%s) IS NOT TRUE", found->str, equal->str);
    if (by_key || (!keyed && count_written(binding, row, true) == 0))
        return true;
    /* A partial image may match other rows too. And a generated key that is right spares a scan. */
    sql_append(sql, " AND (SELECT 1 FROM %s WHERE %s AND ", binding->target->quoted_name,
               equal->str);
    if (!keyed)
        g_string_append(sql, found->str);
    else if (!row_sql_append_match(sql, binding, row, error))
        return false;
    g_string_append(sql, " LIMIT 1) IS NULL");
    return true;
}

static bool advise_plain_column(const Binding *binding, const ColumnDef *column, GError **error)
{
    const TargetTable *table = binding->target;
    unsigned index = (unsigned)table_def_find_column(table->def, column->name);
    g_autofree char *name = sql_format("%n", column->name);
    g_autofree char *plain =
        table->text ? show_create_plain_column(table->text, binding->flavor == DB_MARIADB, index)
                    : NULL;
    if (!plain)
        return error_set_hint(error, "make %s a plain column on the target", name);
    if (column->stored)
        return error_set_hint(error,
                              "make it a plain column, which receives the source's values. Run on "
                              "the target:\nALTER TABLE %s MODIFY %s;",
                              table->quoted_name, plain);
    g_autofree char *place =
        index ? sql_format("AFTER %n", table_def_column(table->def, index - 1)->name)
              : g_strdup("FIRST");
    return error_set_hint(error,
                          "make it a plain column, which receives the source's values. Its earlier "
                          "rows then lack them until resync-table has run. Run on the target:\n"
                          "ALTER TABLE %s DROP %s, ADD %s %s;",
                          table->quoted_name, name, plain, place);
}

bool generated_report_difference(const Binding *binding, const BoundColumn *column, GError **error)
{
    error_report(error, ERROR_VALUE_LOSS,
                 "the target computes another value than the source has for the generated column "
                 "%s of %s: %s",
                 column->quoted_name, binding->target->quoted_name,
                 column->source->generated
                     ? "its expression may depend on the writer's time zone or on the server"
                     : "it is generated only on the target, or from another expression");
    return advise_plain_column(binding, column->target, error);
}

bool generated_refuse_column(const Binding *binding, const BoundColumn *column, GError **error)
{
    g_autofree char *name = sql_format("%n", column->target->name);
    error_report(error, ERROR_SCHEMA_MISMATCH,
                 "the column %s of %s is generated only on the target, which would drop the "
                 "source's values",
                 name, binding->target->quoted_name);
    return advise_plain_column(binding, column->target, error);
}
