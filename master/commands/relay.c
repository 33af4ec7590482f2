/* pause-relay, resume-relay, start-relay, stop-relay, purge-relay and switch-relay-master. */
#include "lib/base/error.h"
#include "lib/daemon/daemon.h"
#include "master/api/api.h"
#include "master/schedule/scheduler.h"
#include "master/task/change.h"

static GPtrArray *select_sources(const Cluster *cluster, char *const *selectors, size_t count,
                                 GError **error)
{
    if (count > 0)
        return jobs_select(cluster, NULL, selectors, count, error);
    error_report(error, ERROR_ARGUMENT, "must specify at least one DM-worker (`-w` / `--worker`)");
    error_set_hint(error, "--source names a source in place of its worker");
    return NULL;
}

typedef struct {
    const Cluster *cluster;
    Pb__Stage needed;
} StageCheck;

/* Only the worker knows of a pause by error. A relay with an error may be paused by hand too. */
static bool check_stage(Job *job, const void *data, GError **error)
{
    const StageCheck *check = data;
    if (cluster_source(check->cluster, job->subject->source)->relay_paused)
        return daemon_check_stage(PB__STAGE__Paused, check->needed, error);
    if (check->needed == PB__STAGE__Running)
        return true;
    if (!job_call(job, "QueryStatus", job->subject, JOB_QUICK_MS, error))
        return false;
    const Pb__RelayStatus *relay = ((const Pb__QueryStatusResponse *)job->reply)->relaystatus;
    return daemon_check_stage(relay ? relay->stage : PB__STAGE__InvalidStage, check->needed, error);
}

static bool set_paused(G_GNUC_UNUSED const Cluster *cluster, Pb__SourceSpec *source,
                       const void *data, G_GNUC_UNUSED GError **error)
{
    source->relay_paused = *(const bool *)data;
    return true;
}

bool api_operate_worker_relay(RpcCall *call, const Pb__OperateWorkerRelayRequest *request,
                              Pb__OperateWorkerRelayResponse *reply, GError **error)
{
    reply->op = request->op;
    bool pause = request->op == PB__RELAY_OP__PauseRelay;
    if (!pause && request->op != PB__RELAY_OP__ResumeRelay)
        return error_set(error, ERROR_UNSUPPORTED,
                         "OperateWorkerRelayTask can only pause and resume");
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? select_sources(cluster, request->workers, request->n_workers, error) : NULL;
    if (!jobs)
        return false;
    jobs_run(jobs, check_stage,
             &(StageCheck){cluster, pause ? PB__STAGE__Running : PB__STAGE__Paused}, call->cancel);
    SourceChange change = {pause ? "pause the relay" : "resume the relay", set_paused, &pause};
    if (!change_sources(api_store(call), jobs, &change, call->cancel, error))
        return false;
    for (guint i = 0; i < jobs->len; i++) {
        Pb__OperateRelayResponse *entry = job_entry(g_ptr_array_index(jobs, i), call->arena,
                                                    &pb__operate_relay_response__descriptor);
        entry->op = request->op;
        MESSAGE_APPEND(call->arena, reply, workers, entry);
    }
    return true;
}

static bool set_wish(const Cluster *cluster, Pb__SourceSpec *source, const void *data,
                     GError **error)
{
    const Pb__OperateRelayRequest *request = data;
    const Pb__WorkerRecord *worker = cluster_worker_of(cluster, source);
    for (size_t i = 0; i < request->n_worker; i++) {
        if (scheduler_worker_is(worker, request->worker[i]))
            continue;
        error_report(error, ERROR_UNSUPPORTED,
                     "the relay of source %s is on worker %s, and %s can keep none for it",
                     source->id, worker->name, request->worker[i]);
        return error_set_hint(error, "name no worker: one that takes the source over fetches "
                                     "what it needs");
    }
    bool start = request->op == PB__RELAY_OP_V2__StartRelayV2;
    source->relay_wish = start ? PB__RELAY_WISH__RelayStarted : PB__RELAY_WISH__RelayStopped;
    source->relay_paused = source->relay_paused && !start;
    return true;
}

bool api_operate_relay(RpcCall *call, const Pb__OperateRelayRequest *request,
                       Pb__OperateSourceRelayResponse *reply, GError **error)
{
    bool start = request->op == PB__RELAY_OP_V2__StartRelayV2;
    if (!start && request->op != PB__RELAY_OP_V2__StopRelayV2)
        return error_set(error, ERROR_UNSUPPORTED, "OperateRelay can only start and stop");
    if (!*request->source)
        return error_set(error, ERROR_ARGUMENT, "must specify one source (`-s` / `--source`)");
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? jobs_select(cluster, NULL, &request->source, 1, error) : NULL;
    SourceChange change = {start ? "start the relay" : "stop the relay", set_wish, request};
    if (!jobs || !change_sources(api_store(call), jobs, &change, call->cancel, error))
        return false;
    FOR_EACH (const Job, job, jobs) {
        const Pb__SubtaskSpec *user = cluster_subtask(cluster, job->subject->source, NULL);
        if (user && !start)
            reply->msg = message_printf(call->arena,
                                        "warning: task %s reads the relay, so it goes on fetching "
                                        "until the source's last task is stopped",
                                        user->task);
        MESSAGE_APPEND(call->arena, reply, sources,
                       job_entry(job, call->arena, &pb__common_source_response__descriptor));
    }
    return true;
}

static bool purge(Job *job, const void *request, GError **error)
{
    Pb__PurgeRelayRequest envelope = PB__PURGE_RELAY_REQUEST__INIT;
    envelope.subject = job->subject;
    envelope.request = message_copy(job->arena, request);
    return job_call(job, "PurgeRelay", &envelope, JOB_SLOW_MS, error);
}

bool api_purge_relay(RpcCall *call, const Pb__PurgeWorkerRelayRequest *request,
                     Pb__PurgeWorkerRelayResponse *reply, GError **error)
{
    if (!*request->filename && request->time <= 0 && !request->inactive)
        return error_set(error, ERROR_ARGUMENT, "must specify the name of the relay log file");
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? select_sources(cluster, request->workers, request->n_workers, error) : NULL;
    if (!jobs)
        return false;
    if (*request->filename && jobs->len > 1) {
        error_report(error, ERROR_ARGUMENT, "a file belongs to one source, and %u are selected",
                     jobs->len);
        return error_set_hint(error, "name one with --source");
    }
    jobs_run(jobs, purge, request, call->cancel);
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, workers,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__common_worker_response__descriptor));
    return true;
}

static bool switch_server(Job *job, G_GNUC_UNUSED const void *data, GError **error)
{
    return job_call(job, "SwitchRelay", job->subject, JOB_SLOW_MS, error);
}

bool api_switch_relay_master(RpcCall *call, const Pb__SwitchWorkerRelayMasterRequest *request,
                             Pb__SwitchWorkerRelayMasterResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs =
        cluster ? select_sources(cluster, request->workers, request->n_workers, error) : NULL;
    if (!jobs)
        return false;
    jobs_run(jobs, switch_server, NULL, call->cancel);
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, workers,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__common_worker_response__descriptor));
    return true;
}
