#include "lib/base/error.h"
#include "stream/events/point.h"
#include "syncer/guard/column_order.h"
#include "syncer/guard/foreign_rows.h"
#include "syncer/operator/operator_match.h"
#include "syncer/resync/watch.h"
#include "syncer/session/operator_effect.h"
#include "syncer/session/pieces.h"
#include "syncer/session/row_guard.h"

bool session_is_alone(Session *session)
{
    session->reading.wants_alone = !session->reading.alone;
    return session->reading.alone;
}

static Change model_change(const Session *session)
{
    return (Change){.event_end = session->reading.event_end.offset,
                    .inner = session->reading.inner,
                    .transaction = session->pipeline->filling->transactions->len,
                    .foreign_key_checks = true};
}

Change *session_add_statement(Session *session, const char *sql)
{
    Batch *batch = session->pipeline->filling;
    Change change = model_change(session);
    change.statement = arena_string(batch->arena, slice_of_string(sql));
    g_array_append_val(batch->changes, change);
    return &g_array_index(batch->changes, Change, batch->changes->len - 1);
}

void session_add_writes(Session *session, const MetaWrites *writes)
{
    for (unsigned i = 0; i < meta_writes_count(writes); i++)
        session_add_statement(session, meta_writes_statement(writes, i));
}

void session_transaction_end(const Session *session, BinlogPoint *end)
{
    binlog_point_copy(end, &session->sync.read);
    transaction_reader_advance(session->reader, end);
    g_clear_pointer(&end->gtids, gtid_set_free);
    end->gtids = gtid_set_new();
    gtid_set_add(end->gtids, &session->reading.source->gtid);
}

static bool send_piece(Session *session, bool last, GError **error)
{
    if (!session_throttle_piece(session, error))
        return false;
    g_auto(BinlogPoint) end = {0};
    binlog_point_copy(&end, &session->sync.read);
    transaction_reader_advance(session->reader, &end);
    if (session->syncer->flags.overwrite)
        operator_effect_record_overwrite(session);
    return pieces_send(session, &end, last, error);
}

/* With borrows, the batch points into an event that lives only until the next is read. */
static bool send_piece_if_full(Session *session, bool borrows, GError **error)
{
    if (pieces_have_event(session))
        return true;
    size_t bytes = batch_bytes(session->pipeline->filling) - session->reading.first_byte;
    bool full = borrows || bytes >= server_transaction_limit(db_server(session->sync.db)) ||
                !batch_budget_fits_transaction(&session->pipeline->budget, bytes) ||
                (session->reading.is_huge && session_throttle_is_full(session, true));
    session->reading.is_huge |= full;
    if (!full || !session_is_alone(session))
        return true;
    return cancel_check(session->sync.run->stop, error) && send_piece(session, false, error);
}

/* On another server only GTIDs can tell. Without them the replay is over, and a repeated row stops.
 */
static bool is_replay(const Session *session)
{
    const BinlogPoint *end = &session->replay;
    return end->pos.file[0] && !point_reached(&session->sync.read, end) &&
           (g_str_equal(session->sync.read.server_uuid, end->server_uuid) ||
            !gtid_set_is_empty(end->gtids));
}

/* MariaDB logs a REPLACE as an update, whose partial image has only the columns that were named. */
static bool lacks_new_values(const Change *change)
{
    for (guint i = 0;
         change->partial && change->before && change->after && i < change->binding->columns->len;
         i++)
        if (change->after[i].state == CELL_ABSENT &&
            bound_column_is_written(binding_column(change->binding, i)))
            return true;
    return false;
}

