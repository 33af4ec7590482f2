/* resync-table. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "master/api/api.h"
#include "master/resync/resyncs.h"
#include "master/resync/round.h"
#include "meta/records/warnings.h"
#include "meta/schema/migration.h"
#include "syncer/resync/own_data.h"

typedef struct {
    RpcCall *call;
    const Pb__ResyncTableRequest *request;
    const StoredTask *task;
    Meta *meta;
    Db *target;
    GPtrArray *names; /* TableName, as the target stores them */
    MetaWrites *writes;
    GString *notes;
} ResyncCommand;

static TableName *parse_name(const char *text, const Db *target, GError **error)
{
    bool folds = db_server(target)->lower_case_table_names != 0;
    g_auto(GStrv) words = g_strsplit(text, ".", 0);
    if (!strchr(text, '`') && g_strv_length(words) == 2 && *words[0] && *words[1])
        return table_name_as_stored(words[0], words[1], folds);
    g_autofree char *sql = g_strconcat("TRUNCATE TABLE ", text, NULL);
    g_autoptr(Statement) statement = statement_parse(slice_of_string(sql), &(SqlContext){0}, NULL);
    const TableName *name = statement ? &statement_part(statement, 0)->table : NULL;
    if (name && name->schema && *name->schema && g_str_has_suffix(text, "`"))
        return table_name_as_stored(name->schema, name->table, folds);
    error_report(error, ERROR_ARGUMENT, "'%s' is not SCHEMA.TABLE", text);
    error_set_hint(error, "name the target's table; a name with a dot is written `a.b`.`c`");
    return NULL;
}

static bool is_named(void *names, const TableName *routed)
{
    return g_ptr_array_find_with_equal_func(names, routed, table_name_equal, NULL);
}

static bool note_kept_rows(const ResyncCommand *order, const CheckTable *table, GError **error)
{
    const TaskConfig *task = order->task->config;
    g_autofree char *reason = NULL;
    for (guint i = 0; !reason && i < table->parts[SIDE_SOURCE]->len; i++) {
        const TablePart *part = check_table_part(table, SIDE_SOURCE, i);
        g_autoptr(Meta) meta = meta_of_task(task, part->server->name);
        const Rules *rules = task_config_instance(task, part->server->name)->rules;
        if (!own_data_find(
                &(OwnDataQuestion){meta, order->target, rules, &part->name, NULL, &table->name},
                &reason, error))
            return false;
    }
    if (reason)
        g_string_append_printf(order->notes,
                               "; rows of %s that no source has may stay (%s), unless "
                               "--delete-kept is given",
                               table->label, reason);
    return true;
}

static bool add_request(const ResyncCommand *order, const CheckPlan *plan, const TableName *name,
                        GError **error)
{
    const CheckTable *table = check_plan_find(plan, name);
    if (!table) {
        g_autofree char *label = table_name_format(name);
        error_report(error, ERROR_NOT_FOUND, "task %s replicates no table into %s",
                     order->request->name, label);
        return error_set_hint(error, "name the table as it is on the target, after routing");
    }
    bool deletes_kept = order->request->deletekept;
    Resync resync = {.target = *name,
                     .source_id = (char *)check_table_part(table, SIDE_SOURCE, 0)->server->name,
                     .reason = "resync-table asked for it",
                     .deletes_kept = deletes_kept};
    if (order->request->rebuild
            ? !resync_plan_rebuild(table, order->target, deletes_kept, &resync, error)
            : !deletes_kept && !note_kept_rows(order, table, error))
        return false;
    resync_request(order->meta, &resync, order->writes);
    return true;
}

static bool add_requests(const ResyncCommand *order, GError **error)
{
    PlanOptions options = {.task = order->task->config,
                           .sources = order->task->accounts,
                           .wants = is_named,
                           .wants_data = order->names};
    g_autoptr(CheckPlan) plan = check_plan_new(&options, order->call->cancel, error);
    for (guint i = 0; plan && i < order->names->len; i++)
        if (!add_request(order, plan, order->names->pdata[i], error))
            return false;
    return plan != NULL;
}

