#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/binlog/collation.h"
#include "meta/check/resync.h"
#include "meta/records/definitions.h"
#include "syncer/ddl/ddl_fill.h"
#include "syncer/ddl/ddl_recovery.h"
#include "syncer/ddl/ddl_runner.h"
#include "syncer/ddl/kept_rows.h"
#include "syncer/guard/column_order.h"
#include "syncer/guard/foreign_rows.h"
#include "syncer/online/online_ddl.h"
#include "syncer/operator/operator_match.h"
#include "syncer/operator/operator_steps.h"
#include "syncer/resync/arrivals.h"
#include "syncer/resync/follow.h"
#include "syncer/resync/watch.h"
#include "syncer/session/operator_effect.h"

/* Runs the job, and has the target's tables read again. op is NULL for the event's own steps. */
static bool run_job(Session *session, DdlJob job, const Operator *op, GError **error)
{
    SyncContext *sync = &session->sync;
    Syncer *syncer = session->syncer;
    job.options = &syncer->options;
    job.status = syncer->status;
    job.checkpoint = &sync->checkpoint;
    job.cancel = sync->run->abort;
    job.stop = sync->run->stop;
    job.applied = &sync->read;
    job.operator_id = op ? op->id : "";
    job.overwrite = syncer->flags.overwrite;
    definitions_write_changes(syncer->meta, sync->scope.tracker, job.closing);
    const DdlStep *failed = NULL;
    if (!ddl_runner_run(&job, &failed, error)) {
        if (!op || !failed)
            return false;
        g_prefix_error(error, "statement [%s] of operator %s: ", failed->sql->str, op->id);
        return session_drop_failed_operator(session, op, error);
    }
    syncer->flags.overwrite &= job.steps->len == 0;
    row_decoder_forget(sync->decoder);
    FOR_EACH (const DdlStep, step, job.steps) {
        const GPtrArray *tables = step->tables;
        for (guint k = 0; k < MAX(tables->len, 1); k++)
            target_catalog_forget(sync->scope.catalog, tables->len ? tables->pdata[k] : NULL);
    }
    return true;
}

bool session_inject(Session *session, Operator *op, GError **error)
{
    SyncContext *sync = &session->sync;
    const Meta *meta = session->syncer->meta;
    g_autofree char *position = binlog_pos_format(&sync->read.pos);
    IntentKey key = {op->id, 0, position};
    g_auto(Intent) earlier = {0};
    if (!operator_store_match(&sync->store, op, &sync->read.pos, error) ||
        !intent_read(meta, sync->db, &key, &earlier, error))
        return false;
    g_autoptr(GPtrArray) steps = operator_steps(op, sync->scope.rules, NULL, error);
    if (!steps)
        return session_drop_failed_operator(session, op, error);
    /* It may stand for DDL that the source did not log, or repair the target alone; rows will tell.
     */
    FOR_EACH (const DdlStep, step, steps) {
        const Statement *statement = step->statement;
        for (unsigned k = 0; k < statement_part_count(statement); k++)
            schema_tracker_doubt(sync->scope.tracker, &statement_part(statement, k)->table);
    }
    g_autoptr(MetaWrites) closing = meta_writes_new();
    operator_record_delete(sync->store.meta, op->id, closing);
    if (!run_job(session,
                 (DdlJob){.key = key, .earlier = &earlier, .steps = steps, .closing = closing}, op,
                 error))
        return false;
    g_ptr_array_remove(sync->operators, op);
    return true;
}

static bool count_key_parts(Session *session, const TableName *name, guint *count, GError **error)
{
    const TableDef *def = NULL;
    if (name->table && !schema_tracker_get(session->sync.scope.tracker, name, &def, error))
        return false;
    const KeyDef *key = def ? table_def_primary_key(def) : NULL;
    *count = key ? key->parts->len : 0;
    return true;
}

/* If the target does not follow the statement, it cannot be asked for the definition later. */
static bool adopt_tables(Session *session, const Statement *statement, GError **error)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const TableName *name = &statement_part(statement, i)->table;
        TableRole role = TABLE_EXCLUDED;
        g_autoptr(GError) cause = NULL;
        if (!scope_role(&session->sync.scope, name, &role, error))
            return false;
        /* RENAME TABLE may name a view, whose text is no table's. */
        if (role == TABLE_INCLUDED && statement_kind(statement) != STATEMENT_CREATE_TABLE &&
            !schema_tracker_adopt(session->sync.scope.tracker, name, &cause) &&
            !error_is(cause, ERROR_SQL_SYNTAX))
            return error_move(error, &cause);
    }
    return sync_save_definitions(&session->sync, error);
}