static bool read_rows(Session *session, const PlacedEvent *placed, GError **error)
{
    SyncContext *sync = &session->sync;
    const Event *event = &placed->event;
    Batch *batch = session->pipeline->filling;
    Change model = model_change(session);
    guint first = batch->changes->len;
    bool borrows = !batch_budget_fits_transaction(&session->pipeline->budget, event->body.size);
    if (!row_decoder_read_rows(sync->decoder, event, borrows, &model, batch->arena, batch->changes,
                               error) ||
        !column_order_save(sync, error) ||
        !loop_watch_read_rows(sync->loops, event, row_decoder_last_map(sync->decoder),
                              sync->read.server_uuid, error) ||
        (sync->sharding && schema_tracker_has_changes(sync->scope.tracker) &&
         !merging(session)->meet_table(sync->sharding, row_decoder_last_table(sync->decoder),
                                       error)) ||
        !sync_save_definitions(sync, error))
        return false;
    if (batch->changes->len == first)
        return true;
    session->reading.unpaid.rows += batch->changes->len - first;
    session->reading.unpaid.bytes += event->body.size;
    const Change *change = &g_array_index(batch->changes, Change, first);
    const TargetTable *table = change->binding->target;
    const TableName *name = row_decoder_last_table(sync->decoder);
    if (!foreign_rows_meet_table(sync, name, table, error) ||
        !cascade_watch_check(session->syncer->cascades, sync->scope.bootstrap, &sync->registration,
                             name, change, batch->changes->len - first, error))
        return false;
    resync_watch_mark_rows(sync, batch->changes, first);
    bool hides_values = placed->may_replace && lacks_new_values(change);
    if (!session_guard_rows(session, first, is_replay(session), error))
        return false;
    if (hides_values) {
        g_autoptr(MetaWrites) request = meta_writes_new();
        resync_watch_request(sync, table,
                             "MariaDB logged a REPLACE without the columns that it reset", request);
        session_add_writes(session, request);
    }
    return send_piece_if_full(session, borrows, error);
}

static bool refuse_event(const Event *event, GError **error)
{
    if (event->type == EVENT_INCIDENT)
        return error_set(error, ERROR_UNSUPPORTED,
                         "an Incident event says that the source left changes out of its binlog");
    if (event->type == EVENT_EXECUTE_LOAD_QUERY)
        return error_set(error, ERROR_UNSUPPORTED,
                         "LOAD DATA is logged as a statement, not as rows (binlog_format)");
    return error_set(error, ERROR_UNSUPPORTED, "event type %u (%s) is not understood", event->type,
                     event_type_name(event->type));
}

/* The main stream and a catch-up read the same events. Clears *op if this is the other's. */
static void spare_operator(Session *session, const Event *event, Operator **op)
{
    bool included = false;
    /* Rows whose table map could not be read are skipped by whichever meets them. */
    if (event_is_rows(event) && (session->sync.sharding || is_shard_catchup(session)) &&
        !row_decoder_includes(session->sync.decoder, event, &included, NULL))
        return;
    /* Only the main stream keeps a prepared transaction's events. */
    bool prepares = session->reading.source->prepared_xid[0];
    bool parked = included && !prepares && row_decoder_last_is_parked(session->sync.decoder);
    session->reading.spared |= parked;
    if (parked || (is_shard_catchup(session) && (!included || prepares)))
        *op = NULL;
}

static void enter_event(OpenTransaction *reading, const PlacedEvent *placed)
{
    reading->ordinal++;
    reading->inner = placed->inner ? reading->ordinal : 0;
    reading->event_end.offset = placed->end_offset;
    g_clear_pointer(&reading->event_sql, g_free);
}

/* Moves on to the first rows event that needs the table map. */
static void enter_rows_of(Session *session, const Event *map)
{
    uint64_t table_id = 0;
    Slice rest;
    if (!table_map_peek(map, &table_id, &rest, NULL))
        return;
    for (const PlacedEvent *next = NULL;
         transaction_reader_next(session->reader, &next, NULL) && next;) {
        enter_event(&session->reading, next);
        RowsEvent rows;
        if (event_is_rows(&next->event) && rows_open(&next->event, &rows, NULL) &&
            rows.table_id == table_id)
            return;
    }
}

/* Operators act on rows, so a table map that cannot be read stops the task at its rows. With an
 * operator in the transaction it is passed over; rows that are not skipped then fail for want of
 * it. */
