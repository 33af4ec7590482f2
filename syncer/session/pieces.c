#include "syncer/session/pieces.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/shell_word.h"
#include "meta/records/kept.h"

enum {
    LONGEST_OPEN_MS = 10 * 60 * 1000 /* TiDB allows an hour */
};

/* Not its GTID: another server may have cut the same transaction into other events. */
static char *format_place(const Session *session)
{
    const Transaction *transaction = session->reading.source;
    return g_strdup_printf("%s:%" G_GUINT64_FORMAT " of server %s", transaction->start.file,
                           (uint64_t)transaction->start.offset,
                           relay_reader_server_uuid(session->relay));
}

bool pieces_resume(Session *session, GError **error)
{
    const char *note = session->sync.checkpoint.pieces;
    if (!note || session->reading.source->is_marker)
        return true;
    char *place = NULL;
    unsigned events = (unsigned)g_ascii_strtoull(note, &place, 10);
    place += *place == ' ';
    g_autofree char *here = format_place(session);
    if (g_str_equal(place, here)) {
        session->reading.committed_events = events;
        return true;
    }
    if (session->syncer->flags.overwrite)
        return true;
    g_autofree char *task = shell_word(session->syncer->options.task->name);
    error_report(error, ERROR_OUTCOME_UNKNOWN,
                 "the target holds part of the transaction at %s, but the task now reads %s", place,
                 here);
    return error_set_hint(error,
                          "go back to that server. Or run `resume-task %s --overwrite`, and then "
                          "check and repair the tables of that transaction",
                          task);
}

bool pieces_have_event(const Session *session)
{
    return session->reading.ordinal <= session->reading.committed_events;
}

static bool must_commit(Session *session)
{
    OpenTransaction *reading = &session->reading;
    const DbServer *server = db_server(session->sync.db);
    if (reading->open_bytes == 0)
        reading->open_since_ms = clock_now_ms();
    reading->open_bytes += batch_bytes(session->pipeline->filling);
    return !server_can(server, TAKES_ANY_SIZE) &&
           (reading->open_bytes >= server_transaction_limit(server) ||
            clock_now_ms() - reading->open_since_ms >= LONGEST_OPEN_MS);
}

static void add_note(Session *session, const char *note)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(session->syncer->meta, KEPT(KEPT_PIECES), note, writes);
    session_add_writes(session, writes);
}

static bool send_last(Session *session, const BinlogPoint *end, GError **error)
{
    Checkpoint *checkpoint = &session->sync.checkpoint;
    bool ends_note = checkpoint->pieces && !session->reading.source->is_marker;
    if (ends_note)
        add_note(session, NULL);
    if (!pipeline_stream(session->pipeline, &session->reading.id, end, PIECE_LAST, error))
        return false;
    if (ends_note)
        g_clear_pointer(&checkpoint->pieces, g_free);
    return true;
}

bool pieces_send(Session *session, const BinlogPoint *end, bool last, GError **error)
{
    OpenTransaction *reading = &session->reading;
    if (last)
        return send_last(session, end, error);
    if (!must_commit(session))
        return pipeline_stream(session->pipeline, &reading->id, end, PIECE_OPEN, error);
    Checkpoint *checkpoint = &session->sync.checkpoint;
    g_autofree char *place = format_place(session);
    g_autofree char *position = binlog_pos_format(&reading->source->start);
    sync_status_warn(session->syncer->status,
                     "the transaction at %s is too large for the target, and is committed in "
                     "pieces; until the last, readers see part of it",
                     position);
    g_free(checkpoint->pieces);
    checkpoint->pieces = g_strdup_printf("%u %s", reading->ordinal, place);
    add_note(session, checkpoint->pieces);
    if (!pipeline_stream(session->pipeline, &reading->id, end, PIECE_COMMITTED, error))
        return false;
    reading->open_bytes = 0;
    fault_point("piece-committed");
    return true;
}
