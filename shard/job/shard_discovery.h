/* Lists a source's tables in their groups before any DDL of theirs is read, so that the other
 * sources know whom a lock awaits, and which tables they share. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "stream/schema/schema_tracker.h"
#include "syncer/state/options.h"

/* All borrowed. */
typedef struct {
    const SyncerOptions *options;
    Checkpoint *checkpoint;
    SchemaTracker *tracker; /* NULL before a full copy, after which discovery is repeated */
    Cancel *cancel;
} ShardDiscovery;

/* Does nothing if it has been done for this run and task file. Sets *end, which is zeroed, to a
 * point at or after which each listed table was there. */
bool shard_discovery_run(const ShardDiscovery *discovery, BinlogPoint *end, GError **error);
