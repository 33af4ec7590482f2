#include "worker/subtask/target_monitor.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"
#include "lib/catalog/definition.h"
#include "stream/events/point.h"

/* A fault shows within PERIOD_MS and SILENCE_MS together. */
enum {
    PERIOD_MS = 2000,
    SILENCE_MS = 5000,
    GIVE_UP_MS = 7000, /* the next connection may reach another server */
};

/* One probe: what the subtask believed at its start, and what the target said. */
typedef struct {
    int64_t began_us; /* 0 for none */
    OwnershipState state;
    BinlogPoint applied;
    bool copied;
    bool for_writing;
    GError *failure;
} Observation;

struct TargetMonitor {
    TargetMonitorOptions options;
    Ownership *ownership;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool closing;
    bool wanted;
    int64_t waiting_since_ms; /* for an answer; 0 if no probe is wanted or under way */
    Observation last;
    Cancel *stop; /* of the attempt, as is the next; NULL outside one */
    Cancel *abort;
    GError *interruption;
};

/* The probe runs on a thread of its own, as a frozen server never ends it. */
typedef struct {
    TargetMonitor *monitor;
    Observation *observation;
    Cancel *cancel;
    bool done;
} PendingProbe;

static void observation_clear(Observation *observation)
{
    binlog_point_clear(&observation->applied);
    g_clear_error(&observation->failure);
}

static GError *report_silence(const TargetMonitor *monitor, const char *what)
{
    const DbConfig *target = syncer_options(monitor->options.syncer)->target;
    GError *error = NULL;
    error_report(&error, ERROR_TIMEOUT, "the target at %s:%u does not answer%s", target->host,
                 target->port, what);
    error_set_hint(&error, "look at that server; the task goes on by itself once it answers");
    return error;
}

static void *run_probe(void *data)
{
    PendingProbe *probe = data;
    Observation *observation = probe->observation;
    syncer_probe_target(probe->monitor->options.syncer, &observation->state,
                        observation->for_writing, probe->cancel, &observation->failure);
    LOCK_SCOPE(&probe->monitor->mutex);
    probe->done = true;
    pthread_cond_broadcast(&probe->monitor->changed);
    return NULL;
}

static void await_probe(TargetMonitor *monitor, const PendingProbe *probe)
{
    int64_t deadline_ms = clock_now_ms() + GIVE_UP_MS;
    LOCK_SCOPE(&monitor->mutex);
    while (!probe->done && !monitor->closing &&
           clock_wait_until(&monitor->changed, &monitor->mutex, deadline_ms))
        continue;
}

/* A commit is counted before its rows count as applied, so the count is read after the position. */
static void observe(TargetMonitor *monitor, Observation *observation)
{
    Loader *loader = monitor->options.loader;
    uint64_t revision = ownership_read(monitor->ownership).revision;
    g_auto(SyncerStatus) status = syncer_status(monitor->options.syncer);
    binlog_point_copy(&observation->applied, &status.oldest_unapplied);
    observation->copied = loader && loader_wait_finished(loader, 0);
    observation->state = ownership_read(monitor->ownership);
    observation->state.revision = revision;

    g_autoptr(Cancel) cancel = cancel_new();
    PendingProbe probe = {monitor, observation, cancel, false};
    pthread_t thread;
    if (!thread_start(&thread, run_probe, &probe, &observation->failure))
        return;
    await_probe(monitor, &probe);
    cancel_fire(cancel);
    pthread_join(thread, NULL);
    if (error_is(observation->failure, ERROR_CANCELLED)) {
        g_clear_error(&observation->failure);
        observation->failure = report_silence(monitor, "");
    }
}

/* False once it is closing. */
static bool begin_probe(TargetMonitor *monitor, Observation *observation)
{
    LOCK_SCOPE(&monitor->mutex);
    int64_t due_ms = clock_now_ms() + PERIOD_MS;
    while (!monitor->wanted && !monitor->closing) {
        if (clock_wait_until(&monitor->changed, &monitor->mutex, due_ms))
            continue;
        monitor->wanted = monitor->stop != NULL;
        due_ms = clock_now_ms() + PERIOD_MS;
    }
    monitor->wanted = false;
    if (!monitor->waiting_since_ms)
        monitor->waiting_since_ms = clock_now_ms();
    observation->began_us = g_get_monotonic_time();
    observation->for_writing = monitor->stop != NULL;
    return !monitor->closing;
}

