/* transfer-source. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "master/api/api.h"
#include "master/schedule/scheduler.h"

enum {
    RELEASE_MS = 5000, /* for the old worker to stop; after that, the new one's claim ends it */
};

typedef struct {
    const Pb__TransferSourceRequest *request;
    GPtrArray *from; /* one Job, or none if the source is there already */
    GPtrArray *to;   /* a Job for the source, then one for each of its subtasks */
} SourceTransfer;

static bool move_source(Cluster *cluster, void *data, GError **error)
{
    const SourceTransfer *transfer = data;
    const Pb__TransferSourceRequest *request = transfer->request;
    g_ptr_array_set_size(transfer->from, 0);
    g_ptr_array_set_size(transfer->to, 0);
    Pb__SourceSpec *source = cluster_source(cluster, request->source);
    const Pb__WorkerRecord *worker = scheduler_find_worker(cluster, request->worker);
    if (!source || !worker) {
        error_report(error, ERROR_NOT_FOUND, "%s %s not exists",
                     source ? "dm-worker with name" : "source config with ID",
                     source ? request->worker : request->source);
        return error_set_hint(error, "`list-member` shows the workers and their sources");
    }
    const Pb__WorkerRecord *present = cluster_worker_of(cluster, source);
    if (present == worker)
        return true;
    if (source->pinned) {
        error_report(error, ERROR_UNSUPPORTED,
                     "source %s is bound to worker %s by [[deploy]] or by that worker's file",
                     source->id, present->name);
        return error_set_hint(error, "stop it, take it out of those files, and create it again");
    }
    scheduler_bind(cluster, source, worker, scheduler_now());
    jobs_add(transfer->from, present, source, NULL);
    jobs_add(transfer->to, worker, source, NULL);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks)
        if (g_str_equal(subtask->source, source->id))
            jobs_add(transfer->to, worker, source, subtask);
    return true;
}

/* Tries the source from the new worker, and saves nothing. */
static bool rehearse(RpcCall *call, SourceTransfer *transfer, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster || !move_source(cluster, transfer, error))
        return false;
    if (transfer->to->len == 0)
        return true;
    Job *job = g_ptr_array_index(transfer->to, 0);
    job->cancel = call->cancel;
    if (job_check_alive(job, NULL, error))
        return job_check_source(job, cluster, error);
    g_prefix_error(error, "worker %s is offline: ", job->worker->name);
    return false;
}

static bool release(Job *job, const void *cluster, GError **error)
{
    Pb__AwaitRequest request = PB__AWAIT_REQUEST__INIT;
    request.subject = job->subject;
    request.gone = true;
    return !job->worker->offline && job_push(job, cluster, error) &&
           job_call(job, "Await", &request, RELEASE_MS, error);
}

bool api_transfer_source(RpcCall *call, const Pb__TransferSourceRequest *request,
                         G_GNUC_UNUSED Pb__TransferSourceResponse *reply, GError **error)
{
    g_autoptr(GPtrArray) from = jobs_new();
    g_autoptr(GPtrArray) to = jobs_new();
    SourceTransfer transfer = {request, from, to};
    g_autoptr(Cluster) cluster =
        rehearse(call, &transfer, error)
            ? cluster_update(api_store(call), move_source, &transfer, error)
            : NULL;
    if (!cluster || to->len == 0)
        return cluster != NULL;
    log_info("source %s has moved to worker %s", request->source,
             ((Job *)to->pdata[0])->worker->name);
    jobs_run(from, release, cluster, call->cancel);
    const GError *failure = jobs_run(to, job_converge, cluster, call->cancel);
    if (!failure)
        return true;
    g_propagate_prefixed_error(error, g_error_copy(failure),
                               "source %s has moved from worker %s, but has not started: ",
                               request->source, ((Job *)from->pdata[0])->worker->name);
    return false;
}
