#include "relay/fetch/follow.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "relay/fetch/audit.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"
#include "relay/store/writer.h"

/* Syncing only shortens recovery: what a power loss takes is fetched again. */
enum {
    SYNC_BYTES = 64 << 20,
    SYNC_INTERVAL_MS = 30000,
};

enum {
    HEARTBEATS_PER_AUDIT = 5
};

typedef struct {
    Relay *relay;
    const BinlogInfo *binlog;
    DumpFeed *feed;
    const RelayFile *file;
    RelayWriter *writer;
    uint64_t published;
    uint64_t synced;
    int64_t synced_at_ms;
    unsigned heartbeats;
    FeedStep last_step;
    bool thrived;
} DumpFollower;

static bool open_last_file(DumpFollower *follower, GError **error)
{
    g_auto(RelayMark) mark = {0};
    follower->file = catalog_last(follower->relay, &mark);
    follower->published = mark.end;
    follower->synced = mark.end;
    follower->synced_at_ms = clock_now_ms();
    writer_close(follower->writer);
    follower->writer = writer_open(follower->file->dir->path, follower->file->name, &mark, error);
    return follower->writer != NULL;
}

static bool record_durable(DumpFollower *follower, GError **error)
{
    const RelaySubDir *dir = follower->file->dir;
    const RelayMark *mark = writer_mark(follower->writer);
    fault_point("relay-synced");
    follower->synced = mark->end;
    follower->synced_at_ms = clock_now_ms();
    return relay_meta_write(dir->path, dir->link, follower->file->name, mark, error);
}

static bool sync_file(DumpFollower *follower, GError **error)
{
    return follower->synced == follower->published ||
           (writer_sync(follower->writer, error) && record_durable(follower, error));
}

static bool publish(DumpFollower *follower, GError **error)
{
    const RelayMark *mark = writer_mark(follower->writer);
    if (mark->end == follower->published)
        return true;
    if (!writer_flush(follower->writer, error))
        return false;
    catalog_publish(follower->relay, mark);
    follower->published = mark->end;
    follower->thrived = true;
    bool due = follower->published - follower->synced >= SYNC_BYTES ||
               clock_now_ms() - follower->synced_at_ms >= SYNC_INTERVAL_MS;
    return !due || sync_file(follower, error);
}

static bool append(DumpFollower *follower, const Event *event, GError **error)
{
    if (!writer_has_room(follower->writer, event) && !publish(follower, error))
        return false;
    if (writer_append(follower->writer, event, error))
        return true;
    g_prefix_error(error, "store the event of %s that ends at %u: ", follower->file->name,
                   event->log_pos);
    return false;
}

/* A file ends without a rotation when the source stops or crashes, which also ends the dump, and it
 * rolls back a transaction that the file holds only part of. Within one dump, it means a reset. */
static bool switch_file(DumpFollower *follower, GError **error)
{
    const char *name = feed_file(follower->feed);
    if (binlog_name_compare(name, follower->file->name) <= 0 ||
        (!feed_has_rotated(follower->feed) && !source_has_file(follower->binlog, name)))
        return error_set(error, ERROR_DB_CONNECTION, "the source jumps from %s to %s",
                         follower->file->name, name);
    return publish(follower, error) && writer_finish(follower->writer, error) &&
           catalog_add_file(follower->relay, name, error) && open_last_file(follower, error);
}

/* After a failover the old server may stay up, with nothing more to send. */
static bool another_server_answers(const DumpFollower *follower)
{
    const Relay *relay = follower->relay;
    g_auto(BinlogPoint) end = {0};
    return relay_source_end(relay->source, relay->attempt, &end, NULL) &&
           !g_str_equal(end.server_uuid, follower->file->dir->server_uuid);
}

static bool use_idle_time(DumpFollower *follower, GError **error)
{
    Relay *relay = follower->relay;
    follower->thrived = true;
    if (!publish(follower, error) || !sync_file(follower, error))
        return false;
    if (++follower->heartbeats % HEARTBEATS_PER_AUDIT != 0)
        return true;
    if (another_server_answers(follower))
        return error_set(error, ERROR_DB_CONNECTION, "another server is at the source's address");
    /* A reset starts again at the first file, so only a dump of that one can outlive it. */
    return !binlog_name_is_first(follower->file->name) ||
           !audit_raises_doubt(relay, relay->attempt) ||
           error_set(error, ERROR_DB_CONNECTION, "the source's binlog has changed under the dump");
}

static bool take_step(DumpFollower *follower, GError **error)
{
    Event event;
    FeedStep before = follower->last_step;
    follower->last_step = feed_next(follower->feed, &event, error);
    switch (follower->last_step) {
    case FEED_EVENT:
        return append(follower, &event, error);
    case FEED_NEXT_FILE:
        return switch_file(follower, error);
    case FEED_DRAINED:
        /* A heartbeat with events behind it may have waited in the socket for any time. */
        if (before == FEED_HEARTBEAT)
            catalog_note_quiet(follower->relay);
        return publish(follower, error);
    case FEED_HEARTBEAT:
        return use_idle_time(follower, error);
    case FEED_FAILED:
        break;
    }
    return false;
}

static void note_identity(const DumpFollower *follower)
{
    Relay *relay = follower->relay;
    LOCK_SCOPE(&relay->mutex);
    g_free(relay->identity);
    relay->identity = g_strdup(feed_identity(follower->feed));
}

static bool resume(DumpFollower *follower, uint32_t server_id, GError **error)
{
    Relay *relay = follower->relay;
    const RelayFile *file = follower->file;
    const RelayMark *mark = writer_mark(follower->writer);
    follower->feed = feed_open(relay->source, file->dir->server_uuid, server_id, file->name,
                               mark->anchor, relay->attempt, error);
    if (!follower->feed || !audit_tail(follower->feed, file, mark, error))
        return false;
    log_info("relay of %s: fetching %s from offset %" G_GUINT64_FORMAT, relay->source->source_id,
             file->path, mark->end);
    note_identity(follower);
    relay_enter_phase(relay, PHASE_STREAMING, NULL);
    return true;
}

/* Keeps the whole transactions that have arrived and frees the space of a part of one. After a
 * failed write, that is only what was published before. */
static bool settle(DumpFollower *follower, const GError *cause, GError **error)
{
    bool writable = !error_is(cause, ERROR_DISK_FULL) && !error_is(cause, ERROR_IO);
    if (!(writable ? publish(follower, error) : open_last_file(follower, error)))
        return false;
    return !writable || (writer_finish(follower->writer, error) && record_durable(follower, error));
}

void follow_source(Relay *relay, const BinlogInfo *binlog, uint32_t server_id, bool *thrived,
                   GError **error)
{
    DumpFollower follower = {.relay = relay, .binlog = binlog};
    g_autoptr(GError) cause = NULL;
    if (open_last_file(&follower, &cause) && resume(&follower, server_id, &cause)) {
        while (take_step(&follower, &cause))
            continue;
        g_autoptr(GError) unsettled = NULL;
        if (!settle(&follower, cause, &unsettled))
            log_warn("relay of %s: %s", relay->source->source_id, unsettled->message);
    }
    feed_close(follower.feed);
    writer_close(follower.writer);
    *thrived = follower.thrived;
    error_move(error, &cause);
}
