#include "syncer/route/row_condition.h"

#include <xxhash.h>

#include "lib/base/error.h"
#include "lib/binlog/value.h"
#include "lib/db/quote.h"
#include "target/row/literal.h"
#include "target/row/row_sql.h"

#define ROW_NUMBER "sluice row"

enum {
    ROWS_PER_QUERY = 100
};

struct RowEvaluator {
    const Scope *scope;
    /* A table like the source's, with labels for numbers and room for NULL, that gives the values
     * their SQL. */
    TargetTable *stand_in;
    Binding *binding;
    GHashTable *tables; /* a Condition to the quoted name of its temporary table, or to NULL */
};

RowEvaluator *row_evaluator_new(const Scope *scope, const TableName *name, const TableMap *map,
                                const TableDef *def, GError **error)
{

    TableDef *plain = table_def_copy(def);
    FOR_EACH (ColumnDef, column, plain->columns) {
        column->nullable = true;
        column->auto_increment = false;
        if (column->members || (column->type == COLUMN_JSON && db_is_mariadb(scope->target))) {
            column->type = COLUMN_TEXT;
            column->text_size = LARGEST_TEXT_SIZE;
        }
    }
    RowEvaluator *evaluator = g_new0(RowEvaluator, 1);
    evaluator->scope = scope;
    evaluator->tables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    evaluator->stand_in = target_table_new(name, plain, 0, (FkGroup){0});
    evaluator->binding =
        binding_new(map, def, evaluator->stand_in, db_server(scope->target)->flavor, error);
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
    g_hash_table_unref(evaluator->tables);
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

/* Whether the target takes the column's text as utf8mb4, which def's collation is then one of. */
static bool is_widened(const BoundColumn *column, const ColumnDef *def)
{
    return column->converted && g_strcmp0(def->collation, "ascii_bin") != 0;
}

/* A bare literal would compare as text, or under the session's collation. */
static bool append_value(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                         GError **error)
{
    const BoundColumn *column = binding_column(binding, cell);
    const ColumnDef *def = column->target;
    if (fit_is_moment(def))
        return append_time(sql, column, &row[cell], error);
    g_string_append(sql, def->charset ? "CONVERT(" : "");
    if (!literal_append(sql, binding, cell, row, error))
        return false;
    if (def->charset)
        sql_append(sql, " USING %n)", is_widened(column, def) ? "utf8mb4" : def->charset);
    if (def->charset && def->collation)
        sql_append(sql, " COLLATE %n", def->collation);
    return true;
}

/* For a column of the source's type, in a session at UTC. */
static bool append_stored(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                          GError **error)
{
    const BoundColumn *column = binding_column(binding, cell);
    const ColumnDef *def = column->source;
    if (!def->members && !fit_is_moment(def))
        return literal_append(sql, binding, cell, row, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_text(text, column, &row[cell], error))
        return false;
    sql_append(sql, def->members && text->len ? "%s" : "%q", text->len ? text->str : NULL);
    return true;
}

/* The connection serves others, so it gets its own settings back. */
static GPtrArray *query_apart(const Scope *scope, const char *statements, GError **error)
{
    static const char RESTORE[] = "SET time_zone=@sluice_zone,sql_mode=@sluice_mode";
    GPtrArray *results = db_query_all(scope->target, error,
                                      "SET @sluice_zone=@@time_zone,@sluice_mode=@@sql_mode; "
                                      "SET sql_mode='" ROW_SQL_MODE_LENIENT "'; %s%s",
                                      statements, RESTORE);
    if (!results)
        db_exec(scope->target, NULL, "%s", RESTORE);
    return results;
}

/* Conditions that read like columns share a table, which lasts as long as the connection. */
static char *create_table(const RowEvaluator *evaluator, const Condition *condition, GError **error)
{
    const Binding *binding = evaluator->binding;
    g_autoptr(TableDef) def =
        table_def_parse("CREATE TABLE t (`" ROW_NUMBER "` INT PRIMARY KEY)", false, NULL);
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *bound = binding_column(binding, cell);
        if (!condition->uses[cell])
            continue;
        ColumnDef *column = column_def_copy(bound->source->members ? bound->source : bound->target);
        column->nullable = true;
        if (is_widened(bound, column)) {
            g_free(column->charset);
            g_free(column->collation);
            column->charset = g_strdup("utf8mb4");
            column->collation = g_strdup(bound->target->collation);
        }
        if (bound->source->type == COLUMN_JSON && column->type == COLUMN_TEXT && !column->charset)
            column->charset = g_strdup("utf8mb4");
        column->generated = column->on_update_now = column->hidden_row_id = false;
        g_clear_pointer(&column->default_value, g_free);
        g_ptr_array_add(def->columns, column);
    }
    g_autofree char *text = table_def_format_tracked(def, "t");
    const char *columns = strchr(text, '(');
    g_autofree char *name = g_strdup_printf(META_TABLE_PREFIX "filter_%016" G_GINT64_MODIFIER "x",
                                            (guint64)XXH3_64bits(columns, strlen(columns)));
    g_autofree char *table = sql_format("%t", evaluator->scope->meta_schema, name);
    return db_exec(evaluator->scope->target, error, "CREATE TEMPORARY TABLE IF NOT EXISTS %s %s",
                   table, columns)
               ? g_steal_pointer(&table)
               : NULL;
}

