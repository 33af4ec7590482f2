#include "relay/read/start.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "relay/fetch/repair.h"
#include "relay/fetch/request.h"
#include "relay/source/source.h"
#include "relay/store/catalog.h"

/* A walk through a file from its beginning. */
typedef struct {
    const RelayClient *client;
    const RelayFile *file;
    RelayCursor *cursor;
    uint64_t size;
    Tail tail;
    Event event; /* the last one read */
} FileWalk;

/* Sets *more if an event can be read, waiting for one as long as the walk is short of goal. */
static bool has_more(FileWalk *walk, uint64_t goal, bool *more, GError **error)
{
    uint64_t offset = walk->tail.offset;
    if (offset == walk->size && offset < goal &&
        !catalog_await_growth(walk->client, walk->file, &walk->size, error))
        return false;
    *more = offset < walk->size;
    return cancel_check(walk->client->cancel, error);
}

/* The rows of these transactions are not used, so damage in them does not matter. */
static bool step(FileWalk *walk, GError **error)
{
    Event *event = &walk->event;
    return cursor_read(walk->cursor, walk->size, event, error) &&
           (!(event_is_gtid(event) || event_lists_earlier_gtids(event) ||
              event->type == EVENT_QUERY || event->type == EVENT_XID) ||
            event_verify_checksum(event, error)) &&
           tail_advance(&walk->tail, event, error);
}

static bool report_no_boundary(const FileWalk *walk, uint64_t offset, const char *problem,
                               GError **error)
{
    error_report(error, ERROR_RELAY_POSITION, "%s:%" PRIu64 " is %s", walk->file->name, offset,
                 problem);
    return false;
}

static bool step_towards(FileWalk *walk, uint64_t offset, GError **error)
{
    bool more = false;
    if (!has_more(walk, UINT64_MAX, &more, error))
        return false;
    if (more)
        return step(walk, error);
    g_autofree char *problem =
        g_strdup_printf("past the end of that file, which has %" PRIu64 " bytes", walk->size);
    report_no_boundary(walk, offset, problem, error);
    return error_set_hint(error, "take the position from SHOW BINLOG EVENTS on the source");
}

static bool refuse_inside(FileWalk *walk, uint64_t offset, uint64_t before, GError **error)
{
    const char *inside = walk->tail.offset == offset ? "a transaction" : "an event";
    while (!boundary_reached(&walk->tail.boundary))
        if (!step_towards(walk, offset, error))
            return false;
    g_autofree char *problem = g_strdup_printf(
        "inside %s; the nearest transaction boundaries are %" PRIu64 " and %" PRIu64, inside,
        before, walk->tail.offset);
    report_no_boundary(walk, offset, problem, error);
    return error_set_hint(error,
                          "start at %" PRIu64 " to apply what lies between them, or at %" PRIu64
                          " to leave it out",
                          before, walk->tail.offset);
}

static bool walk_to_position(FileWalk *walk, uint64_t *offset, GError **error)
{
    uint64_t before = BINLOG_FIRST_OFFSET;
    while (walk->tail.offset < *offset) {
        if (boundary_reached(&walk->tail.boundary))
            before = walk->tail.offset;
        if (!step_towards(walk, *offset, error))
            return false;
    }
    bool between_events = walk->tail.offset == *offset;
    /* SHOW BINLOG EVENTS lists BEGIN or a DDL there, and nothing of the transaction is behind. */
    if (between_events && event_is_gtid(&walk->event))
        *offset = before;
    else if (!between_events || !boundary_reached(&walk->tail.boundary))
        return refuse_inside(walk, *offset, before, error);

    /* The GTIDs of a file's very start are told by the events after it. */
    while (!walk->tail.mark.gtids)
        if (!step_towards(walk, *offset, error))
            return false;
    return true;
}

static bool walk_past_gtids(FileWalk *walk, const GtidSet *gtids, uint64_t source_size,
                            uint64_t *offset, GError **error)
{
    for (bool more = true; more;) {
        if (!has_more(walk, MAX(source_size, BINLOG_FIRST_OFFSET + 1), &more, error) ||
            (more && !step(walk, error)))
            return false;
        if (!more || !event_is_gtid(&walk->event))
            continue;
        if (walk->tail.gtid.kind == GTID_NONE)
            return report_no_boundary(walk, walk->tail.mark.end,
                                      "a transaction without a GTID, so a GTID set cannot tell "
                                      "whether it is applied",
                                      error);
        more = gtid_set_contains(gtids, &walk->tail.gtid);
    }
    *offset = walk->tail.mark.end;
    return true;
}