static bool track(Session *session, const Query *query, const DdlPlan *plan, const Operator *op,
                  GError **error)
{
    const Statement *statement = query->statement;
    const TableName *name = &statement_part(statement, 0)->table;
    bool skipped =
        op && op->action == OPERATOR_SKIP && statement_kind(statement) == STATEMENT_ALTER_TABLE;
    guint before = 0;
    guint after = 0;
    if (((op || !plan->complete) && !adopt_tables(session, statement, error)) ||
        (skipped && !count_key_parts(session, name, &before, error)) ||
        !schema_tracker_follow(
            session->sync.scope.tracker, statement,
            collation_charset(query->event.server_collation, query->context.mariadb), error) ||
        (skipped && !count_key_parts(session, name, &after, error)))
        return false;
    if (query->may_be_temporary)
        schema_tracker_doubt(session->sync.scope.tracker, name);
    g_autofree char *label = table_name_format(name);
    if (op || !plan->complete)
        cascade_watch_forget(session->syncer->cascades);
    if (op && op->action == OPERATOR_SKIP && (plan->changes_primary_key || before != after)) {
        g_auto(TableName) routed = {0};
        bool is_routed = rules_route(session->sync.scope.rules, name, &routed, NULL);
        g_autofree char *command = resync_format_command(session->syncer->options.task->name,
                                                         is_routed ? &routed : name, "--rebuild ");
        sync_status_warn(
            session->syncer->status,
            "a change of the primary key of %s was skipped; to copy the table again: %s", label,
            command);
    } else if (op && op->action == OPERATOR_SKIP) {
        operator_effect_record_ddl(session, statement);
    }
    return true;
}

/* An operator gets past a statement that cannot even be planned. */
static bool plan_event(Session *session, OnlineDdl *online, const Query *query, const Operator *op,
                       DdlPlan *plan, MetaWrites *closing, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool planned = online_ddl_follow(online, closing, &cause) &&
                   arrivals_find(&session->sync, query, plan, &cause) &&
                   ddl_plan_add(plan, &session->sync.scope, query, NULL, &cause);
    if (plan->error_sql->len > 0) {
        g_free(session->reading.event_sql);
        session->reading.event_sql = g_strdup_printf("[%s]", plan->error_sql->str);
    }
    return planned || (op && !error_is_inconclusive(cause)) || error_move(error, &cause);
}

static bool match_pattern(Session *session, const DdlPlan *plan, Operator **op, GError **error)
{
    if (!*op && !operators_find_by_text(session->sync.operators, plan->texts, op, error)) {
        const SyncerOptions *options = &session->syncer->options;
        g_autofree char *source = shell_word(options->source->source_id);
        g_autofree char *task = shell_word(options->task->name);
        return error_set_hint(error,
                              "remove that operator, and set one with a simpler pattern:\n"
                              "binlog revert --source=%s %s %s",
                              source, task, (*op)->id);
    }
    return !*op ||
           operator_store_match(&session->sync.store, *op, &session->reading.event_end, error);
}

static bool run_event(Session *session, const Query *query, const DdlPlan *plan, DdlJob job,
                      const Operator *op, GError **error)
{
    SyncContext *sync = &session->sync;
    g_autoptr(GPtrArray) steps = NULL;
    if (op) {
        g_auto(TableName) routed = {0};
        if (query->schema[0] && !op->routed)
            rules_route(sync->scope.rules, &(TableName){.schema = query->schema}, &routed, NULL);
        steps =
            operator_steps(op, sync->scope.rules,
                           op->routed && query->schema[0] ? query->schema : routed.schema, error);
        if (!steps)
            return session_drop_failed_operator(session, op, error);
    }
    job.steps = op ? steps : plan->steps;
    if (job.steps->len == 0 && meta_writes_count(job.closing) == 0 && !job.before_closing &&
        !schema_tracker_has_changes(sync->scope.tracker)) {
        row_decoder_forget(sync->decoder);
        return true;
    }
    intent_sweep(session->syncer->meta, &job.key, job.closing);
    if (run_job(session, job, op, error))
        return true;
    if (!op && job.steps->len > 0)
        g_prefix_error(error, "execute %s: ", session->reading.event_sql);
    return false;
}

