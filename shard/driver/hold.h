/* In optimistic mode, keeps rows away from a merged table while an ALTER may block its writers,
 * since a blocked batch would hold up every other table too.
 *
 * The source that runs the ALTER has a named lock, which ends with its session. Each source that
 * sees the lock parks its shards, and begins no catch-up until it is gone. That is only a courtesy:
 * a row that comes all the same waits for the target. Only the session's thread calls these. */
#pragma once
#include "shard/driver/sharding.h"

/* Before the source's own change runs. Takes the lock and parks its shards, if the change calls for
 * that. Sets *ready unless another source's shards still flow. */
bool hold_take(Sharding *sharding, WatchedGroup *watch, const Pb__ShardChange *change, bool *ready,
               GError **error);
bool hold_release(Sharding *sharding, WatchedGroup *watch, GError **error);

/* Sets *held to whether another source has the lock. */
bool hold_find(Sharding *sharding, const WatchedGroup *watch, bool *held, GError **error);
/* Parks the source's shards wherever another source has the lock. Cheap until the next poll is due.
 */
bool hold_heed(Sharding *sharding, GError **error);
