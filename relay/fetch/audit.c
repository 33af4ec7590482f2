#include "relay/fetch/audit.h"

#include "lib/base/error.h"
#include "relay/store/catalog.h"
#include "relay/store/cursor.h"

bool audit_report(const RelayFile *file, const char *difference, GError **error)
{
    error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                 "the source's binlog was reset, or lost its tail in a crash: its %s %s",
                 file->name, difference);
    return error_set_hint(error, "the target may hold changes that the source has lost: "
                                 "compare them, then " RELAY_HINT_START_OVER);
}

/* The next event of a range that the relay holds already. */
static bool refetch(DumpFeed *feed, const RelayFile *file, Event *event, GError **error)
{
    FeedStep step = FEED_DRAINED;
    g_autoptr(GError) failure = NULL;
    while (step == FEED_DRAINED)
        step = feed_next(feed, event, &failure);
    if (step == FEED_EVENT)
        return true;
    if (step != FEED_FAILED)
        return audit_report(file, "is shorter than the relay's copy", error);
    if (!feed_is_refusal(failure) && !error_is(failure, ERROR_BINLOG_CORRUPT))
        return error_move(error, &failure);
    g_autofree char *difference =
        g_strdup_printf("has no event where the relay's copy has one (%s)", failure->message);
    return audit_report(file, difference, error);
}

/* Returns a cursor that stands after the description. */
static RelayCursor *compare_description(DumpFeed *feed, const RelayFile *file, uint64_t size,
                                        GError **error)
{
    g_autoptr(RelayCursor) cursor = cursor_open(file->path, error);
    Event held;
    Event sent;
    if (!cursor || !cursor_read_verified(cursor, size, &held, error) ||
        !refetch(feed, file, &sent, error))
        return NULL;
    if (g_str_equal(feed_file(feed), file->name) && feed_same_description(&held, &sent))
        return g_steal_pointer(&cursor);
    audit_report(file, "is another file of that name", error);
    return NULL;
}

bool audit_description(DumpFeed *feed, const RelayFile *file, uint64_t size, GError **error)
{
    g_autoptr(RelayCursor) cursor = compare_description(feed, file, size, error);
    return cursor != NULL;
}

bool audit_tail(DumpFeed *feed, const RelayFile *file, const RelayMark *mark, GError **error)
{
    if (mark->end == BINLOG_FIRST_OFFSET)
        return true;
    g_autoptr(RelayCursor) cursor = compare_description(feed, file, mark->end, error);
    if (!cursor)
        return false;
    cursor_seek(cursor, MAX(mark->anchor, cursor_offset(cursor)));
    while (cursor_offset(cursor) < mark->end) {
        Event held;
        Event sent;
        if (!cursor_read_verified(cursor, mark->end, &held, error) ||
            !refetch(feed, file, &sent, error))
            return false;
        if (!slice_equal(held.raw, sent.raw))
            return audit_report(file, "holds other events than the relay's copy", error);
    }
    return true;
}

bool audit_raises_doubt(Relay *relay, Cancel *cancel)
{
    g_auto(RelayMark) mark = {0};
    const RelayFile *file = catalog_last(relay, &mark);
    if (!file)
        return false;
    g_autoptr(DumpFeed) feed =
        feed_open(relay->source, file->dir->server_uuid, 0, file->name, mark.anchor, cancel, NULL);
    return feed && !audit_tail(feed, file, &mark, NULL) && !cancel_fired(cancel);
}
