/* What a source has besides tables: views, which the copy creates, and the triggers, routines,
 * events and accounts that its owner must move. */
#include "lib/base/error.h"
#include "lib/catalog/accounts.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/programs.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "master/plan/plan_private.h"
#include "master/precheck/as_sent.h"

static void list_object(const SourcePlanning *planning, const char *kind, const TableName *name,
                        const char *action)
{
    if (planning->plan->objectcount++ >= planning->limit)
        return;
    Pb__PlanObject *entry = message_new(planning->arena, &pb__plan_object__descriptor);
    entry->kind = message_string(planning->arena, kind);
    entry->name = precheck_label(planning->arena, name, NULL);
    entry->action = message_string(planning->arena, action);
    MESSAGE_APPEND(planning->arena, planning->plan, objects, entry);
}

static bool route(const SourcePlanning *planning, const TableName *name, TableName *routed,
                  GError **error)
{
    TaskTables tables = task_tables_of(planning->options->task, planning->source->instance);
    return task_tables_route(&tables, name, routed, NULL, error);
}

static const char *action_for_program(const SourcePlanning *planning, const char *kind)
{
    if (!db_can(planning->target, HAS_PROGRAMS))
        return "the target cannot have it: move it into the application";
    return g_str_equal(kind, "trigger") || g_str_equal(kind, "event")
               ? "created by switchover; by hand, only once replication has stopped"
               : "created by switchover";
}

/* Appends to functions the TableName of each stored function. */
static bool list_programs(const SourcePlanning *planning, GPtrArray *functions, GError **error)
{
    g_autoptr(DbResult) rows = programs_list(planning->db, error);
    while (rows && db_result_next(rows)) {
        const char *kind = db_result_text(rows, PROGRAM_KIND);
        char *schema = (char *)db_result_text(rows, PROGRAM_SCHEMA);
        TableName name = {schema, (char *)db_result_text(rows, PROGRAM_NAME)};
        g_auto(TableName) routed = {0};
        if (!route(planning, &(TableName){schema, (char *)db_result_text(rows, PROGRAM_TABLE)},
                   &routed, error))
            return false;
        if (routed.schema)
            list_object(planning, kind, &name, action_for_program(planning, kind));
        if (routed.schema && g_str_equal(kind, "function"))
            g_ptr_array_add(functions, table_name_copy(&name));
    }
    return rows != NULL;
}

/* A server prints the name of a stored function in quotes, and that of its own without. */
static void judge_calls(const SourcePlanning *planning, const char *text,
                        const GPtrArray *functions, DefinitionVerdict *verdict)
{
    FOR_EACH (const TableName, function, functions) {
        g_autofree char *call = sql_format("%n(", function->table);
        if (strstr(text, call))
            definition_verdict_add(verdict->doubts,
                                   "it is left out unless the target has the function %s first",
                                   precheck_label(planning->arena, function, NULL));
    }
}

static void list_verdict(const SourcePlanning *planning, const TableName *view, const char *verdict,
                         const GPtrArray *details)
{
    g_autofree char *label = g_strconcat(
        "the view ", precheck_label(planning->arena, view, planning->source->config->source_id),
        NULL);
    for (guint i = 0; i < details->len; i++)
        precheck_facts_add_definition(planning->all_facts, planning->arena, label, verdict,
                                      details->pdata[i]);
}

