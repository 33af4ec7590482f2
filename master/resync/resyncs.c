#include "master/resync/resyncs.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "master/resync/round.h"

enum {
    FIRST_WAIT_MS = 20,
    LONGEST_WAIT_MS = 2000,
};

struct Resyncs {
    Store *store;
    Throttles *throttles;
    Cancel *stop;
    pthread_mutex_t mutex;
    GHashTable *threads; /* a task's name to its TaskThread */
};

typedef struct {
    Resyncs *resyncs;
    char *task;
    pthread_t thread;
    atomic_bool ended;
} TaskThread;

static void *run_rounds(void *data)
{
    TaskThread *self = data;
    Resyncs *resyncs = self->resyncs;
    g_autoptr(GHashTable) failures = table_name_map_new(NULL);
    Backoff delay = {FIRST_WAIT_MS, LONGEST_WAIT_MS, 0};
    int logged_code = 0; /* so that an outage is logged once */
    for (bool again = true; again;) {
        g_autoptr(GError) fault = NULL;
        RoundOutcome outcome = resync_round_run(resyncs->store, resyncs->throttles, self->task,
                                                failures, resyncs->stop, &fault);
        bool is_over = outcome == ROUND_IDLE || error_is(fault, ERROR_NOT_RUNNING);
        if (fault && !is_over && !error_is(fault, ERROR_FENCED) && fault->code != logged_code &&
            !cancel_fired(resyncs->stop))
            log_warn("task %s: the resync goes on after: %s", self->task, fault->message);
        logged_code = fault ? fault->code : 0;
        if (outcome == ROUND_ADVANCED)
            delay.last_ms = 0;
        again =
            !is_over && cancel_sleep(resyncs->stop,
                                     outcome == ROUND_ADVANCED ? 0 : backoff_next_ms(&delay), NULL);
    }
    self->ended = true;
    return NULL;
}

static void task_thread_free(TaskThread *thread)
{
    pthread_join(thread->thread, NULL);
    g_free(thread->task);
    g_free(thread);
}

Resyncs *resyncs_new(Store *store, Throttles *throttles)
{
    Resyncs *resyncs = g_new(Resyncs, 1);
    *resyncs = (Resyncs){.store = store,
                         .throttles = throttles,
                         .stop = cancel_new(),
                         .threads = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                          (GDestroyNotify)task_thread_free)};
    pthread_mutex_init(&resyncs->mutex, NULL);
    return resyncs;
}

void resyncs_free(Resyncs *resyncs)
{
    cancel_fire(resyncs->stop);
    g_hash_table_unref(resyncs->threads);
    pthread_mutex_destroy(&resyncs->mutex);
    cancel_free(resyncs->stop);
    g_free(resyncs);
}

static gboolean has_ended(G_GNUC_UNUSED void *task, void *thread, G_GNUC_UNUSED void *data)
{
    return ((TaskThread *)thread)->ended;
}

void resyncs_wake(Resyncs *resyncs, const char *task)
{
    LOCK_SCOPE(&resyncs->mutex);
    g_hash_table_foreach_remove(resyncs->threads, has_ended, NULL);
    if (g_hash_table_contains(resyncs->threads, task))
        return;
    TaskThread *thread = g_new(TaskThread, 1);
    *thread = (TaskThread){.resyncs = resyncs, .task = g_strdup(task)};
    g_autoptr(GError) error = NULL;
    if (thread_start(&thread->thread, run_rounds, thread, &error)) {
        g_hash_table_insert(resyncs->threads, thread->task, thread);
        return;
    }
    log_warn("task %s: the resync waits: %s", task, error->message);
    g_free(thread->task);
    g_free(thread);
}
