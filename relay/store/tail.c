#include "relay/store/tail.h"

#include "lib/base/error.h"

enum {
    ANCHOR_REACH = 1 << 20
};

void relay_mark_clear(RelayMark *mark)
{
    g_clear_pointer(&mark->gtids, gtid_set_free);
}

void relay_mark_copy(RelayMark *to, const RelayMark *from)
{
    GtidSet *gtids = from->gtids ? gtid_set_copy(from->gtids) : NULL;
    relay_mark_clear(to);
    *to = (RelayMark){from->end, from->anchor, gtids};
}

RelayMark relay_mark_of_new_file(GtidSet *gtids)
{
    return (RelayMark){BINLOG_FIRST_OFFSET, BINLOG_FIRST_OFFSET, gtids};
}

void tail_start(Tail *tail, const RelayMark *mark)
{
    relay_mark_copy(&tail->mark, mark);
    *tail = (Tail){.mark = tail->mark, .offset = mark->end, .anchor = mark->anchor};
}

void tail_clear(Tail *tail)
{
    relay_mark_clear(&tail->mark);
}

bool event_lists_earlier_gtids(const Event *event)
{
    return event->type == EVENT_PREVIOUS_GTIDS || event->type == EVENT_MARIADB_GTID_LIST;
}

bool event_merge_earlier_gtids(const Event *event, GtidSet **gtids, GError **error)
{
    g_autoptr(GtidSet) earlier = event_decode_gtid_set(event, error);
    if (!earlier)
        return false;
    if (*gtids)
        gtid_set_merge(*gtids, earlier);
    else
        *gtids = g_steal_pointer(&earlier);
    return true;
}

bool event_check_offset(const Event *event, uint64_t offset, GError **error)
{
    /* Newer MariaDB leaves the field zero inside a transaction. */
    if (event->log_pos == (uint32_t)(offset + event->raw.size) ||
        (event->log_pos == 0 && event->format.mariadb))
        return true;
    return error_set(error, ERROR_BINLOG_CORRUPT, "an event of %zu bytes claims to end at %u",
                     event->raw.size, event->log_pos);
}

static void end_transaction(Tail *tail)
{
    if (!tail->mark.gtids)
        tail->mark.gtids = gtid_set_new();
    gtid_set_add(tail->mark.gtids, &tail->gtid);
    tail->gtid.kind = GTID_NONE;
    tail->mark.end = tail->offset;
    tail->mark.anchor = tail->anchor;
}

bool tail_advance(Tail *tail, const Event *event, GError **error)
{
    bool opens = event_is_gtid(event);
    if (!boundary_advance(&tail->boundary, event, error) ||
        (opens && !event_decode_gtid(event, &tail->gtid, error)) ||
        (event_lists_earlier_gtids(event) &&
         !event_merge_earlier_gtids(event, &tail->mark.gtids, error)))
        return false;

    if ((opens || tail->offset - tail->anchor > ANCHOR_REACH) && tail->offset <= UINT32_MAX)
        tail->anchor = tail->offset;
    tail->offset += event->raw.size;
    if (boundary_reached(&tail->boundary) && event->type != EVENT_FORMAT_DESCRIPTION &&
        event->type != EVENT_MARIADB_START_ENCRYPTION)
        end_transaction(tail);
    return true;
}
