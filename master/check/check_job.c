#include "master/check/check_job.h"

#include <stdatomic.h>

#include "checker/recheck/recheck.h"
#include "checker/repair/spool.h"
#include "checker/scan/check.h"
#include "checker/scan/pace.h"
#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "master/task/shared_tables.h"
#include "master/task/worker_feed.h"
#include "meta/check/check_history.h"

enum {
    ATTEMPTS = 6, /* through transient errors */
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 16000,
};

struct CheckJob {
    atomic_uint references;

    const Master *master;
    StoredTask *task;
    CheckOccasion occasion;
    Pb__CheckLimitChanges changes;
    Throttle *throttle;
    CheckPace *pace;
    Cancel *cancel;
    pthread_t thread;
    Spool *spool; /* the thread's, until it has a reply */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    CheckJobState state; /* only the thread writes it */
    const char *phase;
    Check *check; /* while it compares */
    json_t *reply;
};

bool check_kind_equal(CheckKind a, CheckKind b)
{
    return a.quick == b.quick && a.repair == b.repair && a.fix_sql == b.fix_sql &&
           a.delete_kept == b.delete_kept && a.scheduled == b.scheduled;
}

bool check_limit_changes_validate(const Pb__CheckLimitChanges *changes, GError **error)
{
    if (changes && changes->threads_given_case &&
        (changes->threads < 1 || changes->threads > CHECK_MAX_THREADS))
        return error_set(error, ERROR_ARGUMENT, "--threads takes 1 to %d", CHECK_MAX_THREADS);
    if (changes && changes->chunk_size_given_case && changes->chunksize > CHECK_MAX_CHUNK_ROWS)
        return error_set(error, ERROR_ARGUMENT, "--chunk-size takes up to %d rows",
                         CHECK_MAX_CHUNK_ROWS);
    return !changes || !changes->rows_per_second_given_case ||
           changes->rowspersecond <= INT32_MAX ||
           error_set(error, ERROR_ARGUMENT, "--rows-per-second takes up to %d", INT32_MAX);
}

void check_limit_changes_apply(CheckPace *pace, CheckLimits limits,
                               const Pb__CheckLimitChanges *changes)
{
    if (changes && changes->threads_given_case)
        limits.threads = changes->threads;
    if (changes && changes->chunk_size_given_case)
        limits.chunk_rows = changes->chunksize;
    if (changes && changes->rows_per_second_given_case)
        limits.rows_per_second = changes->rowspersecond;
    check_pace_set(pace, &limits);
}

static json_t *limits_to_json(CheckPace *pace)
{
    CheckLimits limits = check_pace_limits(pace);
    return json_pack("{s:i, s:I, s:I}", "threads", limits.threads, "chunkSize",
                     (json_int_t)limits.chunk_rows, "rowsPerSecond",
                     (json_int_t)limits.rows_per_second);
}

static json_t *request_to_json(CheckKind kind, CheckPace *pace)
{
    return json_pack("{s:b, s:b, s:b, s:b, s:b, s:o}", "quick", kind.quick, "repair", kind.repair,
                     "fixSql", kind.fix_sql, "deleteKept", kind.delete_kept, "scheduled",
                     kind.scheduled, "limits", limits_to_json(pace));
}

static bool request_from_json(json_t *request, CheckKind *kind, CheckLimits *limits)
{
    int quick, repair, fix_sql, delete_kept, scheduled, threads;
    json_int_t chunk_rows, rate;
    if (json_unpack(request, "{s:b, s:b, s:b, s:b, s:b, s:{s:i, s:I, s:I}}", "quick", &quick,
                    "repair", &repair, "fixSql", &fix_sql, "deleteKept", &delete_kept, "scheduled",
                    &scheduled, "limits", "threads", &threads, "chunkSize", &chunk_rows,
                    "rowsPerSecond", &rate) != 0)
        return false;
    *kind = (CheckKind){quick, repair, fix_sql, delete_kept, scheduled};
    limits->threads = (unsigned)CLAMP(threads, 1, CHECK_MAX_THREADS);
    limits->chunk_rows = (uint64_t)chunk_rows;
    limits->rows_per_second = (uint64_t)rate;
    return true;
}

