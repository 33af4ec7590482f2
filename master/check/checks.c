#include "master/check/checks.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"

enum {
    PERIOD_MS = 500,
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 60000,
};

typedef struct {
    char *run_id;
    char *file;
    int64_t every_ms;
    CheckJob *job;   /* the latest that had a check; may be NULL */
    CheckJob *probe; /* a job that looks for a check that is due; may be NULL */
    bool unsettled;  /* the check history may have an unfinished check */
    bool noted;      /* the end of job has been taken note of */
    Backoff retry;
    int64_t next_ask_ms;
    int64_t last_ms; /* when the last check began; 0 if that is not known */
} TaskChecks;

struct Checks {
    const Master *master;
    Cancel *stop;
    pthread_t thread;
    pthread_mutex_t mutex; /* is held while a job ends */
    GHashTable *slots;     /* by task */
    Cluster *cluster;      /* the thread's; NULL while the store cannot be read */
};

static void end_job(CheckJob **job)
{
    if (*job)
        check_job_end(*job);
    g_clear_pointer(job, check_job_unref);
}

static void slot_free(TaskChecks *slot)
{
    end_job(&slot->job);
    end_job(&slot->probe);
    g_free(slot->run_id);
    g_free(slot->file);
    g_free(slot);
}

/* With the mutex held, as for all below that take a slot. */
static TaskChecks *slot_of(Checks *checks, const char *task, const char *run_id, bool unsettled)
{
    TaskChecks *slot = g_hash_table_lookup(checks->slots, task);
    if (slot && g_str_equal(slot->run_id, run_id))
        return slot;
    slot = g_new0(TaskChecks, 1);
    *slot = (TaskChecks){.run_id = g_strdup(run_id),
                         .unsettled = unsettled,
                         .retry = {FIRST_RETRY_MS, LAST_RETRY_MS, 0}};
    g_hash_table_insert(checks->slots, g_strdup(task), slot);
    return slot;
}

/* Takes note of what its jobs have found. True if one is still at work. */
static bool slot_is_busy(TaskChecks *slot)
{
    if (slot->probe) {
        CheckJobState probed = check_job_await(slot->probe, true, 0);
        if (!probed.id && !probed.ended)
            return true;
        slot->unsettled = !probed.settled;
        slot->last_ms = probed.settled ? probed.started_ms : slot->last_ms;
        end_job(probed.id ? &slot->job : &slot->probe);
        if (probed.id) {
            slot->job = g_steal_pointer(&slot->probe);
            slot->noted = false;
        }
    }
    CheckJobState state = slot->job ? check_job_await(slot->job, true, 0) : (CheckJobState){0};
    if (state.id && !slot->noted) {
        slot->last_ms = state.started_ms;
        slot->unsettled = !state.settled;
        slot->noted = state.ended;
    }
    return slot->job && !state.ended;
}

static void tend(Checks *checks, TaskChecks *slot, const Pb__SubtaskSpec *subtask)
{
    if (g_strcmp0(slot->file, subtask->config) != 0) {
        g_free(slot->file);
        slot->file = g_strdup(subtask->config);
        g_autoptr(TaskConfig) config =
            task_config_parse(slice_of_string(slot->file), subtask->task, NULL);
        slot->every_ms = config ? config->check.every_ms : 0;
    }
    int64_t now_ms = clock_now_ms();
    if (slot_is_busy(slot))
        return;
    if (!slot->unsettled)
        slot->retry.last_ms = 0;
    bool scheduled = slot->every_ms && (!slot->last_ms || now_ms >= slot->last_ms + slot->every_ms);
    if (!(slot->unsettled || scheduled) || now_ms < slot->next_ask_ms)
        return;
    StoredTask *task = stored_task_new(checks->cluster, subtask->task, NULL);
    slot->next_ask_ms = now_ms + backoff_next_ms(&slot->retry);
    slot->probe = task ? check_job_start(checks->master, task, CHECK_IF_DUE,
                                         (CheckKind){.scheduled = true}, NULL, NULL)
                       : NULL;
}

static gboolean is_not_in(void *task, G_GNUC_UNUSED void *slot, void *tasks)
{
    return !g_hash_table_contains(tasks, task);
}

