/* Work on a merged table that runs beside the main stream, on a thread and with progress rows of
 * its own: a shard DDL, or one catch-up round. It changes no group; the main stream does that once
 * the job is over. One thread owns a job. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "meta/progress/removal.h"
#include "shard/model/group.h"
#include "syncer/state/catchup_ranges.h"
#include "syncer/state/sync_status.h"

/* All that it points to outlives the job. */
typedef struct {
    const SyncerOptions *options; /* the main syncer's, as are the next three */
    const SyncerRun *run;
    SyncStatus *status;
    ParentSession parent;
    atomic_bool *news; /* set, and the relay reader woken, when a job is over */
    bool overwrite;
} SideContext;

typedef struct {
    SideContext context;
    TableName target;
    char *id; /* of the change or the catch-up */
    Meta *meta;
    Cancel *stop;
    Cancel *abort;
    pthread_t thread;
    bool joinable;
    atomic_bool over;

    Arena *arena;            /* of a DDL, as are the next two */
    Pb__ShardChange *change; /* a copy */
    char *position;
    CatchupRanges *catchup; /* of a catch-up round, as is the next */
    BinlogPoint until;

    /* Once it is over. */
    GError *failure;
    bool operator_failed;
    bool skipped_key_change;
    SyncerStatus outcome; /* of a catch-up round */
    OwnershipState claim; /* likewise: what it has committed */
    int64_t took_ms;
} SideJob;

/* position is that of the event which failures are to name. */
SideJob *side_job_run_change(const SideContext *context, const TableName *target,
                             const Pb__ShardChange *change, const char *position, GError **error);
/* until is where the main stream stands. */
SideJob *side_job_run_catchup_round(const SideContext *context, const Group *group,
                                    const char *catchup_id, const BinlogPoint *until,
                                    GError **error);
/* It ends early if the main syncer is aborted; a catch-up round also if that is stopped. */
void side_job_wait(SideJob *job);
/* Ends it at once. */
void side_job_free(SideJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SideJob, side_job_free)

/* Whether a catch-up round has applied all of its deferred ranges that the main stream, at point,
 * has read. */
bool side_job_has_caught_up(SideJob *job, const BinlogPoint *point);
