#include "checker/changes/binlog_tail.h"

#include "lib/base/error.h"
#include "lib/binlog/inflate.h"
#include "relay/fetch/feed.h"

enum {
    TRIES = 3,
    RETRY_MS = 10,
};

static DumpFeed *open_at(const DbConfig *server, const BinlogPos *from, const char *server_uuid,
                         Cancel *cancel, GError **error)
{
    if (from->offset > UINT32_MAX) {
        error_report(error, ERROR_RELAY_POSITION, "%s cannot be read from past 4 GiB", from->file);
        return NULL;
    }
    return feed_open(&(SourceConfig){.from = *server}, server_uuid, 0, from->file, from->offset,
                     cancel, error);
}

static bool visit_plain(Inflater *inflater, const Event *event, TailVisit *visit, void *data,
                        GError **error)
{
    if (!event_is_compressed(event))
        return visit(data, event, error);
    if (!inflater_start(inflater, event, error))
        return false;
    for (bool found = true; found;) {
        Event inner;
        if (!inflater_next(inflater, &inner, &found, error) ||
            (found && !visit(data, &inner, error)))
            return false;
    }
    return true;
}

static bool read_dump(const DbConfig *server, BinlogPos *from, const BinlogPoint *to,
                      TailVisit *visit, void *data, Cancel *cancel, GError **error)
{
    g_autoptr(DumpFeed) feed = open_at(server, from, to->server_uuid, cancel, error);
    if (!feed)
        return false;
    g_autoptr(Inflater) inflater = inflater_new();
    for (BinlogPos at = *from; binlog_pos_compare(&at, &to->pos) < 0;) {
        Event event;
        FeedStep step = feed_await(feed, &event, error);
        if (step == FEED_EVENT && event_is_gtid(&event))
            *from = at;
        if (step == FEED_FAILED ||
            (step == FEED_EVENT && !visit_plain(inflater, &event, visit, data, error)))
            return false;
        g_strlcpy(at.file, feed_file(feed), sizeof at.file);
        at.offset = feed_offset(feed);
    }
    *from = to->pos;
    return true;
}

/* A server shows its binlog's end before it has synced it, and a dump ends at what is synced. */
bool binlog_tail_read(const DbConfig *server, BinlogPos *from, const BinlogPoint *to,
                      TailVisit *visit, void *data, Cancel *cancel, GError **error)
{
    for (unsigned tries = 1; binlog_pos_compare(from, &to->pos) < 0; tries++) {
        g_autoptr(GError) cause = NULL;
        if (read_dump(server, from, to, visit, data, cancel, &cause))
            break;
        if (tries == TRIES || !error_is(cause, ERROR_DB_CONNECTION))
            return error_move(error, &cause);
        if (!cancel_sleep(cancel, RETRY_MS, error))
            return false;
    }
    return true;
}

bool binlog_tail_try(const DbConfig *server, const BinlogPoint *end, Cancel *cancel, GError **error)
{
    BinlogPos start = end->pos;
    start.offset = BINLOG_FIRST_OFFSET;
    g_autoptr(DumpFeed) feed = open_at(server, &start, end->server_uuid, cancel, error);
    Event event;
    return feed && feed_await(feed, &event, error) != FEED_FAILED;
}