static const Cell *image_of(const RowImages *row, bool before)
{
    return before ? row->before : row->after;
}

/* One condition on one image of each of some rows. */
typedef struct {
    const Condition *condition;
    const RowImages *rows;
    guint count;
    bool before;
} Question;

/* A column that is left out but needed is an unknown column to the server, not NULL. */
static bool is_given(const Question *question, guint cell)
{
    bool given = question->condition->uses[cell];
    for (guint i = 0; given && i < question->count; i++)
        given = image_of(&question->rows[i], question->before)[cell].state <= CELL_NULL;
    return given;
}

static bool append_with_table(GString *sql, const RowEvaluator *evaluator, const char *table,
                              const Question *question, GError **error)
{
    const Binding *binding = evaluator->binding;
    g_autoptr(GString) names = g_string_new("`" ROW_NUMBER "`");
    g_autofree bool *given = g_new(bool, binding->columns->len);
    bool whole = true;
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        given[cell] = is_given(question, cell);
        whole &= given[cell] == question->condition->uses[cell];
        if (given[cell])
            sql_append(names, ",%s", binding_column(binding, cell)->quoted_name);
    }
    sql_append(sql, "SET time_zone='+00:00'; REPLACE INTO %s (%s) VALUES ", table, names->str);
    for (guint i = 0; i < question->count; i++) {
        sql_append(sql, i ? "),(%u" : "(%u", (uint64_t)i);
        for (guint cell = 0; cell < binding->columns->len; cell++)
            if (given[cell] &&
                !append_stored(g_string_append_c(sql, ','), binding, cell,
                               image_of(&question->rows[i], question->before), error))
                return false;
    }
    const char *zone = evaluator->scope->timezone;
    sql_append(sql, "); SET time_zone=%q; SELECT `" ROW_NUMBER "` FROM ", zone ? zone : "+00:00");
    if (whole)
        g_string_append(sql, table);
    else
        sql_append(sql, "(SELECT %s FROM %s)", names->str, table);
    sql_append(sql, " AS %n WHERE `" ROW_NUMBER "`<%u AND (%s\n); ",
               evaluator->stand_in->name.table, (uint64_t)question->count,
               question->condition->sql);
    return true;
}

