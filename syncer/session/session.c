#include "syncer/session/session_private.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "stream/events/point.h"
#include "syncer/guard/file_mark.h"
#include "syncer/operator/operator_match.h"
#include "syncer/resync/watch.h"
#include "syncer/state/catchup_ranges.h"

enum {
    /* Ends a batch that never fills because its transactions are filtered out. */
    BATCH_READS = 100000,
    IDLE_WAIT_MS = 1000,
};

SyncContext *session_context(Session *session)
{
    return &session->sync;
}

bool session_drain(Session *session, GError **error)
{
    return pipeline_drain(session->pipeline, &session->sync.read, error);
}

static bool take_up_operators(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    if (!sync_status_take_operators_changed(session->syncer->status))
        return true;
    g_clear_pointer(&sync->operators, g_ptr_array_unref);
    sync->operators = operator_store_load(&sync->store, error);
    if (!sync->operators)
        return false;
    for (Operator *op;
         !is_shard_catchup(session) && (op = operators_find_injection(sync->operators, NULL));)
        if (!session_drain(session, error) || !session_inject(session, op, error))
            return false;
    return true;
}

/* An operator for a place in a server that the task has left would miss its event in silence. */
static bool aim_operators(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    const char *server = relay_reader_server_uuid(session->relay);
    operators_note_server(sync->operators, server);
    for (guint i = 0; i < sync->operators->len && !is_shard_catchup(session); i++) {
        Operator *op = g_ptr_array_index(sync->operators, i);
        if (!op->elsewhere || syncer_is_parked(session->syncer, NULL) ||
            relay_goes_on_to(session->syncer->options.relay, relay_reader_position(session->relay),
                             op->server_uuid))
            continue;
        if (!op->position) {
            op->matched = (BinlogPos){0}; /* its event is still to come, at another place */
            operators_note_server(sync->operators, server);
            continue;
        }
        error_report(error, ERROR_SQL_OPERATION,
                     "operator %s is for %s of server %s, but the task now reads server %s", op->id,
                     op->position, op->server_uuid, server);
        return error_set_hint(error,
                              "remove it with `binlog revert %s %s`; if it is still needed, set "
                              "it for the event's place on the new server; then resume-task",
                              session->syncer->options.task->name, op->id);
    }
    return true;
}

/* A secondary syncer reads what the first has been through. */
static bool follow_file(Session *session, BinlogPos *entered, GError **error)
{
    return syncer_is_secondary(&session->syncer->options) ||
           file_mark_follow(&session->sync.checkpoint, session->relay, entered, error);
}

/* Lanes record their own progress; this covers parts of the binlog in which nothing was applied. */
static bool save_checkpoint(Session *session, int64_t at_most_every_ms, GError **error)
{
    Checkpoint *checkpoint = &session->sync.checkpoint;
    const Pipeline *pipeline = session->pipeline;
    const BinlogPoint *applied = &pipeline->applied;
    if (pipeline->in_flight)
        return true;
    if (!point_reached(&checkpoint->base, applied)) {
        /* A move to another file is saved at once, so that the relay can purge the last. */
        if (checkpoint->base.pos.suffix == applied->pos.suffix &&
            g_str_equal(checkpoint->base.pos.file, applied->pos.file) &&
            clock_now_ms() - checkpoint->saved_ms < at_most_every_ms)
            return true;
        if (!checkpoint_commit(checkpoint, NULL, applied, NULL, error))
            return false;
    }
    sync_status_set_durable(session->syncer->status, applied);
    return true;
}

static bool save_checkpoint_if_due(Session *session, GError **error)
{
    return save_checkpoint(
        session, (int64_t)session->syncer->options.instance->checkpoint_flush_seconds * 1000,
        error);
}

static bool submit(Session *session, GError **error)
{
    session->unsubmitted = 0;
    session->pipeline->keeps_fk_order = clock_now_ms() < session->syncer->keeps_fk_order_until_ms;
    return pipeline_submit(session->pipeline, &session->sync.read, error) &&
           save_checkpoint_if_due(session, error);
}

/* The relay has nothing more. What arrives while a batch is in flight joins the next one. */
static bool idle(Session *session, GError **error)
{
    if (session->pipeline->in_flight)
        return pipeline_wait(session->pipeline, error);
    if (session->unsubmitted > 0)
        return submit(session, error);
    pipeline_rest(session->pipeline);
    return save_checkpoint_if_due(session, error) && session_offer_barrier(session, true, error) &&
           relay_reader_wait(session->relay,
                             merging(session)->limit_sleep_ms(session->sync.sharding, IDLE_WAIT_MS),
                             error);
}

