/* One round of a task's resyncs. It claims their records, waits for replication, and then builds
 * one table or takes one pass over all that can be repaired.
 *
 * The claim comes first, so that any DDL which the round may have seen on a source voids it. For
 * the same reason the round waits for replication again before it records a result. One thread
 * runs a round. */
#pragma once
#include "checker/plan/plan.h"
#include "master/task/stored_task.h"
#include "master/task/throttles.h"
#include "master/task/worker_feed.h"
#include "meta/check/resync_claim.h"

typedef enum {
    ROUND_IDLE,     /* there is nothing to do */
    ROUND_WAITING,  /* for a shard lock, a swap or the end of a fault */
    ROUND_ADVANCED, /* the next may begin at once */
} RoundOutcome;

/* failures counts, by TableName, the rounds in a row that a table has failed. It owns its keys.
 * ERROR_NOT_RUNNING if the task is paused or gone, or the store cannot be read. */
RoundOutcome resync_round_run(Store *store, Throttles *throttles, const char *task,
                              GHashTable *failures, Cancel *cancel, GError **error);

/* Whether the table can be built anew. It then sets the source and its ID in *request, which
 * borrows them. With deletes_kept, the loss of data that only the target has is no obstacle. */
bool resync_plan_rebuild(const CheckTable *table, Db *target, bool deletes_kept, Resync *request,
                         GError **error);

/* The rest is for the round's own files. */

typedef struct {
    Store *store;
    uint64_t revision; /* of the store, when the task was last found unchanged */
    char *signature;
    StoredTask *task; /* with nothing of its check-data section but the pace */
    Throttles *throttles;
    Throttle *throttle;
    WorkerFeed *feed;
    Meta *meta;
    char *owner;
    ResyncClaim claim;
    GHashTable *failures;
    Cancel *cancel;
} ResyncRound;

/* Waits until the syncers have applied all that the sources have logged by now. Clears *ready if
 * rows of that table are held back, as at a shard lock. */
bool round_await(ResyncRound *round, const TableName *target, bool *ready, GError **error);

typedef struct {
    bool (*run)(void *data, Cancel *cancel, GError **error); /* on a thread of its own */
    bool (*save_progress)(void *data, GError **error);       /* every second meanwhile */
    void *data;
} RoundWork;

/* Cancels the work if its progress cannot be saved, or the task is no longer as it was. */
bool round_supervise(ResyncRound *round, const RoundWork *work, GError **error);
/* Whether the table has now failed too often in a row. */
bool round_count_failure(ResyncRound *round, const TableName *target);
/* Records why a table cannot go on. It is stuck if that is final, or has happened too often. */
bool round_fail(ResyncRound *round, const TableName *target, const GError *cause, bool is_final,
                GError **error);

/* repair.c: resyncs holds Resync. Sets *advanced unless all of them have failed. */
bool round_repair(ResyncRound *round, const GPtrArray *resyncs, bool *advanced, GError **error);
/* rebuild.c */
/* A table with many wrong rows is better built anew than repaired in front of its readers. Whether
 * that would change nothing but its rows; false if it is not known. */
bool round_may_refill(ResyncRound *round, const CheckTable *table, const Resync *resync);
bool round_refill(ResyncRound *round, const CheckTable *table, const Resync *resync,
                  GError **error);
bool round_build(ResyncRound *round, const Resync *resync, bool *advanced, GError **error);
