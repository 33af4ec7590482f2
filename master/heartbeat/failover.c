#include "master/heartbeat/failover.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "master/schedule/scheduler.h"

enum {
    PERIOD_MS = 1000,
    ALERT_PERIOD_MS = 250, /* while a worker is overdue */
    CALL_MS = 1500,
};

struct Failover {
    const Master *master;
    void (*on_dismissed)(void);
    Cancel *stop;
    pthread_t thread;
    bool has_read_store;
    GError *dismissal;
};

static WorkerHealth health_of(const Pb__WorkerRecord *worker, Liveness *liveness)
{
    return scheduler_health(worker, liveness, scheduler_now());
}

static bool push(Job *job, const void *cluster, GError **error)
{
    return job_call(job, "Assign", cluster_assignment(cluster, job->worker, job->arena), CALL_MS,
                    error);
}

typedef struct {
    const Master *master;
    const Pb__ClusterHead *head;
} Inquiry;

/* A worker that only cannot reach a master keeps its sources, and is kept up to date. A worker that
 * holds no assignment of ours is not working for us, and may be another cluster's by now. */
static bool inquire(Job *job, const void *data, GError **error)
{
    const Inquiry *inquiry = data;
    job_call(job, "Identify", &(Pb__Nothing)PB__NOTHING__INIT, CALL_MS, NULL);
    const Pb__WorkerIdentity *identity = job->reply;
    if (!identity || !g_str_equal(identity->name, job->worker->name) ||
        !g_str_equal(identity->cluster_id, inquiry->head->id)) {
        liveness_missed(inquiry->master->liveness, job->worker->id, clock_now_ms());
        return true;
    }
    liveness_heard(inquiry->master->liveness, job->worker->id, clock_now_ms());
    if (identity->revision >= inquiry->head->revision)
        return true;
    g_autoptr(Cluster) cluster = cluster_load(inquiry->master->store, error);
    return cluster && push(job, cluster, error);
}

/* Returns whether there was a worker to call. */
static bool inquire_after_overdue(const Failover *failover, const Cluster *roster)
{
    g_autoptr(GPtrArray) jobs = jobs_new();
    FOR_EACH (const Pb__WorkerRecord, worker, roster->workers)
        if (!worker->offline && health_of(worker, failover->master->liveness) != WORKER_ALIVE)
            jobs_add(jobs, worker, NULL, NULL);
    jobs_run(jobs, inquire, &(Inquiry){failover->master, roster->head}, failover->stop);
    return jobs->len > 0;
}

typedef struct {
    const Master *master;
    GPtrArray *lost;  /* Job, for a worker */
    GPtrArray *moved; /* Job, for a source on its new worker */
} FailoverResult;

static bool reschedule(Cluster *cluster, void *data, G_GNUC_UNUSED GError **error)
{
    FailoverResult *outcome = data;
    const Master *master = outcome->master;
    g_ptr_array_set_size(outcome->lost, 0);
    g_ptr_array_set_size(outcome->moved, 0);
    g_autoptr(GPtrArray) lost = scheduler_mark_lost(cluster, master->liveness, scheduler_now());
    for (guint i = 0; i < lost->len; i++)
        jobs_add(outcome->lost, lost->pdata[i], NULL, NULL);
    g_autoptr(GPtrArray) moved = scheduler_rescue(cluster, master->liveness, scheduler_now());
    for (guint i = 0; i < moved->len; i++)
        jobs_add(outcome->moved, cluster_worker_of(cluster, moved->pdata[i]), moved->pdata[i],
                 NULL);
    return true;
}

static bool needs_rescheduling(const Master *master, const Cluster *roster)
{
    FOR_EACH (const Pb__WorkerRecord, worker, roster->workers)
        if (worker->offline || health_of(worker, master->liveness) == WORKER_LOST)
            return true;
    return false;
}

static bool take_round(Failover *failover, bool *alert, GError **error)
{
    const Master *master = failover->master;
    g_autoptr(Cluster) roster = cluster_load_roster(master->store, error);
    if (!roster)
        return false;
    failover->has_read_store = *roster->head->id;
    *alert = inquire_after_overdue(failover, roster);
    if (cancel_fired(failover->stop) || !needs_rescheduling(master, roster))
        return true;

    g_autoptr(GPtrArray) lost = jobs_new();
    g_autoptr(GPtrArray) moved = jobs_new();
    g_autoptr(Cluster) cluster =
        cluster_update(master->store, reschedule, &(FailoverResult){master, lost, moved}, error);
    if (!cluster)
        return false;
    FOR_EACH (const Job, job, lost)
        log_warn("worker %s at %s is offline", job->worker->name, job->worker->address);
    FOR_EACH (const Job, job, moved)
        log_info("source %s has moved to worker %s", job->subject->source, job->worker->name);
    jobs_run(moved, push, cluster, failover->stop); /* or its next heartbeat fetches that */
    return true;
}

/* A follower with the wrong key should say so now, and not on the day when it is needed. */
static bool stand_by(Failover *failover, bool *alert, GError **error)
{
    liveness_reset(failover->master->liveness);
    if (!failover->has_read_store) {
        g_autoptr(Cluster) roster = cluster_load_roster(failover->master->view, error);
        if (!roster)
            return false;
        failover->has_read_store = *roster->head->id;
    }
    *alert = failover->has_read_store; /* a new leader then starts counting sooner */
    return true;
}

static void *keep_watch(void *data)
{
    Failover *failover = data;
    int logged_code = 0; /* of the last failure, so that an outage is logged once */
    bool alert = false;
    do {
        g_autoptr(GError) error = NULL;
        alert = false;
        bool leads = master_leads(failover->master);
        bool done = (leads ? take_round : stand_by)(failover, &alert, &error);
        if (error_is(error, ERROR_STORE_KEY) || error_is(error, ERROR_FORMAT_VERSION)) {
            failover->dismissal = g_steal_pointer(&error);
            failover->on_dismissed();
            break;
        }
        if (leads && !done && error->code != logged_code)
            log_warn("cannot watch the workers: %s", error->message);
        logged_code = done ? 0 : error->code;
    } while (cancel_sleep(failover->stop, alert ? ALERT_PERIOD_MS : PERIOD_MS, NULL));
    return NULL;
}

static void failover_free(Failover *failover)
{
    cancel_free(failover->stop);
    g_free(failover);
}

Failover *failover_start(const Master *master, void (*on_dismissed)(void), GError **error)
{
    Failover *failover = g_new(Failover, 1);
    *failover = (Failover){.master = master, .on_dismissed = on_dismissed, .stop = cancel_new()};
    if (thread_start(&failover->thread, keep_watch, failover, error))
        return failover;
    failover_free(failover);
    return NULL;
}

bool failover_finish(Failover *failover, GError **error)
{
    cancel_fire(failover->stop);
    pthread_join(failover->thread, NULL);
    bool welcome = !failover->dismissal || error_move(error, &failover->dismissal);
    failover_free(failover);
    return welcome;
}
