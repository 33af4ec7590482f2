#include "shard/driver/sharding.h"

#include "lib/base/error.h"
#include "shard/job/shard_discovery.h"
#include "shard/model/point.h"
#include "stream/events/point.h"

enum {
    SPARE_WATCHES = 32,
    SHORTEST_POLL_MS = 10,
    LONGEST_POLL_MS = 500,
    UNMERGED_MS = 1000,
};

static void watch_free(WatchedGroup *watch)
{
    side_job_free(watch->job);
    group_free(watch->group);
    g_free(watch);
}

static bool note_parked(Sharding *sharding, const Group *group, BinlogPoint *oldest, GError **error)
{
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges) {
        if (!range->closed && g_str_equal(range->source, sharding->source))
            g_hash_table_add(sharding->parked,
                             table_name_copy(&(TableName){range->schema, range->table}));
    }
    g_auto(BinlogPoint) start = {0};
    if (!shard_point_read(group_oldest_range(group, sharding->source)->start, &start, error))
        return false;
    if (!point_reached(&start, oldest))
        binlog_point_copy(oldest, &start);
    return true;
}

/* Makes what has been committed hold for the stream, and shows it. */
static bool publish(Sharding *sharding, GError **error)
{
    g_auto(BinlogPoint) oldest = {0};
    g_hash_table_remove_all(sharding->parked);
    guint spare = 0;
    GHashTableIter each;
    gpointer value;
    for (g_hash_table_iter_init(&each, sharding->watches);
         g_hash_table_iter_next(&each, NULL, &value);) {
        WatchedGroup *watch = value;
        if (watch->touched)
            shard_status_post_group(sharding->merger->shard_status, watch->group);
        watch->parked = group_oldest_range(watch->group, sharding->source) != NULL;
        if (watch->parked && !note_parked(sharding, watch->group, &oldest, error))
            return false;
        bool recent = watch->touched && spare < 2 * SPARE_WATCHES;
        watch->touched = false;
        if (!watch->parked && !watch->job && ++spare > SPARE_WATCHES && !recent)
            g_hash_table_iter_remove(&each);
    }
    sync_status_set_parked(sharding->sync->status, &oldest);
    return true;
}

WatchedGroup *sharding_load_group(Sharding *sharding, const TableName *target, GError **error)
{
    WatchedGroup *watch = g_hash_table_lookup(sharding->watches, target);
    if (watch && watch->touched)
        return watch;
    if (watch) {
        uint64_t revision = watch->group->revision;
        if (!group_store_refresh(&sharding->store, &watch->group, error))
            return NULL;
        if (watch->group->revision != revision) {
            shard_status_post_group(sharding->merger->shard_status, watch->group);
            sharding->polling.last_ms = 0;
        }
        return watch;
    }
    Group *group = group_store_load(&sharding->store, target, error);
    if (!group)
        return NULL;
    watch = g_new0(WatchedGroup, 1);
    watch->group = group;
    g_hash_table_insert(sharding->watches, table_name_copy(target), watch);
    return watch;
}

bool sharding_begin(Sharding *sharding, GError **error)
{
    return shard_records_lock(sharding->store.meta, sharding->store.db, error);
}

Group *sharding_edit(Sharding *sharding, const TableName *target, GError **error)
{
    WatchedGroup *watch = sharding_load_group(sharding, target, error);
    if (!watch)
        return NULL;
    watch->touched = true;
    return watch->group;
}

Group *sharding_begin_edit(Sharding *sharding, const TableName *target, GError **error)
{
    return sharding_begin(sharding, error) ? sharding_edit(sharding, target, error) : NULL;
}

void sharding_take_changes(Sharding *sharding, MetaWrites *writes)
{
    FOR_EACH_VALUE (WatchedGroup, watch, sharding->watches)
        if (watch->touched)
            group_store_take_changes(&sharding->store, watch->group, writes);
}

bool sharding_end(Sharding *sharding, GError **error)
{
    sharding->polling.last_ms = 0;
    sharding->news = true;
    return publish(sharding, error) &&
           shard_records_unlock(sharding->store.meta, sharding->store.db, error);
}

bool sharding_commit(Sharding *sharding, const BinlogPoint *base, MetaWrites *writes,
                     GError **error)
{
    g_autoptr(MetaWrites) own = meta_writes_new();
    MetaWrites *all = writes ? writes : own;
    sharding_take_changes(sharding, all);
    return ((meta_writes_count(all) == 0 && !base) ||
            checkpoint_commit(&sharding->sync->checkpoint, NULL, base, all, error)) &&
           sharding_end(sharding, error);
}

bool sharding_is_merged(Sharding *sharding, const TableName *target, bool *merged, GError **error)
{
    const WatchedGroup *watch = g_hash_table_lookup(sharding->watches, target);
    const int64_t *known = g_hash_table_lookup(sharding->merged, target);
    *merged = (known && *known == 0) || (watch && group_is_merged(watch->group));
    if (*merged || (known && clock_now_ms() < *known))
        return true;
    g_autoptr(Group) group = group_store_load(&sharding->store, target, error);
    if (!group)
        return false;
    *merged = group_is_merged(group);
    int64_t until = *merged ? 0 : clock_now_ms() + UNMERGED_MS;
    g_hash_table_insert(sharding->merged, table_name_copy(target), g_memdup2(&until, sizeof until));
    return true;
}