static bool read_map(Session *session, const Event *event, GError **error)
{
    const Transaction *transaction = session->reading.source;
    bool included = false;
    g_autoptr(GError) cause = NULL;
    if (row_decoder_read_map(session->sync.decoder, event, &included, &cause))
        return !transaction->prepared_xid[0] || session_keep_xa_event(session, event, error);
    if (error_is_inconclusive(cause))
        return error_move(error, &cause);
    if (operators_touch(session->sync.operators, transaction))
        return true;
    enter_rows_of(session, event);
    return error_move(error, &cause);
}

static bool read_event(Session *session, const PlacedEvent *placed, GError **error)
{
    OpenTransaction *reading = &session->reading;
    const Event *event = &placed->event;
    enter_event(reading, placed);
    if (event->type == EVENT_TABLE_MAP)
        return read_map(session, event, error);

    Operator *op = reading->alone ? operators_find_at(session->sync.operators, reading->source,
                                                      placed, reading->inner)
                                  : NULL;
    if (op)
        spare_operator(session, event, &op);
    if (op && !operator_store_match(&session->sync.store, op, &reading->event_end, error))
        return false;
    if (event->type == EVENT_QUERY)
        return session_read_query(session, event, op, error);
    if (op)
        return session_replace_rows(session, op, error);
    if (reading->source->prepared_xid[0])
        return session_keep_xa_event(session, event, error) &&
               send_piece_if_full(session, false, error);
    if (event_is_rows(event))
        return read_rows(session, placed, error);
    /* A catch-up comes here only after an operator has got the main stream past it. */
    return is_shard_catchup(session) || refuse_event(event, error);
}

bool session_read_event(Session *session, const PlacedEvent *placed, GError **error)
{
    unsigned ordinal = session->reading.ordinal + 1;
    if (!read_event(session, placed, error))
        return false;
    /* An XA COMMIT reads further events, and its own changes come after theirs. */
    if (session->reading.ordinal == ordinal && pieces_have_event(session)) {
        session->pipeline->streaming |= session->pipeline->filling->changes->len > 0;
        batch_empty(session->pipeline->filling);
        session->reading.unpaid = (ThrottleAmount){0};
    }
    return true;
}

static bool read_events(Session *session, GError **error)
{
    OpenTransaction *reading = &session->reading;
    reading->ordinal = 0;
    reading->unpaid = (ThrottleAmount){0};
    reading->first_byte = batch_bytes(session->pipeline->filling);
    row_decoder_begin_transaction(session->sync.decoder);
    loop_watch_begin_transaction(session->sync.loops);
    for (const PlacedEvent *event = NULL; !reading->wants_alone;) {
        if (!transaction_reader_next(session->reader, &event, error))
            return false;
        if (!event)
            break;
        if (!session_read_event(session, event, error))
            return false;
    }
    return true;
}

/* Operators that matched in this transaction are done when it commits. */
static void finish_operators(Session *session)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    for (guint i = session->sync.operators->len; i > 0; i--) {
        const Operator *op = g_ptr_array_index(session->sync.operators, i - 1);
        if (!operator_is_within(op, session->reading.source) ||
            (session->reading.spared && op->anchor == ANCHOR_TRANSACTION))
            continue;
        if (op->matched.file[0])
            operator_record_delete(session->sync.store.meta, op->id, writes);
        else if (!session->reading.spared && !is_shard_catchup(session))
            sync_status_warn(session->syncer->status,
                             "operator %s did not match: no event that it can act on is at %s",
                             op->id, op->position);
    }
    session_add_writes(session, writes);
}

static bool is_safe_mode(const Session *session)
{
    return session->syncer->options.instance->safe_mode || is_replay(session);
}

/* If its SQL fails, the task stops again at the event that the operator was set for. */
static bool inject(Session *session, Operator *op, GError **error)
{
    if (session_inject(session, op, error))
        return true;
    if (op->anchor == ANCHOR_END) {
        session->reading.event_end.offset = op->pos.offset;
        session->reading.inner = op->inner;
    }
    return false;
}

