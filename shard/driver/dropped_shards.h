/* Discovery lists the tables that a source has now, so it lacks shards that the backlog goes on to
 * drop or rename. Before a statement in the backlog removes the rows of what looks like a lone
 * table, these find such shards in the relay. The session's thread uses them. Both do nothing for
 * other statements. */
#pragma once
#include "shard/model/group.h"
#include "syncer/context/context.h"

/* Call it first, with no lock held: it waits for the relay. */
bool dropped_shards_read_ahead(const SyncContext *sync, const Statement *statement, GError **error);
/* Lists in group those that are routed to the same target as name. */
bool dropped_shards_list(const SyncContext *sync, const Statement *statement, const TableName *name,
                         Group *group, GError **error);