/* The target does not have the view's tables yet, so it can judge little but the syntax. */
static bool judge_view(const SourcePlanning *planning, const TableName *view,
                       const GPtrArray *functions, const char **action, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(planning->db, &cause, "SHOW CREATE VIEW %t", view->schema, view->table);
    if (!row || !db_result_next(row)) {
        *action = "left out, unless the source's account may read its definition";
        return !precheck_lost_server(cause) || error_move(error, &cause);
    }
    const char *text = db_result_text(row, 1);
    g_auto(DefinitionVerdict) verdict = {0};
    definition_verdict_init(&verdict);
    g_autofree char *sql =
        as_sent_text(text, view->schema, planning->source->instance->rules, db_server(planning->db),
                     db_server(planning->target), &verdict);
    if (sql && !target_try_parsing(planning->target, sql, &cause, error))
        return false;
    judge_calls(planning, text, functions, &verdict);
    if (verdict.doubts->len == 0)
        definition_judge_parsing(cause, &verdict);
    list_verdict(planning, view, VERDICT_REFUSED, verdict.refusals);
    list_verdict(planning, view, VERDICT_DOUBTFUL, verdict.doubts);
    list_verdict(planning, view, VERDICT_CHANGED, verdict.changes);
    *action = verdict.refusals->len > 0 ? "left out: create it in a form that the target takes"
                                        : "copied";
    return true;
}

static bool plan_view(const SourcePlanning *planning, const TableName *view,
                      const TableName *routed, const GPtrArray *functions, GError **error)
{
    const char *action = "create it on the target, unless it is there";
    const CopyConfig *copy = &planning->source->instance->copy;
    bool selected = false;
    if (!copy_config_selects(copy, view, &selected, error))
        return false;
    g_autofree char *there = definition_read_text(planning->target, routed, NULL);
    if (there) {
        action = "the target has it, and keeps its own";
    } else if (planning->facts->copies && selected && !copy->skip_views) {
        g_autofree char *query = sql_format("SELECT definer FROM information_schema.views WHERE "
                                            "table_schema=%q AND table_name=%q",
                                            view->schema, view->table);
        g_autofree char *definer = db_query_text(planning->db, query, error);
        if (!definer || !judge_view(planning, view, functions, &action, error))
            return false;
        plan_view_grants(planning, view, routed, definer);
    }
    list_object(planning, "view", view, action);
    return true;
}

bool plan_objects(const SourcePlanning *planning, GError **error)
{
    g_autoptr(GPtrArray) functions = table_names_new();
    if (!list_programs(planning, functions, error) ||
        !as_sent_prepare(planning->target, db_server(planning->db), error))
        return false;
    FOR_EACH (const ServerObject, object, planning->listed) {
        g_auto(TableName) routed = {0};
        if ((object->is_view && !route(planning, &object->name, &routed, error)) ||
            (routed.schema && !plan_view(planning, &object->name, &routed, functions, error)))
            return false;
    }
    return true;
}

bool plan_accounts(const SourcePlanning *planning, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows = db_query(planning->db, &cause,
                                        "SELECT user, host, plugin FROM mysql.user WHERE user NOT "
                                        "LIKE 'mysql.%%' AND user <> 'mariadb.sys' ORDER BY 1, 2");
    if (precheck_lost_server(cause))
        return error_move(error, &cause);
    if (!rows) {
        /* These columns only, since others hold the passwords' hashes. */
        g_autofree char *grant = grants_format(planning->grants, "SELECT (user, host, plugin)",
                                               &(TableName){"mysql", "user"});
        PLAN_WARN(planning, "its accounts are not copied, and cannot be listed without %s", grant);
        return true;
    }
    g_autoptr(GHashTable) plugins = accounts_read_plugins(planning->target, error);
    while (plugins && db_result_next(rows)) {
        if (planning->plan->accountcount++ >= planning->limit)
            continue;
        const char *plugin = db_result_text(rows, 2);
        g_autofree char *name =
            sql_format("%q@%q", db_result_text(rows, 0), db_result_text(rows, 1));
        Pb__PlanAccount *entry = message_new(planning->arena, &pb__plan_account__descriptor);
        entry->account = message_string(planning->arena, name);
        entry->plugin = message_string(planning->arena, plugin);
        entry->targetlacksplugin = accounts_lack_plugin(plugins, entry->plugin);
        MESSAGE_APPEND(planning->arena, planning->plan, accounts, entry);
    }
    return plugins != NULL;
}
