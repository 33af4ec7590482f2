/* show-ddl-locks and shard-ddl-lock. */
#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "master/api/api.h"
#include "master/shard_lock/lock_entry.h"
#include "master/shard_lock/task_groups.h"

typedef struct {
    RpcCall *call;
    const Cluster *cluster;
    const Pb__ShowDDLLocksRequest *request;
    const GPtrArray *jobs; /* of the selected sources */
    Pb__ShowDDLLocksResponse *reply;
} LockListing;

static bool is_selected(const LockListing *listing, const char *source)
{
    FOR_EACH (const Job, job, listing->jobs)
        if (g_str_equal(job->subject->source, source))
            return true;
    return false;
}

static bool involves_selected(const LockListing *listing, const Group *group)
{
    FOR_EACH (const Pb__Shard, shard, group->shards)
        if (is_selected(listing, shard->source))
            return true;
    return listing->request->n_workers == 0;
}

static Pb__DDLLock *describe(const LockListing *listing, const TaskGroups *groups,
                             const Group *group)
{
    LockView view = {groups->config, listing->cluster, listing->request->bysource,
                     g_get_real_time() / 1000, listing->call->arena};
    Pb__DDLLock *entry = lock_entry_new(&view, group);
    if (entry || !lock_entry_shards_differ(group))
        return entry;
    /* Without the definition, the entry is only less exact. */
    g_autoptr(TableDef) target = definition_read(groups->store.db, &group->target, NULL);
    return lock_entry_of_differences(&view, group, target);
}

static bool list_task(const LockListing *listing, const Pb__SubtaskSpec *subtask, GError **error)
{
    g_autoptr(TaskGroups) groups =
        task_groups_open(subtask->config, subtask->task, listing->call->cancel, error);
    if (!groups)
        return false;
    bool optimistic = groups->config->shard_mode == SHARD_MODE_OPTIMISTIC;
    g_autoptr(GPtrArray) targets =
        task_groups_list(groups, optimistic ? GROUPS_WITH_SHARDS : GROUPS_WITH_RANGES, error);
    for (guint i = 0; targets && i < targets->len; i++) {
        g_autoptr(Group) group = group_store_load(&groups->store, targets->pdata[i], error);
        if (!group)
            return false;
        Pb__DDLLock *entry =
            involves_selected(listing, group) ? describe(listing, groups, group) : NULL;
        if (entry)
            MESSAGE_APPEND(listing->call->arena, listing->reply, locks, entry);
    }
    return targets != NULL;
}

bool api_show_ddl_locks(RpcCall *call, const Pb__ShowDDLLocksRequest *request,
                        Pb__ShowDDLLocksResponse *reply, GError **error)
{
    const char *task = *request->task ? request->task : NULL;
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? jobs_select(cluster, NULL, request->workers, request->n_workers, error) : NULL;
    if (!jobs)
        return false;
    LockListing listing = {call, cluster, request, jobs, reply};
    g_autoptr(GError) first_failure = NULL; /* one target that is down must not hide the others */
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks)
        if ((!task || g_str_equal(subtask->task, task)) &&
            cluster_task(cluster, subtask->task) == subtask)
            list_task(&listing, subtask, first_failure ? NULL : &first_failure);
    if (reply->n_locks == 0)
        reply->msg = "no DDL lock exists";
    return !first_failure || error_move(error, &first_failure);
}