static bool append_with_literals(GString *sql, const RowEvaluator *evaluator,
                                 const Question *question, GError **error)
{
    const Binding *binding = evaluator->binding;
    const char *zone = evaluator->scope->timezone;
    sql_append(sql, "SET time_zone=%q; ", zone ? zone : "+00:00");
    for (guint i = 0; i < question->count; i++) {
        const Cell *row = image_of(&question->rows[i], question->before);
        sql_append(sql, "%sSELECT %u FROM (SELECT 0 AS `" ROW_NUMBER "`", i ? " UNION ALL " : "",
                   (uint64_t)i);
        for (guint cell = 0; cell < binding->columns->len; cell++) {
            if (row[cell].state > CELL_NULL || !question->condition->uses[cell])
                continue;
            if (!append_value(g_string_append_c(sql, ','), binding, cell, row, error))
                return false;
            sql_append(sql, " AS %s", binding_column(binding, cell)->quoted_name);
        }
        sql_append(sql, ") AS %n WHERE (%s\n)", evaluator->stand_in->name.table,
                   question->condition->sql);
    }
    g_string_append(sql, "; ");
    return true;
}

/* Appends statements with one result: the numbers of the rows that match. */
static bool append_question(GString *sql, const RowEvaluator *evaluator, const Question *question,
                            GError **error)
{
    const char *table = g_hash_table_lookup(evaluator->tables, question->condition);
    return table ? append_with_table(sql, evaluator, table, question, error)
                 : append_with_literals(sql, evaluator, question, error);
}

static bool refuse_literals(const RowEvaluator *evaluator, const Condition *condition,
                            const GError *cause, GError **error)
{
    const BoundColumn *column = binding_column(evaluator->binding, (unsigned)condition->needs_type);
    error_report(error, ERROR_RULE,
                 "the condition [%s] of an expression filter depends on the exact type of %s, and "
                 "the target refuses a temporary table with that type: %s",
                 condition->sql, column->quoted_name, cause->message);
    g_autofree char *schema = sql_format("%n", evaluator->scope->meta_schema);
    return error_set_hint(error,
                          "grant CREATE TEMPORARY TABLES ON %s.* to the target's account; or only "
                          "compare that column with literals of its own kind",
                          schema);
}

bool row_evaluator_prepare(RowEvaluator *evaluator, const Condition *condition, GError **error)
{
    g_autoptr(GError) cause = NULL;
    char *table = create_table(evaluator, condition, &cause);
    g_hash_table_insert(evaluator->tables, (void *)condition, table);
    if (!table && !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    if (!table && condition->needs_type >= 0)
        return refuse_literals(evaluator, condition, cause, error);
    g_clear_error(&cause);

    /* It is tried on a row of NULLs. Any other fault may not show with real values. */
    guint width = evaluator->binding->columns->len;
    g_autofree Cell *row = g_new0(Cell, width);
    for (guint cell = 0; cell < width; cell++)
        row[cell].state = CELL_NULL;
    g_autoptr(GString) sql = g_string_new(NULL);
    Question question = {condition, &(RowImages){.after = row}, 1, false};
    g_autoptr(GPtrArray) results = append_question(sql, evaluator, &question, &cause)
                                       ? query_apart(evaluator->scope, sql->str, &cause)
                                       : NULL;
    return results || (error_is(cause, ERROR_DB_REFUSED) && !condition_lacks_column(cause)) ||
           error_move(error, &cause);
}

static bool match_run(const RowEvaluator *evaluator, const GArray *tests, const RowImages *rows,
                      guint count, bool *matches, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    FOR_EACH_ELEMENT (const RowTest, test, tests) {
        if ((test->before &&
             !append_question(sql, evaluator, &(Question){test->before, rows, count, true},
                              error)) ||
            (test->after &&
             !append_question(sql, evaluator, &(Question){test->after, rows, count, false}, error)))
            return false;
    }
    g_autoptr(GPtrArray) results = query_apart(evaluator->scope, sql->str, error);
    if (!results)
        return error_prefix(error, "evaluate the expression filters: ");
    for (guint k = 0, next = 0; k < tests->len; k++) {
        const RowTest *test = &g_array_index(tests, RowTest, k);
        unsigned conditions = (test->before != NULL) + (test->after != NULL);
        unsigned met[ROWS_PER_QUERY] = {0};
        for (guint end = next + conditions; next < end; next++)
            while (db_result_next(results->pdata[next]))
                met[db_result_number(results->pdata[next], 0) % ROWS_PER_QUERY]++;
        for (guint i = 0; i < count; i++)
            matches[i] |= met[i] == conditions;
    }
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
