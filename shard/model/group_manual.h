/* The steps that a user takes for some shards alone.
 * Pure, like those of group.h. */
#pragma once
#include "shard/model/group.h"

/* The shard's oldest change of its own that has not run, or NULL. */
Pb__ShardDeferredRange *group_find_own_change(const Group *group, const char *source,
                                              const TableName *name);
/* Drops that change, or begins it as it stands. ERROR_NOT_READY if it is not its turn. */
bool group_release_own_change(Group *group, Pb__ShardDeferredRange *range, bool skip,
                              GError **error);

/* Lets the rows of some shards go on without the lock's statement: those of the sources (IDs), or
 * just that shard, if it is not NULL. They still count as having arrived. Returns true if the lock
 * stays for other shards that wait; if not, it is for the caller to skip. */
bool group_withdraw(Group *group, const GPtrArray *sources, const Pb__Shard *shard);
