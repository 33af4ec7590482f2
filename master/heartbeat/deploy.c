#include "master/heartbeat/deploy.h"

#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/config/server.h"
#include "master/schedule/scheduler.h"

enum {
    PERIOD_MS = 1000,
    RETRY_MS = 200,
};

const char *deploy_worker_of(const GPtrArray *deployments, const char *source_id)
{
    FOR_EACH (const Deployment, deployment, deployments)
        if (g_str_equal(deployment->source_id, source_id))
            return deployment->worker_addr;
    return NULL;
}

bool deploy_adopt_source(const GPtrArray *deployments, Cluster *cluster,
                         const Pb__WorkerRecord *worker, const Pb__HeartbeatRequest *offer,
                         GError **error)
{
    g_autoptr(SourceConfig) config =
        source_config_parse(slice_of_string(offer->sourceconfig), offer->sourceid, error);
    if (!config)
        return false;
    Pb__SourceSpec *source = cluster_source(cluster, config->source_id);
    const char *rightful = deploy_worker_of(deployments, config->source_id);
    if (!rightful && source)
        rightful = cluster_worker_of(cluster, source)->address;
    if (rightful && !g_str_equal(rightful, worker->address)) {
        error_report(error, ERROR_EXISTS, "source %s belongs to the worker at %s, not at %s",
                     config->source_id, rightful, worker->address);
        return error_set_hint(error, "correct the worker's source-id, or the master's [[deploy]]");
    }
    if (!source) {
        source = message_new(cluster->arena, &pb__source_spec__descriptor);
        source->id = message_string(cluster->arena, config->source_id);
        g_ptr_array_add(cluster->sources, source);
    }
    source->config = offer->sourceconfig;
    source->pinned = true;
    if (!g_str_equal(source->worker_id, worker->id))
        scheduler_bind(cluster, source, worker, scheduler_now());
    return true;
}

typedef struct {
    Master *master;
    const Deployment *deployment;
    Cancel *stop;
    pthread_t thread;
    Arena *arena; /* holds the next */
    Pb__HeartbeatResponse *last_reply;
} Visitor;

struct Visits {
    Cancel *stop;
    Visitor *visitors;
    guint started;
};

static bool visit(Visitor *visitor, GError **error)
{
    const Deployment *deployment = visitor->deployment;
    Pb__WorkerRecord worker = PB__WORKER_RECORD__INIT;
    Pb__VisitRequest request = PB__VISIT_REQUEST__INIT;
    request.last_reply = g_steal_pointer(&visitor->last_reply);
    request.address = worker.address = deployment->worker_addr;
    g_autoptr(GPtrArray) jobs = jobs_new();
    Job *job = jobs_add(jobs, &worker, NULL, NULL);
    job->cancel = visitor->stop;
    if (!job_call(job, "Visit", &request, JOB_QUICK_MS, error))
        return false;
    const Pb__HeartbeatRequest *heartbeat = ((const Pb__VisitResponse *)job->reply)->heartbeat;
    if (!heartbeat)
        return true;
    if (*heartbeat->sourceid && !g_str_equal(heartbeat->sourceid, deployment->source_id))
        return error_set(error, ERROR_CONFIG, "its file has source-id %s", heartbeat->sourceid);
    RpcCall call = {.data = visitor->master,
                    .arena = job->arena,
                    .peer = "this master's visit",
                    .cancel = visitor->stop};
    Pb__HeartbeatResponse reply = PB__HEARTBEAT_RESPONSE__INIT;
    if (!api_heartbeat(&call, heartbeat, &reply, error))
        return false;
    arena_reset(visitor->arena);
    visitor->last_reply = message_copy(visitor->arena, &reply);
    return true;
}

static void *keep_visiting(void *data)
{
    Visitor *visitor = data;
    g_autoptr(Arena) arena = visitor->arena = arena_new();
    int logged_code = 0; /* of the last failure, so that an outage is logged once */
    do {
        g_autoptr(GError) error = NULL;
        if (master_leads(visitor->master) && !visit(visitor, &error) &&
            error->code != logged_code && !cancel_fired(visitor->stop))
            log_warn("[[deploy]] worker %s for source %s: %s", visitor->deployment->worker_addr,
                     visitor->deployment->source_id, error->message);
        logged_code = error ? error->code : 0;
    } while (cancel_sleep(visitor->stop, logged_code ? RETRY_MS : PERIOD_MS, NULL));
    return NULL;
}

Visits *visits_start(Master *master, GError **error)
{
    g_autoptr(Visits) visits = g_new0(Visits, 1);
    visits->stop = cancel_new();
    visits->visitors = g_new0(Visitor, master->deployments->len);
    for (; visits->started < master->deployments->len; visits->started++) {
        Visitor *visitor = &visits->visitors[visits->started];
        *visitor = (Visitor){.master = master,
                             .deployment = g_ptr_array_index(master->deployments, visits->started),
                             .stop = visits->stop};
        if (!thread_start(&visitor->thread, keep_visiting, visitor, error))
            return NULL;
    }
    return g_steal_pointer(&visits);
}

void visits_free(Visits *visits)
{
    cancel_fire(visits->stop);
    for (guint i = 0; i < visits->started; i++)
        pthread_join(visits->visitors[i].thread, NULL);
    g_free(visits->visitors);
    cancel_free(visits->stop);
    g_free(visits);
}
