/* Workers joining, and catching up with the store. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/rpc/audit.h"
#include "master/api/api.h"
#include "master/heartbeat/deploy.h"
#include "master/resync/resyncs.h"
#include "master/schedule/scheduler.h"
#include "master/task/sharding_operator.h"

static bool holds_this_cluster(const Cluster *cluster, const Pb__HeartbeatRequest *request)
{
    return g_str_equal(request->clusterid, cluster->head->id);
}

typedef struct {
    const Master *master;
    const Pb__HeartbeatRequest *request;
    GError *source_refusal; /* the worker is admitted all the same */
} WorkerAdmission;

static bool same_host(const char *address, const char *other)
{
    const char *port = strrchr(address, ':');
    return port && strncmp(address, other, (size_t)(port - address) + 1) == 0;
}

static void note_started(Cluster *cluster, const Pb__HeartbeatRequest *request)
{
    for (size_t i = 0; i < request->n_started; i++) {
        const Pb__StartedSubtask *started = request->started[i];
        Pb__SubtaskSpec *subtask = cluster_subtask(cluster, started->source, started->task);
        if (subtask && g_str_equal(subtask->run_id, started->runid))
            subtask->has_started = true;
    }
}

static bool admit(Cluster *cluster, void *data, G_GNUC_UNUSED GError **error)
{
    WorkerAdmission *admission = data;
    const Pb__HeartbeatRequest *request = admission->request;
    const Pb__WorkerRecord *namesake = cluster_worker_named(cluster, request->name);
    bool readdressed = namesake && !g_str_equal(namesake->address, request->address);
    bool moved = readdressed && !same_host(namesake->address, request->address);
    Pb__WorkerRecord *worker = scheduler_admit(cluster, request->name, request->address);
    if (readdressed || !holds_this_cluster(cluster, request))
        scheduler_supersede(cluster, worker, moved, scheduler_now());
    worker->keepalive_seconds = request->keepaliveseconds;
    note_started(cluster, request);
    liveness_heard(admission->master->liveness, worker->id, clock_now_ms());
    g_clear_error(&admission->source_refusal);
    if (*request->sourceid)
        deploy_adopt_source(admission->master->deployments, cluster, worker, request,
                            &admission->source_refusal);
    /* The store was put back from a copy. Under its old ID, workers would take it for stale. */
    if (holds_this_cluster(cluster, request) && request->revision > cluster->head->revision)
        cluster->head->id = "";
    return true;
}

static const Pb__WorkerIdentity *identify_at(RpcCall *call, char *address, GError **error)
{
    Pb__WorkerRecord worker = PB__WORKER_RECORD__INIT;
    worker.address = address;
    g_autoptr(GPtrArray) jobs = jobs_new();
    Job *job = jobs_add(jobs, &worker, NULL, NULL);
    job->cancel = call->cancel;
    const Pb__WorkerIdentity *identity = job_identify(job, error);
    return identity ? message_copy(call->arena, identity) : NULL;
}

/* For a worker that the roster does not have under this name at this address. */
static bool check_new_worker(RpcCall *call, const Pb__HeartbeatRequest *request,
                             const Pb__WorkerRecord *namesake, Pb__HeartbeatResponse *reply,
                             GError **error)
{
    const Pb__WorkerIdentity *there = identify_at(call, request->address, error);
    if (there && !g_str_equal(there->name, request->name))
        error_report(error, ERROR_ARGUMENT, "the worker at %s is %s, not %s", request->address,
                     there->name, request->name);
    if (!there || !g_str_equal(there->name, request->name))
        return error_set_hint(error,
                              "give the worker an --advertise-addr that the master can reach");

    const Pb__WorkerIdentity *other = namesake ? identify_at(call, namesake->address, NULL) : NULL;
    reply->nametaken = other && g_str_equal(other->name, request->name) &&
                       !g_str_equal(other->address, request->address);
    if (reply->nametaken) {
        error_report(error, ERROR_EXISTS, "a worker named %s is running at %s", request->name,
                     namesake->address);
        return error_set_hint(error, "stop that one, or give this one another --name");
    }
    return true;
}

bool api_heartbeat(RpcCall *call, const Pb__HeartbeatRequest *request, Pb__HeartbeatResponse *reply,
                   GError **error)
{
    if (!*request->name || !*request->address)
        return error_set(error, ERROR_ARGUMENT, "a worker needs a name and an address");
    if (request->n_spentoperators > 0)
        log_audit("Heartbeat by %s: worker %s has used %zu --sharding operators", call->peer,
                  request->name, request->n_spentoperators);
    if (!sharding_operator_forget(api_store(call), request->spentoperators,
                                  request->n_spentoperators, error))
        return false;
    g_autoptr(Cluster) roster = cluster_load_roster(api_store(call), error);
    if (!roster)
        return false;
    const Pb__WorkerRecord *namesake = cluster_worker_named(roster, request->name);
    bool known = namesake && g_str_equal(namesake->address, request->address);
    const Master *master = api_master(call);
    g_autofree char *masters = master->election ? election_addresses(master->election) : NULL;
    reply->masters = message_string(call->arena, masters);
    for (size_t i = 0; known && i < request->n_resyncingtasks; i++)
        resyncs_wake(master->resyncs, request->resyncingtasks[i]);
    if (known) {
        liveness_heard(master->liveness, namesake->id, clock_now_ms());
        throttles_share(master->throttles, request, call->arena, reply);
    }
    if (known && !namesake->offline && namesake->keepalive_seconds == request->keepaliveseconds &&
        !*request->sourceid && request->n_started == 0 && holds_this_cluster(roster, request) &&
        request->revision == roster->head->revision)
        return true;
    if (!known && !check_new_worker(call, request, namesake, reply, error))
        return false;

    WorkerAdmission admission = {master, request, NULL};
    g_autoptr(Cluster) cluster = cluster_update(api_store(call), admit, &admission, error);
    g_autoptr(GError) source_refusal = admission.source_refusal;
    if (!cluster)
        return false;
    if (cluster->head->revision != roster->head->revision) {
        g_autofree char *description = audit_describe_request(request);
        log_audit("Heartbeat by %s: %s", call->peer, description);
    }
    if (!known || namesake->offline || !holds_this_cluster(cluster, request))
        log_info("worker %s has joined at %s", request->name, request->address);
    g_autoptr(GPtrArray) jobs = jobs_new();
    Job *job = jobs_add(jobs, cluster_worker_named(cluster, request->name), NULL, NULL);
    job->cancel = call->cancel;
    return job_push(job, cluster, error) && (!source_refusal || error_move(error, &source_refusal));
}
