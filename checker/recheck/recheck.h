/* checker/recheck/recheck.h: the judge of a task's tables that knows where replication stands. Its
 * verdict on a key is about one place in the binlog, so it is exact however often the row changes.
 * Where the binlog does not tell all, a difference must stand unchanged while replication passes
 * it. Callable from any thread. */
#pragma once
#include "checker/binlog/feed.h"
#include "checker/plan/plan.h"
#include "checker/recheck/judge.h"

/* The last step of a repair's transaction on db, which commits only if pin succeeds. With
 * displaced, it has deleted rows that were in its way. */
typedef struct {
    bool (*pin)(void *data, const CheckTable *table, Db *db, bool displaced, GError **error);
    void *data;
    /* May be NULL. Comes before a repair that deletes many rows to make way for others, and ends
     * the table's check if it fails. */
    bool (*admit_upheaval)(void *data, const CheckTable *table, GError **error);
} RepairFence;

/* All of it outlives the court. */
typedef struct {
    PlanOptions plan;            /* that the tables were planned with */
    const ReplicationFeed *feed; /* NULL if the task does not replicate */
    RepairFence fence;
    bool repair;
    GHashTable *shared_tables; /* the label of each that another task writes, to that task */
    bool lags;                 /* replication has not caught up with the start of the check */
} RecheckOptions;

typedef struct Recheck Recheck;
Recheck *recheck_new(const RecheckOptions *options);
void recheck_free(Recheck *recheck);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recheck, recheck_free)

Judge recheck_judge(Recheck *recheck);
/* Whether a table would be planned differently now. False if that cannot be told. */
bool recheck_plan_is_stale(const Recheck *recheck, const CheckTable *table, Cancel *cancel);
/* Whether a table was found right for where a paused or lagging task stands, but has changed since.
 */
bool recheck_saw_backlog(const Recheck *recheck);
