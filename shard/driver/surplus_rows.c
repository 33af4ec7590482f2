#include "shard/driver/surplus_rows.h"

#include "lib/catalog/definition.h"
#include "meta/check/resync.h"
#include "syncer/resync/own_data.h"
#include "syncer/resync/watch.h"
#include "target/write/duplicate_rows.h"

static bool is_shard(const Group *group, const TableName *name)
{
    FOR_EACH (const Pb__Shard, shard, group->shards) {
        if (table_name_equal(&(TableName){shard->schema, shard->table}, name))
            return true;
    }
    return false;
}

/* NULL unless all steps were run on a shadow. */
static TableDef *apply_shadow_steps(const Group *group, const Pb__ShardChange *change,
                                    const TableDef *start)
{
    TableDef *def = table_def_copy(start);
    for (size_t i = 0; def && i < change->n_steps; i++) {
        g_autoptr(TableDef) before = g_steal_pointer(&def);
        g_auto(Query) query = {0};
        if (change_decode_step(change->steps[i], &query, NULL) && query.statement &&
            !is_shard(group, &statement_part(query.statement, 0)->table))
            def = table_def_alter(before, query.statement, NULL);
    }
    return def;
}

static bool find_own_data(const SyncContext *sync, const Group *group, char **reason,
                          GError **error)
{
    const TaskConfig *task = sync->options->task;
    for (guint i = 0; !*reason && i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        const InstanceConfig *instance = task_config_instance(task, shard->source);
        TableName name = {shard->schema, shard->table};
        const TableDef *tracked = NULL;
        g_autoptr(Meta) meta = meta_of_task(task, shard->source);
        if (instance == sync->options->instance &&
            !schema_tracker_get(sync->scope.tracker, &name, &tracked, error))
            return false;
        if (!instance)
            *reason = g_strdup("a source has left the task");
        else if (!own_data_find(&(OwnDataQuestion){meta, sync->db, instance->rules, &name, tracked,
                                                   &group->target},
                                reason, error))
            return false;
    }
    return true;
}

static bool remove_for_key(SyncContext *sync, const TableName *target, const char *surplus,
                           bool *removed, GError **error)
{
    g_autoptr(DbResult) any = db_query(sync->db, error, "SELECT 1 %s LIMIT 1", surplus);
    if (!any || !db_result_next(any))
        return any != NULL;
    *removed = true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    g_auto(GStrv) removal = duplicate_rows_delete(target, surplus);
    for (char **sql = removal; *sql; sql++)
        meta_writes_add_target_sql(writes, *sql);
    return checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error);
}

bool surplus_rows_remove(SyncContext *sync, const Group *group, const Pb__ShardChange *change,
                         bool *removed, GError **error)
{
    g_autoptr(TableName) stored = resync_watch_name(sync, &group->target);
    if (!resync_watch_reload(sync, error))
        return false;
    if (*change->operator_id || !resync_list_find(sync->resyncs, stored))
        return true;
    g_autoptr(TableDef) now = definition_read(sync->db, &group->target, error);
    g_autofree char *own_data = NULL;
    if (!now || !find_own_data(sync, group, &own_data, error))
        return false;
    g_autoptr(TableDef) next = own_data ? NULL : apply_shadow_steps(group, change, now);
    for (guint i = 0; next && i < next->keys->len; i++) {
        const KeyDef *key = next->keys->pdata[i];
        g_autofree char *surplus =
            key->unique ? duplicate_rows_from(&group->target, now, next, key) : NULL;
        if (surplus && !remove_for_key(sync, &group->target, surplus, removed, error))
            return false;
    }
    return true;
}