static void publish(CheckJob *job, CheckJobState state)
{
    LOCK_SCOPE(&job->mutex);
    job->state = state;
    pthread_cond_broadcast(&job->changed);
}

static void enter_phase(CheckJob *job, const char *phase, Check *check)
{
    LOCK_SCOPE(&job->mutex);
    job->phase = phase;
    job->check = check;
}

/* Leaves the ID 0 if nothing is due. */
static bool claim(CheckJob *job, CheckHistory *history, GError **error)
{
    const StoredTask *task = job->task;
    LatestCheck latest;
    if (!check_history_latest(history, task->run_id, &latest, error))
        return false;
    g_autoptr(json_t) unfinished = latest.unfinished;
    CheckJobState state = job->state;
    CheckKind kind;
    CheckLimits limits = task->config->check.limits;
    bool takes_over = job->occasion != CHECK_AFRESH &&
                      request_from_json(unfinished, &kind, &limits) &&
                      (job->occasion == CHECK_IF_DUE || check_kind_equal(kind, state.kind));
    bool rewinds = takes_over && job->occasion == CHECK_BEGIN;
    state.resumed = takes_over && !rewinds;
    state.id = takes_over ? latest.id : 0;
    int64_t every_ms = task->config->check.every_ms;
    bool idle = !state.resumed && job->occasion == CHECK_IF_DUE &&
                (every_ms == 0 || (latest.id && latest.age_ms < every_ms));
    state.settled = idle;
    state.started_ms = clock_now_ms() - (state.resumed || idle ? latest.age_ms : 0);
    if (state.resumed) {
        state.kind = kind;
        check_limit_changes_apply(job->pace, limits, &job->changes);
    }
    g_autoptr(json_t) request = request_to_json(state.kind, job->pace);
    if ((!idle && !check_history_claim(history, task->run_id, request, &state.id, error)) ||
        (rewinds && !check_history_rewind(history, error)))
        return false;
    publish(job, state);
    return true;
}

/* A paused task is checked as far as it has come, once its copy is done. */
static bool await_replication(CheckJob *job, WorkerFeed *feed, char **pause, GError **error)
{
    const StoredTask *task = job->task;
    if (task->config->validates_only)
        return true;
    g_autoptr(Arena) arena = arena_new();
    RpcCall call = {.data = (void *)job->master, .arena = arena, .cancel = job->cancel};
    Pb__WaitSyncedRequest request = PB__WAIT_SYNCED_REQUEST__INIT;
    request.name = task->config->name;
    g_autoptr(GError) cause = NULL;
    if (api_wait_synced(&call, &request, &(Pb__WaitSyncedResponse)PB__WAIT_SYNCED_RESPONSE__INIT,
                        &cause))
        return true;
    /* The check shows the rows that the resync has failed at. */
    if (error_is(cause, ERROR_RESYNC))
        return true;
    if (!error_is(cause, ERROR_NOT_RUNNING))
        return error_move(error, &cause);
    for (guint i = 0; i < task->sources->len; i++)
        if (task->sources->pdata[i] && !worker_feed_check_copied(feed, i, job->cancel, error))
            return false;
    *pause = g_strdup(cause->message);
    return true;
}

/* Whether a table has failed because DDL or a new shard has outdated its plan. */
static bool has_stale_table(const CheckJob *job, const Recheck *recheck, const CheckResult *result)
{
    for (unsigned i = 0; i < result->table_count; i++)
        if (result->tables[i].error &&
            recheck_plan_is_stale(recheck, result->tables[i].table, job->cancel))
            return true;
    return false;
}

static json_t *reply_of(const CheckJob *job, CheckResult *result)
{
    result->task = job->task->config->name;
    result->id = job->state.id;
    result->resumed = job->state.resumed;
    return check_result_to_json(result);
}

static bool pin_owner(void *history, G_GNUC_UNUSED const CheckTable *table, Db *db,
                      G_GNUC_UNUSED bool displaced, GError **error)
{
    return check_history_pin_owner(history, db, error);
}

