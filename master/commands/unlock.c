/* unlock-ddl-lock, shard-ddl-lock unlock and break-ddl-lock. */
#include "master/shard_lock/unlock.h"
#include "lib/base/error.h"
#include "master/api/api.h"

/* A task's tables that have parked rows. */
typedef struct {
    TaskGroups *groups;
    GPtrArray *targets;
    GPtrArray *jobs; /* of all its subtasks */
} Parked;

static void parked_clear(Parked *parked)
{
    g_clear_pointer(&parked->groups, task_groups_free);
    g_clear_pointer(&parked->targets, g_ptr_array_unref);
    g_clear_pointer(&parked->jobs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parked, parked_clear)

static bool parked_read(Parked *parked, RpcCall *call, const Cluster *cluster, const char *task,
                        GError **error)
{
    parked_clear(parked);
    parked->jobs = jobs_select(cluster, task, NULL, 0, error);
    if (parked->jobs)
        parked->groups =
            task_groups_open(cluster_task(cluster, task)->config, task, call->cancel, error);
    if (parked->groups)
        parked->targets = task_groups_list(parked->groups, GROUPS_WITH_RANGES, error);
    return parked->targets != NULL;
}

static const TableName *parked_find(const Parked *parked, const char *id)
{
    for (guint i = 0; i < parked->targets->len; i++) {
        g_autofree char *own =
            group_lock_id(parked->groups->config->name, parked->targets->pdata[i]);
        if (g_str_equal(own, id))
            return parked->targets->pdata[i];
    }
    return NULL;
}

static const TableName *report_not_found(const char *id, GError **error)
{
    error_report(error, ERROR_LOCK_NOT_FOUND, "lock with ID %s not found", id);
    error_set_hint(error,
                   "`show-ddl-locks` lists the locks; in a shell, put the ID in single quotes");
    return NULL;
}

/* Fills *parked with the task of the lock. */
static const TableName *find_lock(RpcCall *call, const Cluster *cluster, const char *id,
                                  Parked *parked, GError **error)
{
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        g_autofree char *prefix = g_strconcat(subtask->task, "-`", NULL);
        if (!g_str_has_prefix(id, prefix) || cluster_task(cluster, subtask->task) != subtask)
            continue;
        if (!parked_read(parked, call, cluster, subtask->task, error))
            return NULL;
        const TableName *target = parked_find(parked, id);
        if (target)
            return target;
    }
    return report_not_found(id, error);
}

/* The ID of the one source that the selectors name, in the call's arena. */
static const char *select_source(RpcCall *call, const Cluster *cluster, const char *task,
                                 char *const *selectors, size_t count, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, task, selectors, count, error);
    if (jobs && count > 0 && jobs->len == 1)
        return message_string(call->arena, ((const Job *)jobs->pdata[0])->subject->source);
    if (jobs) {
        error_report(error, ERROR_ARGUMENT, "exactly one source must be named here");
        error_set_hint(error, "give its ID; `operate-source show` lists them");
    }
    return NULL;
}

static bool is_member(const Group *group, const char *source)
{
    FOR_EACH (const Pb__Shard, shard, group->shards)
        if (g_str_equal(shard->source, source))
            return true;
    return false;
}

/* The owner's entry comes first. The other sources have no entry unless the lock is gone. */
static void add_entries(RpcCall *call, const GPtrArray *jobs, const UnlockOutcome *outcome,
                        const GError *failure, Pb__UnlockDDLLockResponse *reply)
{
    for (int round = 0; outcome->group && round < (failure ? 1 : 2); round++) {
        FOR_EACH (const Job, job, jobs) {
            bool owns = g_str_equal(job->subject->source, outcome->owner);
            if (round == 0 ? !owns : owns || !is_member(outcome->group, job->subject->source))
                continue;
            Pb__CommonWorkerResponse *entry =
                job_entry(job, call->arena, &pb__common_worker_response__descriptor);
            entry->result = !failure;
            entry->msg = message_string(call->arena, failure ? failure->message : NULL);
            MESSAGE_APPEND(call->arena, reply, workers, entry);
        }
    }
}

static bool unlock_named_shard(RpcCall *call, const Cluster *cluster,
                               const Pb__UnlockDDLLockRequest *request, Unlock *unlock,
                               UnlockOutcome *outcome, GError **error)
{
    const TaskConfig *task = unlock->groups->config;
    if (task->shard_mode != SHARD_MODE_OPTIMISTIC)
        return error_set(error, ERROR_ARGUMENT, "--database and --table are for optimistic mode");
    if (!*request->database || !*request->table || *request->replaceowner)
        return error_set(error, ERROR_ARGUMENT,
                         "name a shard by --source, --database and --table, with no --owner");
    unlock->owner =
        select_source(call, cluster, task->name, request->workers, request->n_workers, error);
    unlock->skip = request->op != PB__UNLOCK_DDLLOCK_OP__ExecLock;
    Unlock named = *unlock;
    named.shard = &(TableName){request->database, request->table};
    return named.owner && unlock_shard(&named, api_store(call), outcome, error);
}