static bool batch_is_full(Session *session)
{
    Syncer *syncer = session->syncer;
    const Batch *batch = session->pipeline->filling;
    if (syncer->caution != CAUTION_NONE &&
        point_reached(&session->sync.read, &syncer->caution_until)) {
        syncer->caution = CAUTION_NONE;
        return true;
    }
    return !batch_budget_fits_batch(&session->pipeline->budget, batch_bytes(batch)) ||
           session->unsubmitted >= BATCH_READS || session_throttle_is_full(session, false) ||
           (syncer->caution == CAUTION_SMALL_BATCHES &&
            batch->transactions->len >= SMALL_BATCH_TRANSACTIONS);
}

/* A range holds from the start of the transaction that opens it, which may bring rows too. */
static bool move_ranges(Session *session, const Transaction *transaction, GError **error)
{
    SyncContext *sync = &session->sync;
    if (!is_shard_catchup(session) ||
        !(transaction->has_query || catchup_ranges_hold_at(sync->run->ranges, &sync->read)))
        return true;
    g_auto(BinlogPoint) end = {0};
    binlog_point_copy(&end, &sync->read);
    transaction_reader_advance(session->reader, &end);
    if (!catchup_ranges_move(sync->run->ranges, &sync->read, &end, sync->scope.tracker))
        return true;
    if (!session_drain(session, error))
        return false;
    row_decoder_forget(sync->decoder);
    return true;
}

static bool step(Session *session, BinlogPos *entered, GError **error)
{
    SyncContext *sync = &session->sync;
    if (sync->sharding && !take_up_operators(session, error))
        return false;
    if (session_is_at_limit(session, NULL))
        return session_stop_at_limit(session, error);
    if (!merging(session)->tend(sync->sharding, error) ||
        !session_offer_barrier(session, false, error) ||
        (resync_watch_is_due(sync) &&
         !(session_drain(session, error) && resync_watch_tend(sync, error))))
        return false;
    const Transaction *transaction = NULL;
    if (!transaction_reader_begin(session->reader, &transaction, error)) {
        /* What came before the damage is good. A failure there is met again, and first. */
        g_autoptr(GError) earlier = NULL;
        if (!session_drain(session, &earlier)) {
            g_clear_error(error);
            error_move(error, &earlier);
        }
        return false;
    }
    /* After the read: an operator that was set before this transaction was written is now seen. */
    if (!take_up_operators(session, error))
        return false;
    if (!transaction)
        return idle(session, error);
    if (session_is_at_limit(session, transaction))
        return session_stop_at_limit(session, error);
    if (!follow_file(session, entered, error) || !aim_operators(session, error) ||
        !move_ranges(session, transaction, error) ||
        !session_read_transaction(session, transaction, error))
        return false;
    transaction_reader_advance(session->reader, &sync->read);
    session->unsubmitted++;
    if (row_decoder_is_crowded(sync->decoder)) {
        if (!session_drain(session, error))
            return false;
        row_decoder_forget(sync->decoder);
    }
    return !batch_is_full(session) || submit(session, error);
}

bool session_run(Syncer *syncer, const SyncerRun *run, GError **error)
{
    g_auto(Session) session = {.syncer = syncer,
                               .sync = {&syncer->options, run, syncer->meta, syncer->status,
                                        &syncer->flags, .event_end = &session.reading.event_end}};
    BinlogPos entered = {0};
    g_autoptr(GError) cause = NULL;
    if (barrier_enter(syncer->barrier, run->stop, &cause) && session_start(&session, &cause) &&
        follow_file(&session, &entered, &cause) && session_check_limit(&session, &cause)) {
        if (run->on_started)
            run->on_started(run->data);
        while (cancel_check(run->stop, &cause) && step(&session, &entered, &cause))
            continue;
    }
    if (!error_is(cause, ERROR_CANCELLED)) {
        session_explain(&session, &cause);
        merging(&session)->close(g_steal_pointer(&session.sync.sharding), false);
        session_leave_barrier(&session, cause);
        return error_move(error, &cause);
    }
    merging(&session)->close(g_steal_pointer(&session.sync.sharding), true);
    /* Saving is a courtesy: the next session recovers from whatever is left. */
    Pipeline *pipeline = session.pipeline;
    if (pipeline && !pipeline->failed && pipeline_wait(pipeline, NULL))
        save_checkpoint(&session, 0, NULL);
    session_leave_barrier(&session, cause);
    return true;
}