/* Sets *stale if another round would do better. */
static json_t *compare(CheckJob *job, CheckHistory *history, bool *stale, GError **error)
{
    const TaskConfig *task = job->task->config;
    CheckKind kind = job->state.kind;
    g_autoptr(WorkerFeed) feed = worker_feed_new(job->master->store, task);
    g_autofree char *pause = NULL;
    enter_phase(job, "waiting", NULL);
    if (!stored_task_check_whole(job->task, error) || !await_replication(job, feed, &pause, error))
        return NULL;
    enter_phase(job, "planning", NULL);
    PlanOptions planning = {.task = task, .sources = job->task->accounts, .quick = kind.quick};
    g_autoptr(GHashTable) shared =
        kind.repair || kind.fix_sql
            ? shared_tables_find(job->master->store, task, job->cancel, error)
            : g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(CheckPlan) plan = shared ? check_plan_new(&planning, job->cancel, error) : NULL;
    g_clear_pointer(&job->spool, spool_free);
    if (!plan || (kind.fix_sql && !(job->spool = spool_new(error))))
        return NULL;

    if (kind.delete_kept)
        check_plan_delete_kept(plan);
    bool replicates = task->mode != TASK_MODE_FULL && !task->validates_only;
    g_autoptr(Recheck) recheck =
        recheck_new(&(RecheckOptions){.plan = planning,
                                      .feed = replicates ? worker_feed_interface(feed) : NULL,
                                      .fence = {.pin = pin_owner, .data = history},
                                      .repair = kind.repair,
                                      .shared_tables = shared,
                                      .lags = pause != NULL});
    g_autoptr(Check) check = check_new(
        &(CheckOptions){.plan = plan,
                        .judge = recheck_judge(recheck),
                        .pace = job->pace,
                        .max_findings = task->check.max_findings,
                        .store = check_history_store(history),
                        .repairs = job->spool ? spool_sink(job->spool) : (RepairSink){0}});
    enter_phase(job, "comparing", check);
    bool done = check_run(check, job->cancel, error);
    enter_phase(job, "comparing", NULL);
    if (!done || (job->spool && !spool_finish(job->spool, error)))
        return NULL;
    g_auto(CheckResult) result = check_result(check);
    result.pause = pause;
    result.saw_backlog = recheck_saw_backlog(recheck);
    *stale = has_stale_table(job, recheck, &result);
    return reply_of(job, &result);
}

/* Each round goes on from the stored positions of the tables whose plans are the same. */
static json_t *compare_through_faults(CheckJob *job, CheckHistory *history, GError **error)
{
    Backoff delay = {FIRST_RETRY_MS, LAST_RETRY_MS, 0};
    for (unsigned attempt = 1;; attempt++) {
        g_autoptr(GError) fault = NULL;
        bool stale = false;
        g_autoptr(json_t) reply = compare(job, history, &stale, &fault);
        if (attempt == ATTEMPTS || (reply ? !stale : !error_is_transient(fault))) {
            if (fault)
                error_move(error, &fault);
            return g_steal_pointer(&reply);
        }
        log_warn("task %s: the check goes on after: %s", job->task->config->name,
                 fault ? fault->message : "a change of shards or definitions");
        if (!cancel_sleep(job->cancel, backoff_next_ms(&delay), error))
            return NULL;
    }
}

static void *run_job(void *data)
{
    CheckJob *job = data;
    const char *name = job->task->config->name;
    g_autoptr(CheckHistory) history = check_history_new(job->task->config, job->cancel);
    g_autoptr(GError) error = NULL;
    json_t *reply = NULL;
    if (claim(job, history, &error) && job->state.id) {
        log_info("task %s: check %" G_GUINT64_FORMAT " %s", name, job->state.id,
                 job->state.resumed ? "resumes" : "begins");
        if (throttles_join(job->master->throttles, name, job->throttle, &error))
            reply = compare_through_faults(job, history, &error);
        throttles_leave(job->master->throttles, name, job->throttle);
    }
    if (error && !cancel_fired(job->cancel) && !error_is(error, ERROR_FENCED))
        reply = reply_of(job, &(CheckResult){.failure = error});
    CheckJobState state = job->state;
    state.ended = true;
    if (reply && state.id) {
        g_autoptr(GError) unsaved = NULL;
        state.settled = check_history_finish(history, reply, &unsaved);
        log_write(json_is_true(json_object_get(reply, "consistent")) ? LOG_INFO : LOG_WARN,
                  "task %s: check %" G_GUINT64_FORMAT " has ended: %s%s%s", name, state.id,
                  json_string_value(json_object_get(reply, "msg")),
                  unsaved ? "; it is not stored: " : "", unsaved ? unsaved->message : "");
    }
    job->reply = reply;
    publish(job, state);
    return NULL;
}

