#include "target/ddl/ddl_step.h"

static bool route(const Router *router, const TableName *from, TableName *to, GError **error)
{
    if (router)
        return router->route(router->data, from, to, error);
    table_name_set(to, from->schema, from->table);
    return true;
}

static bool add_table(DdlStep *step, const TableName *name, const Router *router, GError **error)
{
    g_auto(TableName) routed = {0};
    if (name->schema && !route(router, name, &routed, error))
        return false;
    if (name->schema)
        g_ptr_array_add(step->tables, table_name_copy(&routed));
    return true;
}

static RecoveryMethod recovery_for(const Statement *statement)
{
    unsigned parts = statement_part_count(statement);
    switch (statement_kind(statement)) {
    case STATEMENT_RENAME_TABLE:
        return parts > 1 ? RECOVER_BY_MARKER : RECOVER_BY_DEFINITIONS;
    case STATEMENT_TRUNCATE_TABLE:
    case STATEMENT_USE:
    case STATEMENT_SET:
    case STATEMENT_MAINTENANCE:
        return RECOVER_BY_REPEATING;
    default:
        break;
    }
    unsigned renames = 0;
    unsigned others = 0;
    for (unsigned i = 0; i < parts; i++) {
        ClauseKind clause = statement_part(statement, i)->clause;
        if (clause == CLAUSE_EXCHANGE_PARTITION)
            return RECOVER_BY_TABLE_ID;
        renames += statement_part_renames_column(statement, i);
        others += clause == CLAUSE_ADD_COLUMN || clause == CLAUSE_DROP_COLUMN;
    }
    if (parts == 0)
        return RECOVER_BY_ASKING;
    return renames > 0 && renames + others > 1 ? RECOVER_BY_COLUMNS : RECOVER_BY_DEFINITIONS;
}

/* Takes sql. */
static DdlStep *step_new(GString *sql, const Statement *statement, const bool *keep,
                         const char *schema, const Router *router, GError **error)
{
    DdlStep *step = g_new0(DdlStep, 1);
    step->sql = sql;
    step->statement = statement;
    step->kind = statement_kind(statement);
    step->recovery = recovery_for(statement);
    step->schema = g_strdup(schema);
    step->tables = table_names_new();
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        if ((!keep || keep[i]) && (!add_table(step, &part->table, router, error) ||
                                   !add_table(step, &part->other, router, error))) {
            ddl_step_free(step);
            return NULL;
        }
    }
    return step;
}

DdlStep *ddl_step_from_query(const Query *query, const bool *keep, const Router *router,
                             GError **error)
{
    GString *sql = statement_rewrite(query->statement, keep, router, error);
    /* Every table is qualified by now, so a default schema with no clear route is not missed. */
    g_auto(TableName) schema = {0};
    if (query->schema[0])
        route(router, &(TableName){.schema = query->schema}, &schema, NULL);
    DdlStep *step =
        sql ? step_new(sql, query->statement, keep, schema.schema, router, error) : NULL;
    if (!step)
        return NULL;
    step->query = query;
    step->keep = g_new(bool, statement_part_count(query->statement));
    for (unsigned i = 0; i < statement_part_count(query->statement); i++)
        step->keep[i] = !keep || keep[i];
    /* The drops have gained IF EXISTS, and some servers can leave them half done. */
    if (statement_replaces(query->statement) || step->kind == STATEMENT_DROP_TABLE ||
        step->kind == STATEMENT_DROP_DATABASE)
        step->recovery = RECOVER_BY_REPEATING;
    return step;
}

DdlStep *ddl_step_from_text(const char *sql, const char *schema, const Router *router,
                            GError **error)
{
    SqlContext context = {.default_schema = schema};
    g_autoptr(Statement) statement = statement_parse(slice_of_string(sql), &context, error);
    if (!statement)
        return NULL;
    GString *text = router && statement_part_count(statement) > 0
                        ? statement_rewrite(statement, NULL, router, error)
                        : g_string_new(sql);
    DdlStep *step = text ? step_new(text, statement, NULL, schema, router, error) : NULL;
    if (step && step->kind == STATEMENT_USE) {
        g_free(step->schema);
        step->schema = g_strdup(statement_subject(statement));
    }
    if (step)
        step->owned = g_steal_pointer(&statement);
    return step;
}

DdlStep *ddl_step_repeatable(char *sql, GError **error)
{
    DdlStep *step = ddl_step_from_text(sql, NULL, NULL, error);
    g_free(sql);
    if (step)
        step->recovery = RECOVER_BY_REPEATING;
    return step;
}

void ddl_step_free(DdlStep *step)
{
    g_string_free(step->sql, true);
    g_ptr_array_unref(step->tables);
    g_free(step->schema);
    g_free(step->keep);
    g_free(step->charset);
    g_clear_pointer(&step->source, table_def_free);
    table_name_clear(&step->subject);
    g_clear_pointer(&step->owned, statement_free);
    g_free(step);
}

bool ddl_step_alters(const DdlStep *step)
{
    return step->kind == STATEMENT_ALTER_TABLE || step->kind == STATEMENT_CREATE_INDEX ||
           step->kind == STATEMENT_DROP_INDEX;
}
