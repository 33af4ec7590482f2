/* Applies one planned batch at a time over a set of lanes.
 *
 * Each part of a plan has a progress row of its own, and can run on any lane. So a part that finds
 * no connection, or loses a deadlock, runs on the first lane once the others are done.
 * One thread uses it. After a failure it is only fit to be freed. */
#pragma once
#include "syncer/apply/lane.h"

typedef struct Applier Applier;
/* The arguments outlive it. */
Applier *applier_new(const Fence *claim, const DbConfig *target, Cancel *cancel);
/* Waits for running lanes. */
void applier_free(Applier *applier);

/* Lowers *lanes to as many as the target, which it asks on db, has room for: at least one. */
bool applier_limit_lanes(Applier *applier, Db *db, unsigned *lanes, GError **error);
/* Starts job, whose plan and fence are filled in for each lane. Takes plan. The last plan has been
 * waited for. */
void applier_start(Applier *applier, Plan *plan, const LaneJob *job);
bool applier_wait(Applier *applier, GError **error);
/* Gives up the lanes that have closed for want of work. The last plan has been waited for. */
void applier_rest(Applier *applier);
/* After a failure; NULL before. */
const LaneFault *applier_fault(const Applier *applier);