/* A server that lacks GTIDs of its own has been reset, and will issue them again for other changes.
 * That is the only trace of a reset when the relay of that time is gone. */
static bool check_issued(const FileWalk *walk, const GtidSet *gtids, GError **error)
{
    const char *server_uuid = walk->file->dir->server_uuid;
    g_autoptr(GtidSet) own = source_own_gtids(gtids, server_uuid, error);
    if (!own)
        return false;
    if (gtid_set_covers(walk->tail.mark.gtids, own))
        return true;
    g_auto(BinlogPoint) end = {0};
    if (!relay_source_end(walk->client->relay->source, walk->client->cancel, &end, error))
        return false;
    if (!g_str_equal(end.server_uuid, server_uuid) || gtid_set_covers(end.gtids, own))
        return true;
    g_autofree char *text = gtid_set_format(own);
    error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                 "the start lies after GTIDs %s, which the source has not issued: its binlog was "
                 "reset, or the set is wrong",
                 text);
    return error_set_hint(error, RELAY_HINT_START_OVER);
}

static bool find_boundary(FileWalk *walk, const BinlogPoint *wanted, const StartFile *found,
                          ReaderStart *start, GError **error)
{
    uint64_t offset = MAX(wanted->pos.offset, BINLOG_FIRST_OFFSET);
    if (!(found->by_position
              ? walk_to_position(walk, &offset, error)
              : walk_past_gtids(walk, wanted->gtids, found->source_size, &offset, error)))
        return false;
    const GtidSet *behind = walk->tail.mark.gtids;
    if (!behind)
        return error_set(error, ERROR_DB_CONNECTION, "the source has just changed");
    start->gtids_ahead = wanted->gtids && !gtid_set_covers(behind, wanted->gtids);
    if (start->gtids_ahead &&
        (!source_check_gtid_form(walk->event.format.mariadb, wanted->gtids, error) ||
         !check_issued(walk, wanted->gtids, error)))
        return false;

    cursor_seek(start->cursor, offset);
    start->point.pos = relay_file_pos(start->file, offset);
    g_strlcpy(start->point.server_uuid, start->file->dir->server_uuid, SERVER_UUID_SIZE);
    start->point.gtids = gtid_set_copy(behind);
    if (start->gtids_ahead)
        gtid_set_merge(start->point.gtids, wanted->gtids);
    return true;
}

static bool try_to_find(const RelayClient *client, const BinlogPoint *wanted, ReaderStart *start,
                        GError **error)
{
    StartFile found;
    bool located = request_start_file(client, wanted, &found, error);
    start->file = found.file;
    start->edition = 0;
    if (!found.file)
        return false;
    start->edition = catalog_edition(client->relay, found.file);
    if (!located)
        return false;
    start->cursor = cursor_open(found.file->path, error);
    if (!start->cursor)
        return false;
    cursor_set_cancel(start->cursor, client->cancel);

    FileWalk walk = {
        .client = client,
        .file = found.file,
        .cursor = start->cursor,
        .size = catalog_size(client->relay, found.file),
    };
    RelayMark beginning = relay_mark_of_new_file(NULL);
    tail_start(&walk.tail, &beginning);
    bool ok = find_boundary(&walk, wanted, &found, start, error);
    tail_clear(&walk.tail);
    return ok;
}

bool reader_start_find(const RelayClient *client, const BinlogPoint *wanted, ReaderStart *start,
                       GError **error)
{
    for (const RelayFile *repaired = NULL;;) {
        g_autoptr(GError) failure = NULL;
        if (try_to_find(client, wanted, start, &failure))
            return true;
        /* The writer has made sense of the same events, so the walk should have too. */
        bool damaged = repair_applies_to(failure) || error_is(failure, ERROR_BINLOG_CORRUPT);
        if (!damaged || !start->file || start->file == repaired)
            return error_move(error, &failure);
        repaired = start->file;
        if (!repair_for_reader(client, repaired, start->edition, failure, error))
            return false;
        reader_start_clear(start);
    }
}

void reader_start_clear(ReaderStart *start)
{
    g_clear_pointer(&start->cursor, cursor_close);
    binlog_point_clear(&start->point);
}
