/* Each server prints SQL in its own way, as isnull(a) for a IS NULL. So where two texts differ, the
 * target makes a scratch view of each in the meta schema, and its own prints are compared. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/canonical.h"
#include "lib/sql/definition/view_def.h"
#include "lib/sql/dialect/dialect.h"
#include "master/cutover/inspection.h"
#include "target/ddl/cutover_ddl.h"

enum {
    LOCK_WAIT_SECONDS = 30,
};

char *inspection_route(const Inspection *inspection, const CutoverSource *source,
                       const char *schema, const char *sql, GError **error)
{
    SqlContext context = cutover_sql_context(source->db, schema);
    Router router = rules_router(source->instance->rules);
    g_autoptr(Statement) statement = statement_parse(slice_of_string(sql), &context, error);
    g_autoptr(GString) routed =
        statement ? statement_rewrite(statement, NULL, &router, error) : NULL;
    GString *text = routed ? dialect_translate(slice_of(routed->str, routed->len), &context,
                                               db_server(inspection->target), NULL, error)
                           : NULL;
    return text ? g_string_free(text, false) : NULL;
}

/* One name for each task, so that what an interrupted cutover leaves goes with the next. */
static char *scratch_name(const TaskConfig *task)
{
    g_autofree char *digest = table_name_digest(&(TableName){task->meta_schema, task->name});
    return g_strdup_printf(META_TABLE_PREFIX "view_%.24s", digest);
}

/* It has a connection of its own, as a default schema changes how the target prints views. */
static bool open_scratch(Inspection *inspection, const char *name, GError **error)
{
    const Cutover *cutover = inspection->cutover;
    if (inspection->scratch)
        return true;
    inspection->scratch = db_connect(&cutover->task->config->target, cutover->cancel, error);
    g_autoptr(DbResult) row = inspection->scratch
                                  ? db_query(inspection->scratch, error, "SELECT GET_LOCK(%q, %u)",
                                             name, (uint64_t)LOCK_WAIT_SECONDS)
                                  : NULL;
    return row && ((db_result_next(row) && db_result_number(row, 0)) ||
                   error_set(error, ERROR_DB_BUSY, "another cutover of this task is under way"));
}

/* Sets *view, to NULL if the target refuses the body. */
static bool reprint(Db *db, const TableName *scratch, const char *schema, const char *body,
                    ViewDef **view, GError **error)
{
    g_autofree char *text = NULL;
    bool ran = target_print_view(db, scratch, schema, body, &text, error);
    *view = text ? view_def_parse(text, NULL) : NULL;
    return ran;
}

bool inspection_same_query(Inspection *inspection, const char *schema, const char *wanted,
                           const char *actual, bool *same, GError **error)
{
    const TaskConfig *task = inspection->cutover->task->config;
    const Grants *grants = inspection->target_grants;
    g_autofree char *name = scratch_name(task);
    TableName scratch = {task->meta_schema, name};
    if (!grants_allow(grants, "CREATE VIEW", &scratch) ||
        !grants_allow(grants, "SHOW VIEW", &scratch)) {
        g_autofree char *grant =
            grants_format(grants, "CREATE VIEW, SHOW VIEW", &(TableName){scratch.schema, NULL});
        inspection_report_unseen(
            inspection, NULL, "whether views and expressions that read differently mean the same",
            grant);
        *same = true;
        return true;
    }
    g_autoptr(ViewDef) first = NULL;
    g_autoptr(ViewDef) second = NULL;
    if (!open_scratch(inspection, name, error) ||
        !reprint(inspection->scratch, &scratch, schema, wanted, &first, error) ||
        (first && !reprint(inspection->scratch, &scratch, schema, actual, &second, error))) {
        g_prefix_error(error, "compare definitions on the target: ");
        return false;
    }
    *same = second && g_str_equal(first->form, second->form);
    return true;
}

bool inspection_same_expression(Inspection *inspection, const TableName *table, const char *wanted,
                                const char *actual, bool *same, GError **error)
{
    static const char BODY[] = "AS SELECT (%s) AS `value` FROM %t";
    *same = canonical_equal(wanted, actual);
    if (*same)
        return true;
    g_autofree char *first = sql_format(BODY, wanted, table->schema, table->table);
    g_autofree char *second = sql_format(BODY, actual, table->schema, table->table);
    return inspection_same_query(inspection, table->schema, first, second, same, error);
}