/* The store is read with the mutex held, so that a check of a new task is not taken for one of a
 * task that has gone. */
static void tend_all(Checks *checks)
{
    LOCK_SCOPE(&checks->mutex);
    Store *store = checks->master->store;
    bool is_first = !checks->cluster;
    g_autoptr(Cluster) roster = cluster_load_roster(store, NULL);
    if (is_first || !roster || roster->head->revision != checks->cluster->head->revision) {
        g_clear_pointer(&checks->cluster, cluster_free);
        checks->cluster = roster ? cluster_load(store, NULL) : NULL;
    }
    g_autoptr(GHashTable) tasks = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; checks->cluster && i < checks->cluster->subtasks->len; i++) {
        const Pb__SubtaskSpec *subtask = g_ptr_array_index(checks->cluster->subtasks, i);
        if (!g_hash_table_add(tasks, subtask->task))
            continue;
        g_autofree char *run_id = stored_task_run_id(checks->cluster, subtask->task);
        tend(checks, slot_of(checks, subtask->task, run_id, is_first), subtask);
    }
    g_hash_table_foreach_remove(checks->slots, is_not_in, tasks);
}

static void *keep_tending(void *data)
{
    Checks *checks = data;
    do
        tend_all(checks);
    while (cancel_sleep(checks->stop, PERIOD_MS, NULL));
    return NULL;
}

static void checks_dispose(Checks *checks)
{
    g_hash_table_unref(checks->slots);
    g_clear_pointer(&checks->cluster, cluster_free);
    cancel_free(checks->stop);
    pthread_mutex_destroy(&checks->mutex);
    g_free(checks);
}

Checks *checks_start(const Master *master, GError **error)
{
    Checks *checks = g_new0(Checks, 1);
    checks->master = master;
    checks->stop = cancel_new();
    checks->slots = string_map_new((GDestroyNotify)slot_free);
    pthread_mutex_init(&checks->mutex, NULL);
    if (thread_start(&checks->thread, keep_tending, checks, error))
        return checks;
    checks_dispose(checks);
    return NULL;
}

void checks_free(Checks *checks)
{
    cancel_fire(checks->stop);
    pthread_join(checks->thread, NULL);
    checks_dispose(checks);
}

CheckJob *checks_begin(Checks *checks, StoredTask *task, CheckKind kind, CheckOccasion occasion,
                       const Pb__CheckLimitChanges *changes, bool *joined, GError **error)
{
    g_autoptr(StoredTask) own = task;
    const char *name = task->config->name;
    LOCK_SCOPE(&checks->mutex);
    TaskChecks *slot = slot_of(checks, name, task->run_id, false);
    bool busy = slot_is_busy(slot) && !slot->probe && occasion != CHECK_AFRESH;
    CheckKind present = busy ? check_job_await(slot->job, true, 0).kind : kind;
    bool alike = busy && check_kind_equal(present, kind);
    *joined = alike && occasion == CHECK_RESUME;
    if (*joined)
        return check_job_ref(slot->job);
    if (busy && !alike && !present.scheduled) {
        error_report(error, ERROR_EXISTS, "task %s has a check with other options under way", name);
        shell_word_hint(error, "`check-status %s` shows it; --restart replaces it", name);
        return NULL;
    }
    end_job(&slot->probe);
    end_job(&slot->job);
    slot->noted = false;
    slot->job =
        check_job_start(checks->master, g_steal_pointer(&own), occasion, kind, changes, error);
    return slot->job ? check_job_ref(slot->job) : NULL;
}

CheckJob *checks_find(Checks *checks, const char *task)
{
    LOCK_SCOPE(&checks->mutex);
    TaskChecks *slot = g_hash_table_lookup(checks->slots, task);
    if (slot)
        slot_is_busy(slot);
    return slot && slot->job ? check_job_ref(slot->job) : NULL;
}

void checks_end(Checks *checks, const char *task)
{
    LOCK_SCOPE(&checks->mutex);
    TaskChecks *slot = g_hash_table_lookup(checks->slots, task);
    if (!slot)
        return;
    slot_is_busy(slot);
    end_job(&slot->probe);
    end_job(&slot->job);
    slot->unsettled = false;
}
