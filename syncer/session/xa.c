/* A prepared XA transaction's events wait on the target for its XA COMMIT, which may come after the
 * relay and the source have purged them. A shard may be parked in between, so a catch-up need not
 * have read them. It takes those that the main stream has left for it. */
#include "syncer/session/xa.h"

#include "lib/base/error.h"
#include "syncer/state/catchup_ranges.h"

bool session_keep_xa_event(Session *session, const Event *event, GError **error)
{
    if (is_shard_catchup(session) && !event)
        return true;
    bool included = true;
    bool has_table = event && (event->type == EVENT_TABLE_MAP || event_is_rows(event));
    if (has_table && !(event->type == EVENT_TABLE_MAP
                           ? row_decoder_read_map
                           : row_decoder_includes)(session->sync.decoder, event, &included, error))
        return false;
    const Meta *meta = session->syncer->meta;
    g_autofree char *xid = g_ascii_strdown(session->reading.source->prepared_xid, -1);
    if (!included || is_shard_catchup(session))
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    if (event) /* the empty note shows that the transaction was seen from its start */
        kept_add_parts(meta, KEPT(KEPT_XA, .id = xid), &session->reading.kept, event,
                       server_record_limit(db_server(session->sync.db)), writes);
    else
        kept_set_note(meta, KEPT(KEPT_XA, .id = xid), "", writes);
    session_add_writes(session, writes);
    return true;
}

typedef struct {
    Session *session;
    bool met_parked;
} XaReplay;

/* Its rows are applied, and can fail, at the position of the XA COMMIT. */
static bool replay(void *data, const Event *event, GError **error)
{
    XaReplay *state = data;
    Session *session = state->session;
    uint64_t end = session->reading.event_end.offset;
    if (!session_read_event(session, &(PlacedEvent){*event, end, end, .inner = true}, error))
        return false;
    state->met_parked |= event_is_rows(event) && row_decoder_last_is_parked(session->sync.decoder);
    return true;
}

bool session_read_prepared_xa(const Session *session, const char *xid, KeptEventVisitor visit,
                              void *data, GError **error)
{
    const SyncContext *sync = &session->sync;
    if (is_shard_catchup(session)) {
        g_autofree char *commit = transaction_id_format(&session->reading.id);
        return kept_read_events(catchup_ranges_parent(sync->run->ranges)->fence.meta, sync->db,
                                KEPT(KEPT_DEFERRED_XA, .id = commit), visit, data, error);
    }
    const Meta *meta = session->syncer->meta;
    g_autofree char *folded = g_ascii_strdown(xid, -1);
    uint64_t count = 0;
    if (!kept_count(meta, sync->db, KEPT(KEPT_XA, .id = folded), &count, error))
        return false;
    if (count > 0)
        return kept_read_events(meta, sync->db, KEPT(KEPT_XA, .id = folded), visit, data, error);
    error_report(
        error, ERROR_NOT_FOUND,
        "the XA transaction %s was prepared before the task's start, so its rows are unknown", xid);
    return error_set_hint(error, "start the task from before its XA START");
}

bool session_end_xa(Session *session, const char *xid, bool commit, GError **error)
{
    XaReplay state = {session, false};
    if (commit && !session_read_prepared_xa(session, xid, replay, &state, error))
        return false;
    if (is_shard_catchup(session))
        return true;
    const Meta *meta = session->syncer->meta;
    g_autofree char *folded = g_ascii_strdown(xid, -1);
    /* An XID may be used again, so the XA COMMIT names what is left for a catch-up. */
    g_autofree char *id = transaction_id_format(&session->reading.id);
    KeptKey prepared = {KEPT_XA, .id = folded}, deferred = {KEPT_DEFERRED_XA, .id = id};
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_delete(meta, state.met_parked ? deferred : prepared, writes);
    if (state.met_parked)
        kept_move(meta, prepared, deferred, writes);
    session_add_writes(session, writes);
    return true;
}
