/* The copy of an online schema change drops the rows that its new unique key refuses. A merged
 * table still has them, so it cannot take that key, and its resync waits for the lock. The
 * session's thread uses this. */
#pragma once
#include "shard/model/change.h"
#include "syncer/context/context.h"

/* For a change that has failed on a duplicate. If it is a shadow's, and the table awaits a resync
 * and has only its shards' rows, deletes those that share a value of a new key: the resync brings
 * back the ones that the shards have kept. Sets *removed if there were any. */
bool surplus_rows_remove(SyncContext *sync, const Group *group, const Pb__ShardChange *change,
                         bool *removed, GError **error);
