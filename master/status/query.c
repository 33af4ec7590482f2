/* query-status, query-error and wait-synced. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/daemon/throttle_message.h"
#include "master/api/api.h"
#include "master/resync/resyncs.h"
#include "master/task/switch_record.h"

enum {
    MIN_ROUND_MS = 100, /* of wait-synced, against a worker that fails at once */
    LAST_ROUND_MS = 1500,
    OFFLINE_WORKER_MS = 1000, /* one that is frozen must not hold up the others' status */
};

static bool query(Job *job, const void *method, GError **error)
{
    return job_call(job, method, job->subject,
                    job->worker->offline ? OFFLINE_WORKER_MS : JOB_QUICK_MS, error);
}

static GPtrArray *query_workers(RpcCall *call, const Cluster *cluster, const char *method,
                                const char *task, char *const *selectors, size_t selector_count,
                                GError **error)
{
    GPtrArray *jobs = jobs_select(cluster, *task ? switch_running_task(cluster, task) : NULL,
                                  selectors, selector_count, error);
    if (jobs)
        jobs_run(jobs, query, method, call->cancel);
    return jobs;
}

/* A worker that does not answer must not make its tasks vanish from the list. */
static void list_unheard_subtasks(Arena *arena, const Cluster *cluster, const Pb__Subject *subject,
                                  Pb__QueryStatusResponse *entry)
{
    entry->relaystatus = message_new(arena, &pb__relay_status__descriptor);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        if (!g_str_equal(subtask->source, subject->source) ||
            (*subject->task && !g_str_equal(subtask->task, subject->task)))
            continue;
        Pb__SubTaskStatus *status = message_new(arena, &pb__sub_task_status__descriptor);
        status->name = message_string(arena, subtask->task);
        status->status_case = PB__SUB_TASK_STATUS__STATUS_MSG;
        status->msg = "no word from its worker";
        MESSAGE_APPEND(arena, entry, subtaskstatus, status);
    }
}

static void add_own_holds(RpcCall *call, Pb__QueryStatusResponse *entry)
{
    for (size_t i = 0; i < entry->n_subtaskstatus; i++) {
        Pb__SubTaskStatus *status = entry->subtaskstatus[i];
        ThrottleHold hold = throttles_hold(api_master(call)->throttles, status->name);
        throttle_hold_report(call->arena, &hold, status);
    }
}

static void add_switch_notices(RpcCall *call, const Cluster *cluster, const char *task, char **msg)
{
    FOR_EACH (const Pb__SwitchRecord, record, cluster->switches) {
        const char *notice = switch_notice(call->arena, record->state);
        if (*notice &&
            (!*task || g_str_equal(task, record->state->task) ||
             g_str_equal(task, record->state->nexttask) || g_str_equal(task, record->leadingtask)))
            *msg = message_printf(call->arena, "%s%swarning: %s", *msg, **msg ? "\n" : "", notice);
    }
}

bool api_query_status(RpcCall *call, const Pb__QueryStatusListRequest *request,
                      Pb__QueryStatusListResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster)
        return false;
    g_autoptr(GPtrArray) jobs = query_workers(call, cluster, "QueryStatus", request->name,
                                              request->workers, request->n_workers, error);
    FOR_EACH (const Job, job, jobs) {
        Pb__QueryStatusResponse *entry =
            job_entry(job, call->arena, &pb__query_status_response__descriptor);
        if (job->error)
            list_unheard_subtasks(call->arena, cluster, job->subject, entry);
        add_own_holds(call, entry);
        MESSAGE_APPEND(call->arena, reply, workers, entry);
    }
    add_switch_notices(call, cluster, request->name, &reply->msg);
    if (!jobs && *reply->msg)
        error_set_hint(error, "%s", reply->msg);
    return jobs != NULL;
}

bool api_query_error(RpcCall *call, const Pb__QueryErrorListRequest *request,
                     Pb__QueryErrorListResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster)
        return false;
    g_autoptr(GPtrArray) jobs = query_workers(call, cluster, "QueryError", request->name,
                                              request->workers, request->n_workers, error);
    for (guint i = 0; jobs && i < jobs->len; i++) {
        Pb__QueryErrorResponse *entry = job_entry(g_ptr_array_index(jobs, i), call->arena,
                                                  &pb__query_error_response__descriptor);
        if (!entry->relayerror)
            entry->relayerror = message_new(call->arena, &pb__relay_error__descriptor);
        MESSAGE_APPEND(call->arena, reply, workers, entry);
    }
    return jobs != NULL;
}

typedef struct {
    const Master *master;
    int64_t start_ms;
    int64_t deadline_ms;
    Cancel *give_up; /* fires when the caller goes, or a subtask will never get there */
} SyncedWait;

/* Reads the store anew, as the task may have been paused or stopped, or its worker have moved.
 * Leaves the worker's reply in the round's one job. */
