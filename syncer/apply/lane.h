/* One connection to the target, and a thread that applies one job at a time on it.
 *
 * A job is the lane's share of a batch: whole source transactions, committed together with a
 * progress row that names them. The lanes of a batch run in parallel (see syncer/plan/plan.h).
 *
 * One other thread starts jobs and waits for them. The connection closes after a few seconds with
 * no work, unless a transaction is open. Dropping a lane rolls back what is open. */
#pragma once
#include "meta/progress/progress.h"
#include "syncer/plan/plan.h"

/* All borrowed until the job has been waited for. */
typedef struct {
    const Batch *batch;
    const LanePlan *plan;
    Fence *fence; /* of the progress row that records it */
    uint64_t stamp;
    bool alone;   /* no other lane has part of the batch */
    bool commit;  /* false for a piece of a streamed transaction that leaves it open */
    bool partial; /* it commits part of a source transaction, so progress stays at its start */
    bool awaits_connection; /* it keeps trying for a while if the target has too many */
} LaneJob;

/* Which change a job failed at, if that is known. */
typedef struct {
    const Change *change;
    char *sql;
    bool found_no_room; /* nothing was sent: the target has too many connections */
} LaneFault;

typedef struct Lane Lane;
/* Connects at its first job. Its number, from 1, is the slot of its connection lock. The arguments
 * outlive it. */
Lane *lane_new(const DbConfig *target, unsigned number, Cancel *cancel);
/* Waits for a running job. */
void lane_free(Lane *lane);

void lane_start(Lane *lane, const LaneJob *job);
/* A job that failed has been rolled back; after ERROR_DB_BUSY it may be started again. */
bool lane_wait(Lane *lane, GError **error);
/* Call it between jobs. */
bool lane_is_connected(Lane *lane);
/* Good until the next job. */
const LaneFault *lane_fault(const Lane *lane);
