/* Ends a lock by hand. The master only changes the group on the target; it is the owner's syncer
 * that runs the statement, so an unlock that is cut short still takes effect. */
#pragma once
#include "master/schedule/job.h"
#include "master/shard_lock/task_groups.h"

/* All borrowed. */
typedef struct {
    const TaskGroups *groups;
    const TableName *target;
    GPtrArray *jobs; /* one for each of the task's subtasks */
    Cancel *cancel;
    const char *owner; /* a source ID, or NULL to leave the choice as it is */
    bool skip;         /* the statement is not to run */
    bool force;        /* drop the lock also if the owner cannot run it */
    /* With skip, whom that is for: source IDs, or one shard of owner. With neither, everyone. */
    const GPtrArray *sources;
    const TableName *shard;
} Unlock;

typedef struct {
    char *owner; /* the source that was to run it */
    char *note;  /* for the user; may be NULL */
    Group *group;
} UnlockOutcome;

void unlock_outcome_clear(UnlockOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UnlockOutcome, unlock_outcome_clear)

/* Releases the lock and waits until it is gone, unless it stays for shards that a skip is not for
 * or its owner is paused by a conflict with it. Fills *outcome, which is zeroed, once it has been
 * released, whatever follows. */
bool unlock_round(const Unlock *unlock, UnlockOutcome *outcome, GError **error);
/* In optimistic mode: runs or skips the change that `shard`, on the source `owner`, waits for, be
 * it its own or the lock's, and resumes the subtask if a conflict has paused it. */
bool unlock_shard(const Unlock *unlock, Store *store, UnlockOutcome *outcome, GError **error);