/* The warning comes first, so that no table is left as it is without one. */
static bool add_cancellations(const ResyncCommand *order, GError **error)
{
    const TaskConfig *task = order->task->config;
    g_autoptr(GPtrArray) list = resync_list_read(order->meta, order->target, NULL, error);
    for (guint i = 0; list && i < order->names->len; i++) {
        const Resync *resync = resync_list_find(list, order->names->pdata[i]);
        g_autofree char *label = table_name_format(order->names->pdata[i]);
        if (!resync)
            return error_set(error, ERROR_NOT_FOUND, "%s is not being resynced", label);
        g_autoptr(Warnings) warnings =
            warnings_new(task->meta_schema, task->name, resync->source_id);
        g_autofree char *text =
            g_strdup_printf("the resync of %s was cancelled, so it may differ from its source: %s",
                            label, resync->reason);
        if (!warnings_load(warnings, order->target, error) ||
            (warnings_add(warnings, text) && !warnings_store(warnings, order->target, error)))
            return false;
        resync_delete(order->meta, &resync->target, order->writes);
    }
    return list != NULL;
}

/* A hold has a worker read the records, so its next status shows them. A worker that does not
 * answer reads them before it says synced. */
static void tell_workers(const ResyncCommand *order, WorkerFeed *workers)
{
    const ReplicationFeed *feed = worker_feed_interface(workers);
    bool paused = false;
    for (guint i = 0; i < order->task->sources->len; i++) {
        SyncerPosition position = {0};
        feed->hold(feed->data, i, order->names->pdata[0], 0, 1, &position, order->call->cancel,
                   NULL);
        paused |= position.paused && position.at.pos.file[0];
        binlog_point_clear(&position.at);
    }
    g_autofree char *task = shell_word(order->request->name);
    if (paused && !order->request->cancel)
        g_string_append_printf(order->notes,
                               "; the task is paused, so that waits for `resume-task %s`", task);
}

static bool check_task_replicates(const StoredTask *task, WorkerFeed *feed, Cancel *cancel,
                                  GError **error)
{
    const TaskConfig *config = task->config;
    if (config->validates_only || config->mode == TASK_MODE_FULL) {
        error_report(error, ERROR_UNSUPPORTED, "task %s does not replicate", config->name);
        return shell_word_hint(error, "check-data %s --repair", config->name);
    }
    for (guint i = 0; i < task->sources->len; i++) {
        g_autoptr(GError) cause = NULL;
        if (worker_feed_check_copied(feed, i, cancel, &cause) ||
            !error_is(cause, ERROR_NOT_RUNNING))
            continue;
        error_report(error, ERROR_UNSUPPORTED, "the full copy of task %s is not finished",
                     config->name);
        return shell_word_hint(error, "`wait-synced %s` waits for it", config->name);
    }
    return true;
}

bool api_resync_table(RpcCall *call, const Pb__ResyncTableRequest *request,
                      Pb__ResyncTableResponse *reply, GError **error)
{
    if (request->n_tables == 0 || (request->cancel && (request->rebuild || request->deletekept)))
        return error_set(error, ERROR_ARGUMENT, "%s",
                         request->n_tables ? "--cancel goes with no other flag" : "name a table");
    g_autoptr(StoredTask) task = api_load_task(call, request->name, error);
    if (!task || !stored_task_check_whole(task, error))
        return false;
    check_config_keep_only_pace(&task->config->check);
    g_autoptr(WorkerFeed) feed = worker_feed_new(api_store(call), task->config);
    g_autoptr(Db) target = check_task_replicates(task, feed, call->cancel, error)
                               ? meta_connect(&task->config->target, call->cancel, error)
                               : NULL;
    if (!target || !meta_schema_prepare(target, task->config->meta_schema, error))
        return false;
    g_autoptr(Meta) meta = meta_of_task(task->config, "");
    g_autoptr(GPtrArray) names = table_names_new();
    g_autoptr(MetaWrites) writes = meta_writes_new();
    g_autoptr(GString) notes =
        g_string_new(request->cancel ? "the resync is cancelled"
                                     : "the resync has begun; wait-synced waits for it");
    ResyncCommand order = {call, request, task, meta, target, names, writes, notes};
    for (size_t i = 0; i < request->n_tables; i++) {
        TableName *name = parse_name(request->tables[i], target, error);
        if (!name)
            return false;
        g_ptr_array_add(names, name);
    }
    if (!(request->cancel ? add_cancellations : add_requests)(&order, error) ||
        !meta_writes_commit(order.writes, order.target, error))
        return false;
    tell_workers(&order, feed);
    resyncs_wake(api_master(call)->resyncs, task->config->name);
    reply->msg = message_string(call->arena, notes->str);
    return true;
}