bool sharding_meet(Sharding *sharding, const TableName *name, GError **error)
{
    const Scope *scope = &sharding->sync->scope;
    if (sharding->guest)
        return true;
    g_auto(TableName) target = {0};
    if (!rules_route(scope->rules, name, &target, error))
        return false;
    Group *group = sharding_begin_edit(sharding, &target, error);
    if (!group)
        return false;
    Pb__Shard *shard = group_list(group, sharding->source, name);
    const TrackedRecord tracked = schema_tracker_record(scope->tracker, name);
    if (sharding->optimistic && tracked.text)
        shard->definition = arena_string(group->arena, slice_of_string(tracked.text));
    return sharding_commit(sharding, NULL, NULL, error);
}

static bool load_groups(Sharding *sharding, GroupChoice choice, GError **error)
{
    g_autoptr(GPtrArray) targets =
        group_store_list(&sharding->store, choice, sharding->source, error);
    for (guint i = 0; targets && i < targets->len; i++)
        if (!sharding_edit(sharding, targets->pdata[i], error))
            return false;
    return targets != NULL;
}

static bool take_up(Sharding *sharding, GError **error)
{
    SyncContext *sync = sharding->sync;
    ShardDiscovery discovery = {.options = sync->options,
                                .checkpoint = &sync->checkpoint,
                                .tracker = sync->scope.tracker,
                                .cancel = sync->run->stop};
    g_autoptr(GPtrArray) spent = group_store_list_spent(&sharding->store, error);
    if (!spent || !shard_discovery_run(&discovery, &sharding->listed, error))
        return false;
    target_catalog_forget(sync->scope.catalog, NULL);
    for (guint i = spent->len; i > 0; i--)
        shard_status_post_spent(sharding->merger->shard_status, spent->pdata[i - 1]);
    sharding->news = true;
    return load_groups(sharding, GROUPS_WITH_RANGES, error) &&
           load_groups(sharding, GROUPS_WITH_LOSSES, error) && publish(sharding, error);
}

/* The checkpoint is beyond the rows that a task with a shard mode has left waiting. */
static bool refuse_if_parked(const SyncContext *sync, GError **error)
{
    g_autoptr(GPtrArray) targets =
        group_store_list(&(GroupStore){sync->meta, sync->db}, GROUPS_WITH_RANGES,
                         sync->options->source->source_id, error);
    if (!targets || targets->len == 0)
        return targets != NULL;
    g_autofree char *name = table_name_format(targets->pdata[0]);
    error_report(error, ERROR_CONFIG,
                 "rows for %s wait for a shard DDL, but the task takes no locks", name);
    return error_set_hint(
        error, "start it with its routes and shard-mode again until the lock is resolved");
}

bool sharding_open(Merger *merger, Session *session, Sharding **opened, GError **error)
{
    SyncContext *sync = session_context(session);
    const SyncerOptions *options = sync->options;
    if (options->role == SYNCER_SHARD_CATCHUP)
        return true;
    if (!task_config_takes_locks(options->task) && !refuse_if_parked(sync, error))
        return false;
    if (options->task->shard_mode == SHARD_MODE_NONE)
        return true;
    Sharding *sharding = g_new0(Sharding, 1);
    *sharding = (Sharding){.merger = merger,
                           .session = session,
                           .sync = sync,
                           .store = {sync->meta, sync->db},
                           .source = options->source->source_id,
                           .optimistic = options->task->shard_mode == SHARD_MODE_OPTIMISTIC,
                           .guest = options->role != SYNCER_MAIN,
                           .watches = table_name_map_new((GDestroyNotify)watch_free),
                           .parked = table_name_map_new(NULL),
                           .merged = table_name_map_new(g_free),
                           .polling = {.min_ms = SHORTEST_POLL_MS, .max_ms = LONGEST_POLL_MS}};
    sharding->heeds = sharding->optimistic && !sharding->guest && options->task->instances->len > 1;
    *opened = sharding;
    sync->scope.parked = sharding->parked;
    return sharding->guest || take_up(sharding, error);
}

void sharding_free(Sharding *sharding, bool patient)
{
    if (!sharding)
        return;
    GHashTableIter each;
    gpointer watch;
    for (g_hash_table_iter_init(&each, sharding->watches);
         patient && g_hash_table_iter_next(&each, NULL, &watch);)
        if (((WatchedGroup *)watch)->job)
            side_job_wait(((WatchedGroup *)watch)->job);
    g_hash_table_unref(sharding->watches);
    g_hash_table_unref(sharding->parked);
    g_hash_table_unref(sharding->merged);
    binlog_point_clear(&sharding->listed);
    g_free(sharding);
}
