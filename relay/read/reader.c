#include "relay/read/reader.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "relay/fetch/repair.h"
#include "relay/read/start.h"
#include "relay/source/source.h"
#include "relay/store/catalog.h"
#include "relay/store/lookup.h"

struct RelayReader {
    RelayClient client;
    BinlogPoint start;
    const RelayFile *file;
    RelayCursor *cursor;
    unsigned edition; /* of the file, as the cursor has it */
    BinlogPos position;
    uint64_t size;    /* of the file, when last asked */
    uint64_t reached; /* events before this are verified and counted in gtids */
    GtidSet *gtids;   /* the start's and all read since */
    GtidSet *hidden;  /* transactions to pass over; NULL if none can come */
    uint64_t filler;  /* where the last filler in this file starts; 0 if none */
    bool woken;       /* under the relay's mutex */
};

static void enter_file(RelayReader *reader, const RelayFile *file, RelayCursor *cursor,
                       unsigned edition)
{
    cursor_close(reader->cursor);
    relay_client_read(&reader->client, file);
    reader->edition = edition;
    reader->file = file;
    reader->cursor = cursor;
    cursor_set_cancel(cursor, reader->client.cancel);
    reader->position = relay_file_pos(file, cursor_offset(cursor));
    reader->reached = reader->position.offset;
    reader->filler = 0;
    reader->size = catalog_size(reader->client.relay, file);
}

RelayReader *relay_reader_open(Relay *relay, const BinlogPoint *start, Cancel *cancel,
                               GError **error)
{
    g_autoptr(RelayReader) reader = g_new0(RelayReader, 1);
    relay_client_join(&reader->client, relay, cancel);
    relay_client_read(&reader->client, NULL);
    g_auto(ReaderStart) found = {0};
    if (!reader_start_find(&reader->client, start, &found, error))
        return NULL;
    enter_file(reader, found.file, g_steal_pointer(&found.cursor), found.edition);
    binlog_point_copy(&reader->start, &found.point);
    reader->gtids = gtid_set_copy(found.point.gtids);
    reader->hidden = found.gtids_ahead ? gtid_set_copy(start->gtids) : NULL;
    return g_steal_pointer(&reader);
}

void relay_reader_close(RelayReader *reader)
{
    if (!reader)
        return;
    relay_client_leave(&reader->client);
    cursor_close(reader->cursor);
    binlog_point_clear(&reader->start);
    g_clear_pointer(&reader->gtids, gtid_set_free);
    g_clear_pointer(&reader->hidden, gtid_set_free);
    g_free(reader);
}

const BinlogPoint *relay_reader_start(const RelayReader *reader)
{
    return &reader->start;
}

const BinlogPos *relay_reader_position(const RelayReader *reader)
{
    return &reader->position;
}

const char *relay_reader_server_uuid(const RelayReader *reader)
{
    return reader->file->dir->server_uuid;
}

bool relay_reader_file_created(const RelayReader *reader, uint32_t *created, GError **error)
{
    *created = 0;
    uint64_t size = catalog_size(reader->client.relay, reader->file);
    if (size == BINLOG_FIRST_OFFSET)
        return true;
    g_autoptr(RelayCursor) cursor = cursor_open(reader->file->path, error);
    Event description;
    if (!cursor || !cursor_read_verified(cursor, size, &description, error))
        return false;
    *created = description.timestamp;
    return true;
}

void relay_reader_seek(RelayReader *reader, uint64_t offset)
{
    cursor_seek(reader->cursor, offset);
    reader->position.offset = offset;
}

/* With the mutex held: the first later file that has events or lies beyond a break, or NULL. */
static const RelayFile *find_successor(const RelayReader *reader)
{
    const Relay *relay = reader->client.relay;
    const RelayFile *next = catalog_next_locked(relay, reader->file);
    while (next && next->size == BINLOG_FIRST_OFFSET &&
           (next->dir == reader->file->dir || next->dir->link == LINK_GTID))
        next = catalog_next_locked(relay, next);
    return next;
}

static void report_break(const RelayReader *reader, const RelaySubDir *next, GError **error)
{
    g_autofree char *where = binlog_pos_format(&reader->position);
    if (next->link == LINK_RESET)
        error_report(error, ERROR_RELAY_SOURCE_CHANGED, "the source's binlog was reset after %s",
                     where);
    else if (!g_str_equal(next->server_uuid, reader->file->dir->server_uuid))
        error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                     "the source changed to server %s after %s, and no GTIDs lead on from there",
                     next->server_uuid, where);
    else
        error_report(error, ERROR_RELAY_POSITION,
                     "the binlog after %s was purged before the relay could fetch it", where);
    error_set_hint(error, RELAY_HINT_START_OVER);
}

/* Another server's binlog holds the same transactions again, in files and an order of its own. */
static bool cross_into(RelayReader *reader, const RelaySubDir *dir, const RelayFile **file,
                       GError **error)
{
    *file = NULL;
    if (dir->link == LINK_GTID &&
        !lookup_gtids(reader->client.relay, dir, reader->gtids, file, error))
        return false;
    if (!*file) {
        report_break(reader, dir, error);
        return false;
    }
    g_clear_pointer(&reader->hidden, gtid_set_free);
    reader->hidden = gtid_set_copy(reader->gtids);
    return true;
}

/* At the end of what was known to be there: finds more in this file, or moves to the next. If it
 * fails, *next is NULL or the file that it could not read. */
