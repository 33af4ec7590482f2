/* The judge that knows where replication stands. It reads a suspect key on the target as of the
 * syncer's position, reads it on the source, and undoes the binlog events in between. So its
 * verdict is exact however often the row changes. Where the binlog does not tell all, as with
 * cascades, a difference must stay unchanged until replication has caught up with it. Callable from
 * any thread. */
#pragma once
#include "checker/binlog/feed.h"
#include "checker/plan/plan.h"
#include "checker/recheck/judge.h"

/* The last step of a repair's transaction on db, which commits only if pin succeeds. With
 * displaced, the repair has deleted rows that held its unique values. */
typedef struct {
    bool (*pin)(void *data, const CheckTable *table, Db *db, bool displaced, GError **error);
    void *data;
    /* May be NULL. Comes before a repair that deletes many rows to make way for others, and ends
     * the table's check if it fails. */
    bool (*admit_upheaval)(void *data, const CheckTable *table, GError **error);
} RepairFence;

/* All of it outlives the Recheck. */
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
