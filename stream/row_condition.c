#include "stream/row_condition.h"

#include "lib/base/error.h"
#include "lib/binlog/value.h"
#include "lib/db/quote.h"
#include "lib/table/literal.h"

enum {
    ROWS_PER_QUERY = 100,
};

struct RowEvaluator {
    const Scope *scope;
    /* A table like the source's, with labels for numbers and room for NULL, that gives the values
     * their SQL. */
    TargetTable *stand_in;
    Binding *binding;
};

RowEvaluator *row_evaluator_new(const Scope *scope, const TableName *name, const TableMap *map,
                                const TableDef *def, GError **error)
{
    DbFlavor flavor = db_server(scope->target)->flavor;
    TableDef *plain = table_def_copy(def);
    for (guint i = 0; i < plain->columns->len; i++) {
        ColumnDef *column = g_ptr_array_index(plain->columns, i);
        column->nullable = true;
        column->auto_increment = false;
        if (column->members || (column->type == COLUMN_JSON && flavor == DB_MARIADB)) {
            column->type = COLUMN_TEXT;
            column->text_size = LARGEST_TEXT_SIZE;
        }
    }
    RowEvaluator *evaluator = g_new0(RowEvaluator, 1);
    evaluator->scope = scope;
    evaluator->stand_in = target_table_new(name, plain, 0, (Tie){0});
    evaluator->binding = binding_new(map, def, evaluator->stand_in, flavor, error);
    if (!evaluator->binding)
        g_clear_pointer(&evaluator, row_evaluator_free);
    return evaluator;
}

void row_evaluator_free(RowEvaluator *evaluator)
{
    if (!evaluator)
        return;
    binding_free(evaluator->binding);
    target_table_free(evaluator->stand_in);
    g_free(evaluator);
}

static bool is_zero_date(const char *text)
{
    return g_str_has_prefix(text, "0000-00-00");
}

/* A TIMESTAMP is in UTC. Leaves text empty for NULL. */
static bool append_text(GString *text, const BoundColumn *column, const Cell *cell, GError **error)
{
    return cell->state == CELL_NULL ||
           value_append_text(text, column->encoding, false, cell_bytes(cell), error);
}

static bool append_time(GString *sql, const BoundColumn *column, const Cell *cell, GError **error)
{
    const ColumnDef *def = column->source;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_text(text, column, cell, error))
        return false;
    bool is_instant = def->type == COLUMN_TIMESTAMP && !is_zero_date(text->str);
    sql_append(sql, is_instant ? "CAST(CONVERT_TZ(%q,'+00:00',@@time_zone)" : "CAST(%q",
               text->len ? text->str : NULL);
    sql_append(sql,
               def->type == COLUMN_DATE   ? " AS DATE)"
               : def->type == COLUMN_TIME ? " AS TIME(%u))"
                                          : " AS DATETIME(%u))",
               (uint64_t)def->scale);
    return true;
}

/* A bare literal would compare as text, or under the session's collation. */
static bool append_value(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                         GError **error)
{
    const BoundColumn *column = binding_column(binding, cell);
    const ColumnDef *def = column->target;
    if (def->type >= COLUMN_DATE && def->type <= COLUMN_TIMESTAMP)
        return append_time(sql, column, &row[cell], error);
    g_string_append(sql, def->charset ? "CONVERT(" : "");
    if (!literal_append(sql, binding, cell, row, error))
        return false;
    if (def->charset)
        sql_append(sql, " USING %n)", def->charset);
    if (def->charset && def->collation)
        sql_append(sql, " COLLATE %n", def->collation);
    return true;
}

static bool append_number(GString *sql, const BoundColumn *column, const Cell *cell, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_text(text, column, cell, error))
        return false;
    if (text->len == 0)
        g_string_append(sql, "NULL");
    else if (column->source->members)
        g_string_append(sql, text->str);
    else if (is_zero_date(text->str))
        g_string_append(sql, "0");
    else
        sql_append(sql,
                   "CAST(TIMESTAMPDIFF(MICROSECOND,'1970-01-01',%q)*0.000001 AS DECIMAL(20,%u))",
                   text->str, (uint64_t)column->source->scale);
    return true;
}

static bool append_condition(GString *sql, const RowEvaluator *evaluator,
                             const Condition *condition, const Cell *row, GError **error)
{
    if (!condition) {
        g_string_append(sql, "TRUE");
        return true;
    }
    const Binding *binding = evaluator->binding;
    sql_append(sql, "(SELECT (%s\n) IS TRUE FROM (SELECT 0 AS `sluice row`", condition->sql);
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        /* A column that is left out but needed is an unknown column to the server, not NULL. */
        if (row[cell].state > CELL_NULL || !condition->uses[cell])
            continue;
        if (!append_value(g_string_append_c(sql, ','), binding, cell, row, error))
            return false;
        sql_append(sql, " AS %s", column->quoted_name);
        if (!(condition->uses[cell] & CONDITION_USES_NUMBER))
            continue;
        g_autofree char *name = condition_number_name(cell);
        if (!append_number(g_string_append_c(sql, ','), column, &row[cell], error))
            return false;
        sql_append(sql, " AS %s", name);
    }
    sql_append(sql, ") AS %n)", evaluator->stand_in->name.table);
    return true;
}

/* The connection serves others, so it gets its own time zone back. */
static GPtrArray *query_in_zone(const Scope *scope, const char *select, GError **error)
{
    GPtrArray *results = db_query_all(
        scope->target, error,
        "SET @sluice_zone=@@time_zone; SET time_zone=%q; %s; SET time_zone=@sluice_zone",
        scope->timezone ? scope->timezone : "+00:00", select);
    if (!results)
        db_exec(scope->target, NULL, "SET time_zone=@sluice_zone");
    return results;
}

/* The result has one row, with a column for each of rows. */
static bool match_run(const RowEvaluator *evaluator, const GArray *tests, const RowImages *rows,
                      guint count, bool *matches, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (guint i = 0; i < count; i++) {
        g_string_append(sql, i ? ",FALSE" : "FALSE");
        for (guint k = 0; k < tests->len; k++) {
            const RowTest *test = &g_array_index(tests, RowTest, k);
            if (!append_condition(g_string_append(sql, " OR "), evaluator, test->before,
                                  rows[i].before, error) ||
                !append_condition(g_string_append(sql, " AND "), evaluator, test->after,
                                  rows[i].after, error))
                return false;
        }
        g_string_append(sql, " AS matched");
    }
    g_autoptr(GPtrArray) results = query_in_zone(evaluator->scope, sql->str, error);
    if (!results) {
        g_prefix_error(error, "evaluate the expression filters: ");
        return false;
    }
    db_result_next(results->pdata[0]);
    for (guint i = 0; i < count; i++)
        matches[i] = db_result_number(results->pdata[0], i);
    return true;
}

bool row_evaluator_match(const RowEvaluator *evaluator, const GArray *tests, const RowImages *rows,
                         guint count, bool *matches, GError **error)
{
    for (guint i = 0; i < count; i++)
        matches[i] = false;
    for (guint next = 0; tests->len > 0 && next < count; next += ROWS_PER_QUERY)
        if (!match_run(evaluator, tests, rows + next, MIN(ROWS_PER_QUERY, count - next),
                       matches + next, error))
            return false;
    return true;
}