/* Takes observation. True if it has found a loss that no attempt is there to repair. */
static bool end_probe(TargetMonitor *monitor, Observation *observation)
{
    LOCK_SCOPE(&monitor->mutex);
    /* With a claim in between, the rows were bound to differ. */
    bool is_current = observation->state.revision == ownership_read(monitor->ownership).revision;
    bool has_changed = error_is(observation->failure, ERROR_TARGET_CHANGED);
    if (has_changed && !is_current)
        g_clear_error(&observation->failure);
    observation_clear(&monitor->last);
    monitor->last = *observation;
    monitor->waiting_since_ms = monitor->wanted ? clock_now_ms() : 0;
    pthread_cond_broadcast(&monitor->changed);
    if (!has_changed || !is_current)
        return false;
    if (monitor->stop && !monitor->interruption) {
        monitor->interruption = g_error_copy(observation->failure);
        cancel_fire(monitor->stop);
        cancel_fire(monitor->abort);
    }
    return !monitor->stop && !definition_is_absent(observation->failure);
}

static void *keep_probing(void *data)
{
    TargetMonitor *monitor = data;
    for (Observation next = {0}; begin_probe(monitor, &next); next = (Observation){0}) {
        observe(monitor, &next);
        if (end_probe(monitor, &next))
            monitor->options.on_loss(monitor->options.data);
    }
    return NULL;
}

TargetMonitor *target_monitor_new(const TargetMonitorOptions *options, GError **error)
{
    TargetMonitor *monitor = g_new0(TargetMonitor, 1);
    monitor->options = *options;
    monitor->ownership = syncer_options(options->syncer)->ownership;
    pthread_mutex_init(&monitor->mutex, NULL);
    clock_cond_init(&monitor->changed);
    monitor->has_thread = thread_start(&monitor->thread, keep_probing, monitor, error);
    if (!monitor->has_thread)
        g_clear_pointer(&monitor, target_monitor_free);
    return monitor;
}

void target_monitor_free(TargetMonitor *monitor)
{
    {
        LOCK_SCOPE(&monitor->mutex);
        monitor->closing = true;
        pthread_cond_broadcast(&monitor->changed);
    }
    if (monitor->has_thread)
        pthread_join(monitor->thread, NULL);
    observation_clear(&monitor->last);
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
    g_free(monitor);
}

void target_monitor_begin_attempt(TargetMonitor *monitor, Cancel *stop, Cancel *abort)
{
    LOCK_SCOPE(&monitor->mutex);
    monitor->stop = stop;
    monitor->abort = abort;
}

GError *target_monitor_end_attempt(TargetMonitor *monitor)
{
    LOCK_SCOPE(&monitor->mutex);
    monitor->stop = monitor->abort = NULL;
    return g_steal_pointer(&monitor->interruption);
}

/* With the mutex held. */
static bool answers(TargetMonitor *monitor, const TargetQuestion *question, int64_t since_us)
{
    const Observation *last = &monitor->last;
    return last->began_us > since_us &&
           last->state.revision == ownership_read(monitor->ownership).revision &&
           (!question->applied || point_reached(&last->applied, question->applied)) &&
           (!question->copied || last->copied);
}

bool target_monitor_confirms(TargetMonitor *monitor, const TargetQuestion *question)
{
    int64_t since_us = MAX(g_get_monotonic_time() - question->max_age_ms * 1000, 0);
    LOCK_SCOPE(&monitor->mutex);
    const Observation *last = &monitor->last;
    if (!monitor->waiting_since_ms && answers(monitor, question, since_us) && last->failure) {
        /* The target may be well again. A monitor at rest would never find out. */
        monitor->wanted = !monitor->stop;
        pthread_cond_broadcast(&monitor->changed);
    }
    int64_t deadline_ms = (monitor->waiting_since_ms ? monitor->waiting_since_ms : clock_now_ms()) +
                          question->wait_ms;
    while (!answers(monitor, question, since_us)) {
        if (!monitor->waiting_since_ms) {
            monitor->wanted = true;
            monitor->waiting_since_ms = clock_now_ms();
            pthread_cond_broadcast(&monitor->changed);
        }
        if (!clock_wait_until(&monitor->changed, &monitor->mutex, deadline_ms))
            return false;
    }
    return !last->failure && ownership_is_settled(&last->state);
}

static bool is_overdue(int64_t since_ms)
{
    return since_ms && clock_now_ms() - since_ms >= SILENCE_MS;
}

GError *target_monitor_fault(TargetMonitor *monitor)
{
    OwnershipState now = ownership_read(monitor->ownership);
    LOCK_SCOPE(&monitor->mutex);
    const Observation *last = &monitor->last;
    /* A later claim has written to the target. */
    bool is_outdated = now.epoch != last->state.epoch && ownership_is_settled(&now);
    if (last->failure && !is_outdated)
        return g_error_copy(last->failure);
    if (is_overdue(monitor->waiting_since_ms))
        return report_silence(monitor, "");
    return is_overdue(now.committing_since_ms) ? report_silence(monitor, " a COMMIT") : NULL;
}