CheckJob *check_job_start(const Master *master, StoredTask *task, CheckOccasion occasion,
                          CheckKind kind, const Pb__CheckLimitChanges *changes, GError **error)
{
    g_autoptr(CheckJob) job = g_new0(CheckJob, 1);
    Throttle *throttle = throttles_make(task);
    *job = (CheckJob){.master = master,
                      .task = task,
                      .occasion = occasion,
                      .throttle = throttle,
                      .pace = check_pace_new(&task->config->check.limits, throttle),
                      .cancel = cancel_new(),
                      .references = 1,
                      .state = {.kind = kind},
                      .phase = "waiting"};
    if (changes)
        job->changes = *changes;
    check_limit_changes_apply(job->pace, task->config->check.limits, changes);
    pthread_mutex_init(&job->mutex, NULL);
    clock_cond_init(&job->changed);
    return thread_start(&job->thread, run_job, job, error) ? g_steal_pointer(&job) : NULL;
}

CheckJob *check_job_ref(CheckJob *job)
{
    atomic_fetch_add(&job->references, 1);
    return job;
}

void check_job_unref(CheckJob *job)
{
    if (atomic_fetch_sub(&job->references, 1) > 1)
        return;
    json_decref(job->reply);
    g_clear_pointer(&job->spool, spool_free);
    check_pace_free(job->pace);
    throttle_free(job->throttle);
    cancel_free(job->cancel);
    stored_task_free(job->task);
    pthread_cond_destroy(&job->changed);
    pthread_mutex_destroy(&job->mutex);
    g_free(job);
}

void check_job_end(CheckJob *job)
{
    cancel_fire(job->cancel);
    pthread_join(job->thread, NULL);
}

const StoredTask *check_job_task(const CheckJob *job)
{
    return job->task;
}

CheckJobState check_job_await(CheckJob *job, bool for_id, int64_t wait_ms)
{
    int64_t deadline_ms = clock_now_ms() + wait_ms;
    LOCK_SCOPE(&job->mutex);
    while (!job->state.ended && !(for_id && job->state.id) &&
           clock_wait_until(&job->changed, &job->mutex, deadline_ms))
        continue;
    return job->state;
}

json_t *check_job_progress(CheckJob *job)
{
    LOCK_SCOPE(&job->mutex);
    json_t *progress = job->check ? check_progress(job->check) : json_object();
    json_object_set_new(progress, "phase", json_string(job->phase));
    return progress;
}

json_t *check_job_reply(CheckJob *job)
{
    LOCK_SCOPE(&job->mutex);
    return job->state.ended ? json_deep_copy(job->reply) : NULL;
}

bool check_job_read_repairs(CheckJob *job, uint64_t offset, Arena *arena, Slice *bytes,
                            GError **error)
{
    if (!check_job_await(job, false, 0).ended || !job->reply || !job->spool)
        return error_set(error, ERROR_NOT_FOUND, "the check has no repairs to give");
    return spool_read(job->spool, offset, arena, bytes, error);
}

json_t *check_job_limit(CheckJob *job, const Pb__CheckLimitChanges *changes, Cancel *cancel,
                        GError **error)
{
    CheckJobState state = check_job_await(job, true, 0);
    check_limit_changes_apply(job->pace, check_pace_limits(job->pace), changes);
    g_autoptr(CheckHistory) history = check_history_new(job->task->config, cancel);
    g_autoptr(json_t) request = request_to_json(state.kind, job->pace);
    return check_history_set_request(history, state.id, request, error) ? limits_to_json(job->pace)
                                                                        : NULL;
}
