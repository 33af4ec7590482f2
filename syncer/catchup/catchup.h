/* Brings tables that are behind up to a position, with a syncer of their own.
 *
 * Parked shards, the tables that update-task adds, and the chunks of a copy all catch up this way.
 * The first two chase the main syncer in catch-up rounds. Each round applies what the main syncer
 * has read since the round before. Say the rounds take 60 s, 4 s and 0.3 s. That is short enough,
 * so the main syncer stands still for one last round, and takes the tables over in one commit. The
 * thread that runs the syncer makes these calls. */
#pragma once
#include "syncer/session/syncer.h"

/* Runs the syncer up to goal. start is where it began, or NULL if it reads the same relay as
 * goal's. */
bool catchup_run_round(Syncer *syncer, SyncerRun run, const BinlogPoint *start,
                       const BinlogPoint *goal, GError **error);
/* Whether a syncer that began at start, and has applied all before reached, is just at goal. */
bool catchup_stands_at(const BinlogPoint *start, const BinlogPoint *reached,
                       const BinlogPoint *goal);
/* Whether the next round may be the last, for which all tables wait. previous_ms is 0 after the
 * first round. */
bool catchup_can_end(int64_t took_ms, int64_t previous_ms);