static bool unlock_whole(RpcCall *call, const Cluster *cluster,
                         const Pb__UnlockDDLLockRequest *request, Unlock *unlock,
                         UnlockOutcome *outcome, GError **error)
{
    const char *task = unlock->groups->config->name;
    g_autoptr(GPtrArray) named =
        jobs_select(cluster, task, request->workers, request->n_workers, error);
    if (!named)
        return false;
    if (*request->replaceowner &&
        !(unlock->owner = select_source(call, cluster, task, &request->replaceowner, 1, error)))
        return false;
    unlock->skip = request->op == PB__UNLOCK_DDLLOCK_OP__SkipLock;
    if (unlock_round(unlock, outcome, error))
        return true;
    if (error_is(*error, ERROR_LOCK_NOT_FOUND) &&
        unlock->groups->config->shard_mode == SHARD_MODE_OPTIMISTIC)
        error_set_hint(error, "name a shard in conflict by --source, --database and --table");
    return false;
}

bool api_unlock_ddl_lock(RpcCall *call, const Pb__UnlockDDLLockRequest *request,
                         Pb__UnlockDDLLockResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_auto(Parked) parked = {0};
    const TableName *target =
        cluster ? find_lock(call, cluster, request->id, &parked, error) : NULL;
    if (!target)
        return false;
    Unlock unlock = {parked.groups, target, parked.jobs, call->cancel,
                     .force = request->forceremove};
    g_auto(UnlockOutcome) outcome = {0};
    bool one_shard = *request->database || *request->table;
    bool done = one_shard ? unlock_named_shard(call, cluster, request, &unlock, &outcome, error)
                          : unlock_whole(call, cluster, request, &unlock, &outcome, error);
    add_entries(call, parked.jobs, &outcome, *error, reply);
    reply->msg = message_string(call->arena, outcome.note);
    if (!one_shard && request->n_workers > 0)
        reply->msg = message_printf(call->arena,
                                    "%s%swarning: naming workers has no effect: the "
                                    "lock ends for all of them",
                                    reply->msg, *reply->msg ? "\n" : "");
    return done;
}

static bool check_break_request(const Pb__BreakWorkerDDLLockRequest *request, GError **error)
{
    if (request->n_workers == 0)
        return error_set(error, ERROR_ARGUMENT,
                         "must specify at least one DM-worker (`-w` / `--worker`)");
    if (request->execddl && request->skipddl)
        return error_set(error, ERROR_ARGUMENT, "cannot specify both --exec and --skip");
    return request->execddl || request->skipddl || *request->removelockid ||
           error_set(error, ERROR_ARGUMENT, "must specify one of --remove-id, --exec and --skip");
}

/* Adds to locks the targets whose locks the source is waiting for, with an ID only that one. */
static bool list_awaited(const Parked *parked, const Job *job, const TableName *only,
                         GPtrArray *locks, GError **error)
{
    bool waits = false;
    FOR_EACH (TableName, target, parked->targets) {
        if (only && target != only)
            continue;
        g_autoptr(Group) group = group_store_load(&parked->groups->store, target, error);
        if (!group)
            return false;
        if (!group_lock(group) || !group_last_arrival(group, job->subject->source))
            continue;
        waits = true;
        if (!g_ptr_array_find(locks, target, NULL))
            g_ptr_array_add(locks, target);
    }
    g_autofree char *id = only ? group_lock_id(job->subject->task, only) : NULL;
    return waits || error_set(error, ERROR_NOT_FOUND, "worker %s not waiting for DDL lock%s%s",
                              job->worker->address, id ? " " : "", id ? id : "");
}

/* Fails the jobs that wait for no lock, and makes the first of the others the owner. */
static bool choose_lock(const Parked *parked, const Pb__BreakWorkerDDLLockRequest *request,
                        const GPtrArray *jobs, Unlock *unlock, GError **error)
{
    const char *id = request->removelockid;
    const TableName *only = *id ? parked_find(parked, id) : NULL;
    if (*id && !only)
        return report_not_found(id, error) != NULL;
    g_autoptr(GPtrArray) locks = g_ptr_array_new();
    FOR_EACH (Job, job, jobs)
        if (list_awaited(parked, job, only, locks, &job->error) && !unlock->owner)
            unlock->owner = job->subject->source;
    unlock->target = locks->len == 1 ? locks->pdata[0] : NULL;
    if (locks->len <= 1)
        return true;
    error_report(error, ERROR_ARGUMENT, "%u locks are open there", locks->len);
    return error_set_hint(error, "name one with --remove-id; `show-ddl-locks` lists them");
}

bool api_break_ddl_lock(RpcCall *call, const Pb__BreakWorkerDDLLockRequest *request,
                        Pb__BreakWorkerDDLLockResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster =
        check_break_request(request, error) ? cluster_load(api_store(call), error) : NULL;
    g_autoptr(GPtrArray) jobs =
        cluster ? jobs_select(cluster, request->task, request->workers, request->n_workers, error)
                : NULL;
    g_auto(Parked) parked = {0};
    if (!jobs || !parked_read(&parked, call, cluster, request->task, error))
        return false;
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    FOR_EACH (const Job, job, jobs)
        g_ptr_array_add(sources, job->subject->source);
    Unlock unlock = {parked.groups,     NULL, parked.jobs, call->cancel, .skip = request->skipddl,
                     .sources = sources};
    if (!choose_lock(&parked, request, jobs, &unlock, error))
        return false;
    g_auto(UnlockOutcome) outcome = {0};
    bool acts = request->execddl || request->skipddl;
    if (unlock.target && acts && !unlock_round(&unlock, &outcome, error))
        return false;
    reply->msg = acts ? message_string(call->arena, outcome.note)
                      : "warning: --remove-id alone has no effect: a worker keeps no lock of its "
                        "own; add --exec or --skip";
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(
            call->arena, reply, workers,
            job_entry(jobs->pdata[i], call->arena, &pb__common_worker_response__descriptor));
    return true;
}
