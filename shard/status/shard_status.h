/* shard/status/shard_status.h: what a syncer and its worker tell each other about merged tables.
 * Callable from any thread. It copies what it is given, and does no I/O. */
#pragma once
#include "lib/binlog/position.h"
#include "proto/worker.pb-c.h"
#include "shard/model/group.h"

typedef struct Bulletin Bulletin;
Bulletin *bulletin_new(const char *task, const char *source);
void bulletin_free(Bulletin *bulletin);

/* The syncer's side. */

/* From the master: the run ID of each source on which the task is started, by source ID. */
GHashTable *bulletin_copy_peers(Bulletin *bulletin);
/* From the master: the pending --sharding operators, oldest first, as Operator. */
GPtrArray *bulletin_copy_operators(Bulletin *bulletin);

/* Replaces all that is shown of the group's target: its lock, its parked shards, its warnings.
 * Post a new stretch before the position after it counts as applied. */
void bulletin_post_group(Bulletin *bulletin, const Group *group);
void bulletin_forget_groups(Bulletin *bulletin);
/* A lock has taken that --sharding operator, so the master can forget it. */
void bulletin_post_spent(Bulletin *bulletin, const char *operator_id);

/* The worker's side. */

/* Takes the task's peers and operators. */
void bulletin_post_assignment(Bulletin *bulletin, const Pb__Assignment *assignment);
/* The IDs, as strings, of the spent operators that the master has yet to forget. */
GPtrArray *bulletin_copy_spent(Bulletin *bulletin);

/* Whether rows of this source for that target table are waiting; with NULL, for any. */
bool bulletin_is_parked(Bulletin *bulletin, const TableName *target);
/* Why rows from before end are waiting, or NULL if none are. */
char *bulletin_find_obstacle(Bulletin *bulletin, const BinlogPoint *end);
/* Adds the locks, groups and warnings to status, which has its sync. */
void bulletin_report(Bulletin *bulletin, Arena *arena, Pb__SubTaskStatus *status);
