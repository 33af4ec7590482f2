/* syncer/applier.h: applies one planned batch at a time over a set of lanes.
 * One thread uses it. After a failure it is only fit to be freed. */
#pragma once
#include "syncer/lane.h"

typedef struct Applier Applier;
/* The arguments outlive it. */
Applier *applier_new(const Fence *claim, const DbConfig *target, Cancel *cancel);
/* Waits for running lanes. */
void applier_free(Applier *applier);

/* Starts job, whose plan field is filled in for each lane. Takes plan. The last has been waited
 * for. */
void applier_start(Applier *applier, Plan *plan, const LaneJob *job);
/* A deadlock's victim is tried again once the other lanes are done. */
bool applier_wait(Applier *applier, GError **error);
/* After a failure; NULL before. */
const LaneFault *applier_fault(const Applier *applier);
