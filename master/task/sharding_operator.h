/* sql-skip and sql-replace with --sharding. The store keeps each until a worker reports that a lock
 * has taken it, and every worker of the task is assigned it: any of them may come to own the lock.
 */
#pragma once
#include "master/schedule/job.h"

typedef struct {
    Store *store;
    const char *task;
    Cancel *cancel;
    /* Gets a line for each worker that was not reached, and will learn of the change later. */
    GString *warnings;
} ShardingScope;

/* Stores the request in place of one with the same pattern, and pushes it to the task's workers. */
bool sharding_operator_put(const ShardingScope *scope, const Pb__OperatorRequest *request,
                           GError **error);
/* Removes the pending operator with the request's ID or pattern, if one is *found. */
bool sharding_operator_revert(const ShardingScope *scope, const Pb__OperatorRequest *request,
                              bool *found, GError **error);
/* The pending ones, oldest first, as Pb__PendingOperator in arena. */
GPtrArray *sharding_operator_list(const ShardingScope *scope, Arena *arena, GError **error);

/* Removes those of ids, which locks have taken, that are still there. */
bool sharding_operator_forget(Store *store, char *const *ids, size_t count, GError **error);
/* For a ClusterEdit: takes out the operators of tasks that have no subtask, and fills dropped. */
void sharding_operator_drop_orphans(Cluster *cluster, GPtrArray *dropped);
/* records are Pb__ShardingOperator. */
void sharding_operator_log(const GPtrArray *records, const char *what);
