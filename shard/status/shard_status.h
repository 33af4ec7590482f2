/* What a syncer and its worker tell each other about merged tables. Callable from any thread. It
 * copies what it is given, and does no I/O. */
#pragma once
#include "lib/binlog/position.h"
#include "proto/worker.pb-c.h"
#include "shard/model/group.h"

typedef struct ShardStatus ShardStatus;
ShardStatus *shard_status_new(const char *task, const char *source);
void shard_status_free(ShardStatus *shared);

/* The syncer's side. */

/* From the master: the run ID of each source on which the task is started, by source ID. */
GHashTable *shard_status_copy_peers(ShardStatus *shared);
/* From the master: the pending --sharding operators, oldest first, as Operator. */
GPtrArray *shard_status_copy_operators(ShardStatus *shared);

/* Replaces all that is shown of the group's target: its lock, its parked shards, its warnings. Post
 * a new deferred range before the position after it counts as applied. */
void shard_status_post_group(ShardStatus *shared, const Group *group);
void shard_status_forget_groups(ShardStatus *shared);
/* A lock has taken that --sharding operator, so the master can forget it. */
void shard_status_post_spent(ShardStatus *shared, const char *operator_id);

/* The worker's side. */

/* Takes the task's peers and operators. */
void shard_status_post_assignment(ShardStatus *shared, const Pb__Assignment *assignment);
/* The IDs, as strings, of the spent operators that the master has yet to forget. */
GPtrArray *shard_status_copy_spent(ShardStatus *shared);

/* Whether rows of this source for that target table are waiting; with NULL, for any. */
bool shard_status_is_parked(ShardStatus *shared, const TableName *target);
/* Why rows from before end are waiting, or NULL if none are. */
char *shard_status_find_obstacle(ShardStatus *shared, const BinlogPoint *end);
/* Adds the locks, groups and warnings to status, which has its sync. */
void shard_status_report(ShardStatus *shared, Arena *arena, Pb__SubTaskStatus *status);
