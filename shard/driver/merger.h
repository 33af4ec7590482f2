/* Merging as a syncer sees it: the hooks, and what outlasts a session. shard_status is for any
 * thread, and the rest for the one that runs the syncer. */
#pragma once
#include "shard/status/shard_status.h"
#include "syncer/context/merge_hooks.h"

struct Merger {
    const SyncerOptions *options;
    ShardStatus *shard_status;
    TableName *side_fault; /* the merged table whose side job failed last */
    bool side_overwrite;   /* its next job is to overwrite */
};

/* For SyncerOptions.merge_hooks. */
extern const MergeHooks SHARD_MERGE_HOOKS;
