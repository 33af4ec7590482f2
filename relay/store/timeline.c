#include "relay/store/timeline.h"

enum {
    RESOLUTION_MS = 500
};

/* Drops every other milestone of the older half. The bounds that remain are looser, but still true.
 */
static void thin_out(Timeline *timeline)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < timeline->count; i++)
        if (i % 2 == 0 || i >= TIMELINE_MILESTONES / 2)
            timeline->milestones[kept++] = timeline->milestones[i];
    timeline->count = kept;
}

void timeline_note(Timeline *timeline, const BinlogPos *end, bool quiet, int64_t now_ms)
{
    timeline->heard_ms = now_ms;
    Milestone *last = timeline->count ? &timeline->milestones[timeline->count - 1] : NULL;
    int order = last ? binlog_pos_compare(end, &last->end) : 1;
    if (order <= 0) {
        if (quiet && order == 0)
            last->quiet_ms = now_ms;
        return;
    }
    if (last && !quiet && !last->quiet_ms && now_ms - last->reached_ms < RESOLUTION_MS)
        return;
    if (timeline->count == TIMELINE_MILESTONES)
        thin_out(timeline);
    timeline->milestones[timeline->count++] = (Milestone){*end, now_ms, quiet ? now_ms : 0};
}

int64_t timeline_bound(const Timeline *timeline, const BinlogPos *pos, int64_t estimate_ms)
{
    for (unsigned i = 0; i < timeline->count; i++) {
        const Milestone *milestone = &timeline->milestones[i];
        if (binlog_pos_compare(&milestone->end, pos) > 0)
            return MIN(estimate_ms, milestone->reached_ms);
        if (milestone->quiet_ms)
            estimate_ms = MAX(estimate_ms, milestone->quiet_ms);
    }
    return timeline->count ? MIN(estimate_ms, timeline->heard_ms) : estimate_ms;
}
