#include "syncer/catchup/catchup.h"

#include "stream/events/point.h"

enum {
    SHORT_ROUND_MS = 500,
    BEARABLE_ROUND_MS = 10000, /* if rounds have stopped getting shorter */
};

/* Positions of two servers cannot be compared. */
static bool goes_by_gtids(const BinlogPoint *start, const BinlogPoint *goal)
{
    return start && !g_str_equal(start->server_uuid, goal->server_uuid) && goal->gtids;
}

bool catchup_run_round(Syncer *syncer, SyncerRun run, const BinlogPoint *start,
                       const BinlogPoint *goal, GError **error)
{
    BinlogPoint by_gtids = {.gtids = goal->gtids};
    run.until = goes_by_gtids(start, goal) ? &by_gtids : goal;
    return syncer_run(syncer, &run, error);
}

bool catchup_stands_at(const BinlogPoint *start, const BinlogPoint *reached,
                       const BinlogPoint *goal)
{
    if (!goes_by_gtids(start, goal))
        return point_reached(reached, goal);
    return reached->gtids && gtid_set_covers(reached->gtids, goal->gtids) &&
           gtid_set_covers(goal->gtids, reached->gtids);
}

bool catchup_can_end(int64_t took_ms, int64_t previous_ms)
{
    bool gains = previous_ms == 0 || took_ms < previous_ms;
    return took_ms < SHORT_ROUND_MS || (!gains && took_ms < BEARABLE_ROUND_MS);
}
