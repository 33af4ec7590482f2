#include "shard/driver/merger.h"

#include "shard/driver/shard_ddl.h"
#include "shard/driver/sharding.h"

static Merger *merger_new(const SyncerOptions *options)
{
    Merger merger = {
        options, .shard_status = shard_status_new(options->task->name, options->source->source_id)};
    return g_memdup2(&merger, sizeof merger);
}

static void note_other_failure(Merger *merger)
{
    g_clear_pointer(&merger->side_fault, table_name_free);
}

static void merger_free(Merger *merger)
{
    note_other_failure(merger);
    shard_status_free(merger->shard_status);
    g_free(merger);
}

static bool is_parked(Merger *merger, const TableName *target)
{
    return shard_status_is_parked(merger->shard_status, target);
}

static void forget(Merger *merger)
{
    shard_status_forget_groups(merger->shard_status);
    merger->side_overwrite = false;
}

static bool resume(Merger *merger, bool overwrite)
{
    merger->side_overwrite = overwrite;
    return merger->side_fault != NULL;
}

/* A parked shard stands at its oldest range. Sets *behind if the tracker is beyond that. */
static bool redefine_shard(Merger *merger, const Meta *meta, Db *db, const TableName *table,
                           const char *text, bool *behind, GError **error)
{
    GroupStore store = {meta, db};
    g_auto(TableName) target = {0};
    if (!rules_route(merger->options->instance->rules, table, &target, error) ||
        !shard_records_lock(store.meta, store.db, error))
        return false;
    g_autoptr(Group) group = group_store_load(&store, &target, error);
    if (!group)
        return false;
    *behind = group_correct(group, merger->options->source->source_id, table, text);
    return group_store_save(&store, group, error) &&
           shard_records_unlock(store.meta, store.db, error);
}

const MergeHooks SHARD_MERGE_HOOKS = {
    .new_merger = merger_new,
    .free_merger = merger_free,
    .is_parked = is_parked,
    .forget = forget,
    .redefine = redefine_shard,
    .resume = resume,
    .note_other_failure = note_other_failure,
    .open = sharding_open,
    .close = sharding_free,
    .tend = sharding_tend,
    .limit_sleep_ms = sharding_timeout_ms,
    .settle = sharding_settle,
    .meet_table = sharding_meet,
    .is_merged = sharding_is_merged,
    .is_shard = shard_ddl_is_merged,
    .ddl_open = shard_ddl_open,
    .ddl_divert = shard_ddl_divert,
    .ddl_close = shard_ddl_close,
    .ddl_end = shard_ddl_end,
    .ddl_free = shard_ddl_free,
};
