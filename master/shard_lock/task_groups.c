#include "master/shard_lock/task_groups.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"

TaskGroups *task_groups_open(const char *file, const char *task, Cancel *cancel, GError **error)
{
    g_autoptr(TaskGroups) groups = g_new0(TaskGroups, 1);
    const TaskConfig *config = groups->config =
        task_config_parse(slice_of_string(file), task, error);
    if (!config)
        return NULL;
    if (!task_config_takes_locks(config))
        return g_steal_pointer(&groups);
    groups->store.meta = groups->meta = meta_of_task(config, "");
    groups->store.db = meta_connect(&config->target, cancel, error);
    if (groups->store.db)
        return g_steal_pointer(&groups);
    g_prefix_error(error, "read the locks of task %s: ", task);
    error_set_hint(error, "locks are kept on the target, which the master must reach");
    return NULL;
}

void task_groups_free(TaskGroups *groups)
{
    g_clear_pointer(&groups->store.db, db_close);
    g_clear_pointer(&groups->meta, meta_free);
    task_config_free(groups->config);
    g_free(groups);
}

GPtrArray *task_groups_list(const TaskGroups *groups, GroupChoice choice, GError **error)
{
    if (!groups->store.db)
        return g_ptr_array_new();
    g_autoptr(GError) cause = NULL;
    GPtrArray *targets = group_store_list(&groups->store, choice, NULL, &cause);
    if (targets)
        return targets;
    if (definition_is_absent(cause))
        return g_ptr_array_new();
    error_move(error, &cause);
    return NULL;
}

Group *task_groups_update(const TaskGroups *groups, const TableName *target, GroupEdit edit,
                          void *data, GError **error)
{
    const GroupStore *store = &groups->store;
    if (!shard_records_lock(store->meta, store->db, error))
        return NULL;
    g_autoptr(Group) group = group_store_load(store, target, error);
    bool saved = group && edit(group, data, error) && group_store_save(store, group, error);
    /* If this fails, the lock has gone with the connection. */
    shard_records_unlock(store->meta, store->db, NULL);
    return saved ? g_steal_pointer(&group) : NULL;
}
