/* throttle. What it sets is stored beside the task's file, so no subtask starts again for it. */
#include "lib/base/error.h"
#include "lib/daemon/throttle_message.h"
#include "master/api/api.h"

static int64_t newer(int64_t change, int64_t stored)
{
    return change >= 0 ? change : stored;
}

static bool check_changes(const Pb__SubtaskSpec *subtask, const ThrottleOverrides *changes,
                          GError **error)
{
    if (changes->busy_threads > INT32_MAX)
        return error_set(error, ERROR_ARGUMENT, "--busy-threads takes up to %d", INT32_MAX);
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(subtask->config), subtask->task, error);
    if (!task || changes->max_replica_lag_ms <= 0 || task->throttle.replicas->len > 0)
        return task != NULL;
    error_report(error, ERROR_ARGUMENT, "task %s names no replicas whose lag could be watched",
                 subtask->task);
    return error_set_hint(error, "list them under throttle.replicas in the task's file, and run "
                                 "update-task");
}

static bool store_changes(Cluster *cluster, void *data, GError **error)
{
    const Pb__ThrottleRequest *request = data;
    ThrottleOverrides changes = throttle_overrides_from_message(request->changes);
    FOR_EACH (Pb__SubtaskSpec, subtask, cluster->subtasks) {
        if (!g_str_equal(subtask->task, request->name))
            continue;
        if (subtask == cluster_task(cluster, request->name) &&
            !check_changes(subtask, &changes, error))
            return false;
        ThrottleOverrides stored = throttle_overrides_from_message(subtask->throttle);
        subtask->throttle = throttle_overrides_to_message(
            cluster->arena,
            &(ThrottleOverrides){newer(changes.rows_per_second, stored.rows_per_second),
                                 newer(changes.bytes_per_second, stored.bytes_per_second),
                                 newer(changes.busy_threads, stored.busy_threads),
                                 newer(changes.max_replica_lag_ms, stored.max_replica_lag_ms)});
    }
    return true;
}

static bool push(Job *job, const void *cluster, GError **error)
{
    return job_push(job, cluster, error);
}

static void tell_workers(RpcCall *call, const Cluster *cluster, GPtrArray *jobs, char **msg)
{
    jobs_run(jobs, push, cluster, call->cancel);
    FOR_EACH (const Job, job, jobs)
        if (job->error)
            *msg = message_printf(
                call->arena, "%s%swarning: source %s gets the limits when its worker is back: %s",
                *msg, **msg ? "\n" : "", job->subject->source, job->error->message);
}

static bool describe(Arena *arena, const Pb__SubtaskSpec *subtask, Pb__ThrottleResponse *reply,
                     GError **error)
{
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(subtask->config), subtask->task, error);
    if (!task)
        return false;
    ThrottleLimits limits = throttle_limits_with(&task->throttle, subtask->throttle);
    g_autofree char *lag = throttle_format_lag(limits.max_replica_lag_ms);
    reply->rowspersecond = limits.rows_per_second;
    reply->bytespersecond = limits.bytes_per_second;
    reply->busythreads = limits.busy_threads;
    reply->maxreplicalag = message_string(arena, lag);
    FOR_EACH (const DbConfig, replica, task->throttle.replicas)
        MESSAGE_APPEND(arena, reply, replicas,
                       message_printf(arena, "%s:%u", replica->host, replica->port));
    return true;
}

bool api_throttle(RpcCall *call, const Pb__ThrottleRequest *request, Pb__ThrottleResponse *reply,
                  GError **error)
{
    g_autoptr(Cluster) cluster =
        request->changes ? cluster_update(api_store(call), store_changes, (void *)request, error)
                         : cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? jobs_select(cluster, request->name, NULL, 0, error) : NULL;
    if (!jobs)
        return false;
    if (request->changes) {
        if (!throttles_refresh(api_master(call)->throttles, request->name, error))
            return false;
        tell_workers(call, cluster, jobs, &reply->msg);
    }
    return describe(call->arena, cluster_task(cluster, request->name), reply, error);
}
