#include "syncer/context/context.h"

#include "meta/records/definitions.h"

bool sync_is_merged(SyncContext *sync, const TableName *target, bool *merged, GError **error)
{
    if (sync->sharding)
        return sync->options->merge_hooks->is_merged(sync->sharding, target, merged, error);
    *merged = sync->options->role == SYNCER_SHARD_CATCHUP ||
              sync->options->task->instances->len > 1 ||
              rules_merge_into(sync->scope.rules, target);
    return true;
}

/* No DDL lies between the checkpoint and here, so a first definition holds for both. */
bool sync_save_definitions(SyncContext *sync, GError **error)
{
    if (!schema_tracker_has_changes(sync->scope.tracker))
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    definitions_write_changes(sync->meta, sync->scope.tracker, writes);
    return checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error);
}