static bool look_further(RelayReader *reader, const RelayFile **next, GError **error)
{
    *next = NULL;
    {
        LOCK_SCOPE(&reader->client.relay->mutex);
        reader->size = reader->file->size;
        if (reader->position.offset == reader->size)
            *next = find_successor(reader);
    }
    if (!*next)
        return true;
    if ((*next)->dir != reader->file->dir && !cross_into(reader, (*next)->dir, next, error))
        return false;
    unsigned edition = catalog_edition(reader->client.relay, *next);
    RelayCursor *cursor = cursor_open((*next)->path, error);
    if (cursor)
        enter_file(reader, *next, cursor, edition);
    return cursor != NULL;
}

static bool look_further_repairing(RelayReader *reader, GError **error)
{
    for (const RelayFile *repaired = NULL, *next = NULL;; repaired = next) {
        g_autoptr(GError) failure = NULL;
        if (look_further(reader, &next, &failure))
            return true;
        if (!repair_applies_to(failure) || !next || next == repaired)
            return error_move(error, &failure);
        if (!repair_for_reader(&reader->client, next, catalog_edition(reader->client.relay, next),
                               failure, error))
            return false;
    }
}

/* Reads to the end of the transaction that event opens. Its last event becomes the filler. */
static bool hide_transaction(RelayReader *reader, Event *event, GError **error)
{
    Boundary boundary = {0};
    while (boundary_advance(&boundary, event, error)) {
        if (boundary_reached(&boundary)) {
            reader->filler = cursor_offset(reader->cursor) - event->raw.size;
            return true;
        }
        if (!cursor_read_verified(reader->cursor, reader->size, event, error))
            return false;
    }
    return false;
}

static bool note_transaction(RelayReader *reader, Event *event, bool fresh, GError **error)
{
    Gtid gtid;
    if (!event_decode_gtid(event, &gtid, error))
        return false;
    if (reader->hidden && gtid_set_contains(reader->hidden, &gtid))
        return hide_transaction(reader, event, error);
    if (fresh)
        gtid_set_add(reader->gtids, &gtid);
    return true;
}

static bool note_earlier_gtids(RelayReader *reader, const Event *event, GError **error)
{
    g_autoptr(GtidSet) earlier = event_decode_gtid_set(event, error);
    if (!earlier)
        return false;
    gtid_set_merge(reader->gtids, earlier);
    if (reader->hidden && gtid_set_covers(earlier, reader->hidden))
        g_clear_pointer(&reader->hidden, gtid_set_free);
    return true;
}

static bool read_event(RelayReader *reader, Event *event, GError **error)
{
    bool fresh = reader->position.offset >= reader->reached;
    if (!(fresh ? cursor_read_verified : cursor_read)(reader->cursor, reader->size, event, error))
        return false;
    if (event_is_gtid(event))
        return (!fresh && !reader->hidden) || note_transaction(reader, event, fresh, error);
    return !fresh || !event_lists_earlier_gtids(event) || note_earlier_gtids(reader, event, error);
}

static bool reopen(RelayReader *reader, GError **error)
{
    unsigned edition = catalog_edition(reader->client.relay, reader->file);
    g_autoptr(RelayCursor) cursor = cursor_open(reader->file->path, error);
    Event description;
    if (!cursor || !cursor_read_verified(cursor, reader->size, &description, error))
        return false;
    cursor_set_cancel(cursor, reader->client.cancel);
    cursor_seek(cursor, reader->position.offset);
    cursor_close(reader->cursor);
    reader->cursor = g_steal_pointer(&cursor);
    reader->edition = edition;
    return true;
}

static bool read_event_repairing(RelayReader *reader, Event *event, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (read_event(reader, event, &failure))
        return true;
    if (!repair_applies_to(failure))
        return error_move(error, &failure);
    return repair_for_reader(&reader->client, reader->file, reader->edition, failure, error) &&
           reopen(reader, error) && read_event(reader, event, error);
}

bool relay_reader_next(RelayReader *reader, Event *event, bool *found, GError **error)
{
    *found = false;
    if (reader->position.offset == reader->size && !look_further_repairing(reader, error))
        return false;
    if (reader->position.offset == reader->size) {
        cursor_trim(reader->cursor);
        return true;
    }
    if (!read_event_repairing(reader, event, error)) {
        cursor_seek(reader->cursor, reader->position.offset);
        return false;
    }
    reader->position.offset = cursor_offset(reader->cursor);
    reader->reached = MAX(reader->reached, reader->position.offset);
    if (reader->position.offset - event->raw.size == reader->filler) {
        event->type = EVENT_IGNORABLE;
        event->flags |= EVENT_FLAG_IGNORABLE;
    }
    *found = true;
    return true;
}

bool relay_reader_wait(RelayReader *reader, int64_t timeout_ms, GError **error)
{
    Relay *relay = reader->client.relay;
    int64_t deadline = clock_now_ms() + MIN(timeout_ms, INT32_MAX);
    LOCK_SCOPE(&relay->mutex);
    do {
        if (!cancel_check(reader->client.cancel, error))
            return false;
        if (reader->position.offset < reader->file->size || find_successor(reader))
            return true;
        if (relay->phase == PHASE_STOPPED)
            return relay_check_fetching(relay, error);
    } while (!reader->woken && clock_wait_until(&relay->changed, &relay->mutex, deadline));
    reader->woken = false;
    return true;
}

void relay_reader_wake(RelayReader *reader)
{
    Relay *relay = reader->client.relay;
    LOCK_SCOPE(&relay->mutex);
    reader->woken = true;
    pthread_cond_broadcast(&relay->changed);
}
