#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "syncer/resync/watch.h"
#include "syncer/session/row_guard.h"
#include "syncer/session/stop_hint.h"
#include "target/row/row_sql.h"

enum {
    FK_ORDER_MS = 5 * 60 * 1000
};

bool session_drop_failed_operator(Session *session, const Operator *op, GError **error)
{
    if (error_is_inconclusive(*error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!operator_store_remove(&session->sync.store, op, "its SQL failed", &cause)) {
        g_clear_error(error);
        error_move(error, &cause);
    }
    return false;
}

static void report(Session *session, const FailedEvent *event, GError **error)
{
    g_autofree char *position = binlog_pos_format(event->pos);
    g_prefix_error(error, "at %s: ", position);
    stop_hint_set(session, event, error);
    sync_status_set_failure(session->syncer->status, event->pos, event->inner, event->sql);
}

void session_report(Session *session, const BinlogPos *pos, unsigned inner, const char *sql,
                    GError **error)
{
    report(session, &(FailedEvent){pos, inner, sql, NULL}, error);
}

static void name_change(Session *session, const Change *change, GError **error)
{
    if (change->binding) {
        const char *verb = change->after ? "update" : "delete";
        g_autofree char *row =
            row_sql_describe(change->binding, change->before ? change->before : change->after);
        g_prefix_error(error, "%s the row (%s) of %s: ", change->before ? verb : "insert", row,
                       change->binding->target->quoted_name);
        return;
    }
    FOR_EACH (const Operator, op, session->sync.operators) {
        if (op->matched.offset == change->event_end &&
            g_ptr_array_find_with_equal_func(op->statements, change->statement, g_str_equal,
                                             NULL)) {
            g_prefix_error(error, "statement [%s] of operator %s: ", change->statement, op->id);
            session_drop_failed_operator(session, op, error);
            return;
        }
    }
}

static void explain_batch(Session *session, GError **error)
{
    Syncer *syncer = session->syncer;
    const Batch *batch = session->pipeline->failed;
    if (!batch->row_by_row) {
        log_info("task %s: a batch failed, and is applied again in smaller parts: %s",
                 syncer->options.task->name, (*error)->message);
        syncer->caution = batch->transactions->len > SMALL_BATCH_TRANSACTIONS
                              ? CAUTION_SMALL_BATCHES
                              : CAUTION_ROW_BY_ROW;
        binlog_point_copy(&syncer->caution_until, &batch->end);
        syncer->keeps_fk_order_until_ms = clock_now_ms() + FK_ORDER_MS;
        syncer->narrowed = true;
        return;
    }
    const LaneFault *fault = applier_fault(session->pipeline->applier);
    if (!fault->change)
        return;
    BinlogPos pos = batch->end.pos;
    pos.offset = fault->change->event_end;
    name_change(session, fault->change, error);
    if (!error_is_transient(*error))
        report(session, &(FailedEvent){&pos, fault->change->inner, fault->sql, fault->change},
               error);
}

static bool resync_gets_past(Session *session, const GError *cause)
{
    const Pipeline *pipeline = session->pipeline;
    FailurePlace place = !pipeline                 ? FAILED_ELSEWHERE
                         : pipeline->failed        ? FAILED_IN_BATCH
                         : session->reading.source ? FAILED_AT_EVENT
                                                   : FAILED_ELSEWHERE;
    session->syncer->narrowed = pipeline && resync_watch_tries_again(&session->sync, place, cause);
    return session->syncer->narrowed;
}

/* A target that has gone back explains any error, such as that of a column which is missing. One
 * with another cause is met again. */
static void blame_lost_commits(const Session *session, GError **error)
{
    const Checkpoint *checkpoint = &session->sync.checkpoint;
    g_autoptr(GError) loss = NULL;
    if (!checkpoint->db || error_is_transient(*error) ||
        fence_prove(&checkpoint->fence, checkpoint->db, &loss) ||
        !error_is(loss, ERROR_TARGET_CHANGED))
        return;
    g_clear_error(error);
    error_move(error, &loss);
}

void session_explain(Session *session, GError **error)
{
    const OpenTransaction *reading = &session->reading;
    blame_lost_commits(session, error);
    if (session_plans_again(session, *error) || resync_gets_past(session, *error) ||
        error_is_transient(*error) || !session->pipeline)
        return;
    if (session->pipeline->failed || reading->source)
        merging(session)->note_other_failure(session->syncer->merger);
    if (session->pipeline->failed)
        explain_batch(session, error);
    else if (reading->source)
        session_report(session, &reading->event_end, reading->inner, reading->event_sql, error);
}