static bool read_alone(Session *session, GError **error)
{
    SyncContext *sync = &session->sync;
    Syncer *syncer = session->syncer;
    OpenTransaction *reading = &session->reading;
    const Transaction *transaction = reading->source;
    if (!session_drain(session, error) || !session_throttle_batch(session, error) ||
        !pieces_resume(session, error))
        return false;
    reading->alone = true;
    reading->wants_alone = false;
    for (Operator *op; !is_shard_catchup(session) &&
                       (op = operators_find_injection(sync->operators, transaction));)
        if (!inject(session, op, error))
            return false;

    Batch *batch = session->pipeline->filling;
    batch->idempotent = sync->in_safe_mode = is_safe_mode(session) || syncer->flags.overwrite;
    batch->row_by_row = syncer->caution == CAUTION_ROW_BY_ROW || syncer->flags.overwrite ||
                        operators_touch(sync->operators, transaction);
    if ((transaction->prepared_xid[0] && !session_keep_xa_event(session, NULL, error)) ||
        !read_events(session, error) || !operator_effect_record_rows(session, error))
        return false;
    finish_operators(session);
    bool changes_target = batch->changes->len > 0 || session->pipeline->streaming;
    if (!send_piece(session, true, error))
        return false;
    syncer->flags.overwrite &= !changes_target;
    /* A lock must not take up again one that is done. */
    if (sync->sharding && operators_touch(sync->operators, transaction))
        sync_status_operators_changed(syncer->status);
    return true;
}

static bool must_be_alone(const Session *session, const Transaction *transaction)
{
    const Syncer *syncer = session->syncer;
    return transaction->prepared_xid[0] || operators_touch(session->sync.operators, transaction) ||
           (!transaction->is_marker &&
            (syncer->flags.overwrite || syncer->caution == CAUTION_ROW_BY_ROW ||
             session->sync.checkpoint.pieces));
}

static bool is_applied(Session *session, const Transaction *transaction)
{
    const GtidSet *gtids = session->sync.read.gtids;
    /* Sets with holes, and other servers' orders, put old transactions after the start. */
    return (session->syncer->options.source->enable_gtid && gtids &&
            transaction->gtid.kind == GTID_MYSQL && gtid_set_contains(gtids, &transaction->gtid)) ||
           (!transaction->is_marker &&
            checkpoint_carries(&session->sync.checkpoint, &session->sync.read,
                               &session->reading.id));
}

static bool read_into_batch(Session *session, GError **error)
{
    OpenTransaction *reading = &session->reading;
    Batch *batch = session->pipeline->filling;
    /* A batch that begins in safe mode ends in it. */
    batch->idempotent = (batch->idempotent && batch->changes->len > 0) || is_safe_mode(session);
    batch->row_by_row = false;
    guint first = batch->changes->len;
    g_autoptr(GError) cause = NULL;
    if (read_events(session, &cause) && !reading->wants_alone) {
        if (batch->changes->len > first) {
            batch_add_transaction(batch, &reading->id);
            session_throttle_count(session);
        }
        return true;
    }
    g_array_set_size(batch->changes, first);
    if (!cause) {
        transaction_reader_rewind(session->reader);
        return read_alone(session, error);
    }
    /* All that comes before a stop is applied first. */
    return session_drain(session, error) && error_move(error, &cause);
}

bool session_read_transaction(Session *session, const Transaction *transaction, GError **error)
{
    OpenTransaction *reading = &session->reading;
    g_free(reading->event_sql);
    *reading = (OpenTransaction){.source = transaction,
                                 .id = {transaction->gtid, transaction->start.file,
                                        transaction->start.offset, transaction->end_offset},
                                 .event_end = transaction->start};
    reading->event_end.offset = transaction->end_offset;
    if (!is_applied(session, transaction) &&
        !(must_be_alone(session, transaction) ? read_alone : read_into_batch)(session, error))
        return false;
    reading->source = NULL;
    return true;
}