/* A statement that the target's rows do not allow has the table built anew, where that loses
 * nothing. */
static bool follow_and_run(Session *session, const Query *query, DdlPlan *plan, DdlJob job,
                           const Operator *op, GError **error)
{
    g_auto(TableName) fallback = {0};
    if (!resync_follow_plan(&session->sync, query->statement, plan, op, job.closing, error) ||
        (!op && !resync_find_fallback(&session->sync, plan, &fallback, error)) ||
        !track(session, query, plan, op, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (run_event(session, query, plan, job, op, &cause))
        return true;
    if (!resync_fall_back(&session->sync, &fallback, cause, plan, job.closing))
        return error_move(error, &cause);
    return run_event(session, query, plan, job, op, error);
}

static bool follow_repair(Session *session, const Query *query, DdlPlan *plan, MetaWrites *closing,
                          GError **error)
{
    return ddl_fill_judge_repair(plan, &session->sync.scope, query, error) &&
           resync_follow_plan(&session->sync, query->statement, plan, NULL, closing, error);
}

/* The event as merging sees it. */
typedef struct {
    const MergeHooks *hooks;
    ShardDdl *ddl;
} MergedEvent;

static void merged_event_clear(MergedEvent *event)
{
    if (event->ddl)
        event->hooks->ddl_free(event->ddl);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MergedEvent, merged_event_clear)

bool session_run_ddl(Session *session, const Query *query, bool filtered, Operator *op,
                     GError **error)
{
    SyncContext *sync = &session->sync;
    const OpenTransaction *reading = &session->reading;
    const Syncer *syncer = session->syncer;
    if (session->pipeline->filling->changes->len > 0 || session->pipeline->streaming)
        return error_set(error, ERROR_UNSUPPORTED, "DDL comes after rows in one transaction");
    g_autofree char *id = transaction_id_format(&reading->id);
    g_autofree char *position = binlog_pos_format(&reading->event_end);
    g_auto(Intent) earlier = {0};
    g_autoptr(MetaWrites) closing = meta_writes_new();
    DdlJob job = {.key = {id, reading->ordinal, position}, .earlier = &earlier, .closing = closing};
    if (!intent_read(syncer->meta, sync->db, &job.key, &earlier, error))
        return false;
    if (earlier.state == INTENT_DONE)
        return ddl_recovery_sweep(syncer->meta, sync->db, NULL, error);
    if (!resync_watch_reload(sync, error))
        return false;

    g_autoptr(OnlineDdl) online = NULL;
    g_autoptr(DdlPlan) plan = ddl_plan_new();
    plan->complete = !filtered;
    plan->begun = earlier.state == INTENT_STARTED;
    bool is_ddl = query->statement && statement_part_count(query->statement) > 0;
    g_auto(MergedEvent) shards = {merging(session), NULL};
    if ((is_ddl && !filtered && !online_ddl_open(sync, query, &earlier, plan, &online, error)) ||
        (is_ddl &&
         !shards.hooks->ddl_open(sync->sharding, query->statement, plan, &shards.ddl, error)))
        return false;
    job.before_closing = shards.ddl ? shards.hooks->ddl_close : NULL;
    job.data = shards.ddl;
    if ((is_ddl && !filtered && !plan_event(session, online, query, op, plan, closing, error)) ||
        (!is_ddl && !op && !follow_repair(session, query, plan, closing, error)) ||
        !match_pattern(session, plan, &op, error) ||
        !shards.hooks->ddl_divert(shards.ddl, &op, error) ||
        (is_ddl && !kept_rows_follow(syncer->meta, &sync->scope, query->statement, plan, op != NULL,
                                     position, closing, error)) ||
        (is_ddl && !op && !foreign_rows_guard(sync, plan, closing, error)) ||
        (is_ddl && !op && !column_order_check(sync, query->statement, plan, closing, error)) ||
        (is_ddl &&
         !cascade_watch_follow(syncer->cascades, &sync->registration, query, closing, error)) ||
        !(is_ddl ? follow_and_run(session, query, plan, job, op, error)
                 : run_event(session, query, plan, job, op, error)) ||
        !shards.hooks->ddl_end(shards.ddl, error) || !resync_watch_reload(sync, error))
        return false;
    if (!op && plan->steps->len > 0)
        log_info("task %s, source %s: ran %s at %s", syncer->options.task->name,
                 syncer->options.source->source_id, reading->event_sql, position);
    return true;
}