static GPtrArray *wait_one_round(const SyncedWait *wait, const Pb__WaitAppliedRequest *request,
                                 GError **error)
{
    const Pb__Subject *subject = request->subject;
    g_autoptr(Cluster) cluster = cluster_load(wait->master->store, error);
    if (!cluster)
        return NULL;
    const Pb__SubtaskSpec *subtask = cluster_subtask(cluster, subject->source, subject->task);
    const Pb__SourceSpec *source = cluster_source(cluster, subject->source);
    if (!subtask || !source || subtask->stage == PB__STAGE__Paused) {
        error_report(error, ERROR_NOT_RUNNING, "task %s is %s on source %s", subject->task,
                     subtask ? "Paused" : "Stopped", subject->source);
        shell_word_hint(error, subtask ? "resume-task %s" : "start task %s again", subject->task);
        return NULL;
    }
    g_autoptr(GPtrArray) round = jobs_new();
    Job *job = jobs_add(round, cluster_worker_of(cluster, source), source, subtask);
    job->cancel = wait->give_up;
    int64_t timeout_ms = CLAMP(wait->deadline_ms - clock_now_ms(), LAST_ROUND_MS, JOB_QUICK_MS);
    return job_call(job, "WaitApplied", request, timeout_ms, error) ? g_steal_pointer(&round)
                                                                    : NULL;
}

/* A broken call is ERROR_RPC, and is what a worker's death looks like. */
static bool is_worth_waiting_out(const GError *error)
{
    return error_is_transient(error) || error_is(error, ERROR_RPC);
}

static const char *obstacle_of(const SyncedWait *wait, Job *job,
                               const Pb__WaitAppliedResponse *reply)
{
    ThrottleHold hold = throttles_hold(wait->master->throttles, job->subject->task);
    return reply->resyncing ? throttle_hold_append(job->arena, &hold, reply->obstacle)
                            : reply->obstacle;
}

static bool wait_for_subtask(Job *job, const void *data, GError **error)
{
    const SyncedWait *wait = data;
    Pb__WaitAppliedRequest request = PB__WAIT_APPLIED_REQUEST__INIT;
    request.subject = job->subject;
    Pb__CommonWorkerResponse *entry =
        message_new(job->arena, &pb__common_worker_response__descriptor);
    for (;;) {
        int64_t round_start_ms = clock_now_ms();
        request.elapsed_ms = (uint64_t)MAX(round_start_ms - wait->start_ms - 1, 0);
        g_autoptr(GError) fault = NULL;
        g_autoptr(GPtrArray) round = wait_one_round(wait, &request, &fault);
        const Pb__WaitAppliedResponse *reply = round ? ((Job *)round->pdata[0])->reply : NULL;
        if (reply && *reply->caveat)
            entry->msg = message_string(job->arena, reply->caveat);
        if (reply && reply->applied) {
            job->reply = entry;
            return true;
        }
        if (!reply && !is_worth_waiting_out(fault)) {
            cancel_fire(wait->give_up);
            return error_move(error, &fault);
        }
        if (reply && reply->resyncing)
            resyncs_wake(wait->master->resyncs, job->subject->task);
        if (reply && reply->end && !request.end)
            request.end = message_copy(job->arena, reply->end);
        if (clock_now_ms() >= wait->deadline_ms)
            return error_set(error, ERROR_TIMEOUT, "timed out waiting for source %s: %s",
                             job->subject->source,
                             reply ? obstacle_of(wait, job, reply) : fault->message);
        if (!cancel_sleep(wait->give_up, MAX(round_start_ms + MIN_ROUND_MS - clock_now_ms(), 0),
                          error))
            return false;
    }
}

static void fire(void *cancel)
{
    cancel_fire(cancel);
}

/* The failure that says most: a time-out or a cancellation may only follow from another. */
static const GError *main_failure(const GPtrArray *jobs)
{
    const GError *found = NULL;
    FOR_EACH (const Job, job, jobs) {
        const GError *error = job->error;
        if (error && !error_is(error, ERROR_CANCELLED) && !error_is(error, ERROR_TIMEOUT))
            return error;
        if (!found)
            found = error;
    }
    return found;
}

bool api_wait_synced(RpcCall *call, const Pb__WaitSyncedRequest *request,
                     Pb__WaitSyncedResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? jobs_select(cluster, switch_running_task(cluster, request->name), NULL, 0, error)
                : NULL;
    if (!jobs)
        return false;
    g_autoptr(Cancel) give_up = cancel_new();
    SyncedWait wait = {api_master(call), clock_now_ms(), INT64_MAX, give_up};
    if (request->timeoutseconds)
        wait.deadline_ms = wait.start_ms + (int64_t)request->timeoutseconds * 1000;
    cancel_watch(call->cancel, fire, give_up);
    jobs_run(jobs, wait_for_subtask, &wait, give_up);
    cancel_unwatch(call->cancel, give_up);

    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, workers,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__common_worker_response__descriptor));
    const GError *failure = main_failure(jobs);
    for (guint i = 0; !failure && i < jobs->len; i++)
        if (*reply->workers[i]->msg)
            reply->msg = message_printf(call->arena, "%s%s%s", reply->msg, *reply->msg ? "\n" : "",
                                        reply->workers[i]->msg);
    reply->timedout = error_is(failure, ERROR_TIMEOUT);
    if (failure)
        g_propagate_error(error, g_error_copy(failure));
    return !failure;
}
