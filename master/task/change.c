#include "master/task/change.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/daemon/daemon.h"
#include "master/schedule/scheduler.h"
#include "master/task/sharding_operator.h"
#include "meta/progress/takeover.h"

static void log_job(const Job *job, const char *what)
{
    const Pb__Subject *subject = job->subject;
    log_write(job->error ? LOG_WARN : LOG_INFO, "%s%s%ssource %s on worker %s: %s%s%s",
              *subject->task ? "task " : "", subject->task, *subject->task ? ", " : "",
              subject->source, job->worker->address, what, job->error ? ": " : "",
              job->error ? job->error->message : "");
}

static void log_jobs(const GPtrArray *jobs, const char *what)
{
    for (guint i = 0; i < jobs->len; i++)
        log_job(g_ptr_array_index(jobs, i), what);
}

/* For a change that stands whatever the worker says. */
static bool converge_or_promise(Job *job, const void *cluster, GError **error)
{
    if (job_converge(job, cluster, error))
        return true;
    if (error_is_transient(*error))
        g_prefix_error(error, "saved, but not in effect yet: ");
    return false;
}

/* NULL if the job's run is over. */
static Pb__SubtaskSpec *subtask_of(const Cluster *cluster, const Job *job)
{
    Pb__SubtaskSpec *subtask = cluster_subtask(cluster, job->subject->source, job->subject->task);
    return subtask && g_str_equal(subtask->run_id, job->run_id) ? subtask : NULL;
}

typedef struct {
    const GPtrArray *jobs;
    GPtrArray *dropped; /* the --sharding operators of tasks that are gone */
    GPtrArray *ended;   /* the subtasks, each with a generation above its worker's */
} SubtaskRemoval;

static bool remove_subjects(Cluster *cluster, void *data, GError **error)
{
    const SubtaskRemoval *removal = data;
    const GPtrArray *jobs = removal->jobs;
    g_ptr_array_set_size(removal->ended, 0);
    FOR_EACH (const Job, job, jobs) {
        if (*job->subject->task) {
            Pb__SubtaskSpec *subtask = subtask_of(cluster, job);
            if (g_ptr_array_remove(cluster->subtasks, subtask)) {
                subtask->generation = scheduler_next_generation(cluster, scheduler_now());
                g_ptr_array_add(removal->ended, subtask);
            }
            continue;
        }
        const Pb__SubtaskSpec *user = cluster_subtask(cluster, job->subject->source, NULL);
        if (user) {
            error_report(error, ERROR_EXISTS, "source %s is used by task %s", user->source,
                         user->task);
            return shell_word_hint(error, "run `stop-task %s` first", user->task);
        }
        g_ptr_array_remove(cluster->sources, cluster_source(cluster, job->subject->source));
    }
    sharding_operator_drop_orphans(cluster, removal->dropped);
    return true;
}

/* A worker that does not answer may be frozen, and no successor will come to shut it out. */
static void fence_if_silent(const Job *job, const GPtrArray *ended, Cancel *cancel)
{
    for (guint i = 0; error_is_transient(job->error) && i < ended->len; i++) {
        const Pb__SubtaskSpec *spec = g_ptr_array_index(ended, i);
        if (!g_str_equal(spec->source, job->subject->source) ||
            !g_str_equal(spec->task, job->subject->task))
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(TaskConfig) task =
            task_config_parse(slice_of_string(spec->config), spec->task, &error);
        Claim claim = {.task = task,
                       .run_id = spec->run_id,
                       .remove_meta = spec->remove_meta,
                       .generation = spec->generation};
        if (!task || (!task->validates_only &&
                      !takeover_subtask(&task->target, claim, spec->source, cancel, &error)))
            log_warn("task %s, source %s: shut out its worker: %s", spec->task, spec->source,
                     error->message);
    }
}

bool change_remove(Store *store, GPtrArray *jobs, Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    g_autoptr(GPtrArray) dropped = g_ptr_array_new();
    g_autoptr(Cluster) cluster =
        cluster_update(store, remove_subjects, &(SubtaskRemoval){jobs, dropped, ended}, error);
    if (!cluster)
        return false;
    sharding_operator_log(dropped, "removed (task stopped)");
    jobs_run(jobs, converge_or_promise, cluster, cancel);
    for (guint i = 0; i < jobs->len; i++)
        fence_if_silent(g_ptr_array_index(jobs, i), ended, cancel);
    log_jobs(jobs, "stop");
    return true;
}

typedef struct {
    Addition add;
    const void *data;
    GPtrArray *jobs;
} Adding;

static bool add_afresh(Cluster *cluster, void *data, GError **error)
{
    const Adding *adding = data;
    g_ptr_array_set_size(adding->jobs, 0);
    return adding->add(cluster, adding->data, adding->jobs, error);
}

/* Leaves each job with the error that it had, or with the reason why it was undone. */
static bool undo_addition(Store *store, GPtrArray *jobs, Cancel *cancel, GError **error)
{
    g_autofree GError **causes = g_new0(GError *, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = g_ptr_array_index(jobs, i);
        causes[i] = g_steal_pointer(&job->error);
        if (!causes[i])
            error_report(&causes[i], ERROR_CANCELLED, "undone, because another source failed");
    }
    bool undone = change_remove(store, jobs, cancel, error);
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = g_ptr_array_index(jobs, i);
        g_clear_error(&job->error);
        job->error = causes[i];
    }
    return undone;
}

bool change_add(Store *store, Addition add, const void *data, GPtrArray *jobs, Cancel *cancel,
                GError **error)
{
    g_autoptr(Cluster) cluster =
        cluster_update(store, add_afresh, &(Adding){add, data, jobs}, error);
    if (!cluster) {
        g_ptr_array_set_size(jobs, 0);
        return false;
    }
    jobs_sort(jobs);
    const GError *failure = jobs_run(jobs, job_converge, cluster, cancel);
    log_jobs(jobs, "start");
    if (!failure)
        return true;
    if (undo_addition(store, jobs, cancel, error))
        g_propagate_error(error, g_error_copy(failure));
    else
        g_prefix_error(error, "undo a start that failed: ");
    return false;
}

typedef struct {
    const GPtrArray *jobs;
    const Turn *turn;
} Turning;

static bool give_next_turn(Cluster *cluster, void *data, GError **error)
{
    const Turning *turning = data;
    FOR_EACH (const Job, job, turning->jobs) {
        if (job->error)
            continue;
        Pb__SubtaskSpec *subtask = subtask_of(cluster, job);
        if (!subtask || subtask->turn != job->turn)
            return error_set(error, ERROR_CANCELLED,
                             "another command has changed task %s meanwhile", job->subject->task);
        subtask->turn++;
        subtask->generation = scheduler_next_generation(cluster, scheduler_now());
        subtask->overwrite = subtask->pause_at_is_new = false;
        turning->turn->edit(subtask, job, turning->turn->data);
    }
    return true;
}

bool change_turn(Store *store, GPtrArray *jobs, const Turn *turn, Cancel *cancel, GError **error)
{
    g_autoptr(Cluster) after = cluster_update(store, give_next_turn, &(Turning){jobs, turn}, error);
    if (!after)
        return false;
    FOR_EACH (Job, job, jobs)
        job->turn++;
    jobs_run(jobs, turn->tentative ? job_converge : converge_or_promise, after, cancel);
    log_jobs(jobs, turn->what);
    return true;
}

typedef struct {
    const Cluster *before;
    StageChange change;
} Staging;

/* Only the worker knows of a pause by error. If it does not answer, the store's stage has to do. */
static bool check_present_stage(Job *job, const void *data, GError **error)
{
    const Staging *staging = data;
    bool pausing = staging->change.stage == PB__STAGE__Paused;
    Pb__Stage needed = pausing ? PB__STAGE__Running : PB__STAGE__Paused;
    const Pb__SubtaskSpec *saved = subtask_of(staging->before, job);
    if (saved && saved->stage == PB__STAGE__Paused)
        return daemon_check_stage(saved->stage, needed, error);
    if (saved && *saved->pause_at && !pausing && !staging->change.keeps_place)
        return true; /* an unreached pause-task --at can be dropped too */
    g_autoptr(GError) silence = NULL;
    if (!job_call(job, "QueryError", job->subject, JOB_QUICK_MS, &silence))
        return (error_is_transient(silence) && needed == PB__STAGE__Running) ||
               error_move(error, &silence);
    const Pb__QueryErrorResponse *reply = job->reply;
    return daemon_check_stage(reply->n_subtaskerror ? reply->subtaskerror[0]->stage
                                                    : PB__STAGE__InvalidStage,
                              needed, error);
}

static void set_stage(Pb__SubtaskSpec *subtask, G_GNUC_UNUSED const Job *job, void *data)
{
    const StageChange *change = data;
    subtask->stage = change->stage;
    subtask->overwrite = change->overwrite;
    if (!change->keeps_place)
        subtask->pause_at = "";
}

static bool was_in_stage(const Job *job)
{
    return error_is(job->error, ERROR_NOT_PAUSED) || error_is(job->error, ERROR_NOT_RUNNING);
}

static bool is_paused_by_error(const Job *job)
{
    const Pb__QueryErrorResponse *reply = job->reply;
    return error_is(job->error, ERROR_NOT_RUNNING) && reply &&
           reply->base.descriptor == &pb__query_error_response__descriptor &&
           reply->n_subtaskerror && reply->subtaskerror[0]->stage == PB__STAGE__Paused;
}

static void clear_errors(const GPtrArray *jobs, bool (*chosen)(const Job *job))
{
    for (guint i = 0; i < jobs->len; i++)
        if (chosen(jobs->pdata[i]))
            g_clear_error(&((Job *)jobs->pdata[i])->error);
}

bool change_stage(Store *store, GPtrArray *jobs, StageChange change, Cancel *cancel, GError **error)
{
    g_autoptr(Cluster) before = cluster_load(store, error);
    if (!before)
        return false;
    jobs_run(jobs, check_present_stage, &(Staging){before, change}, cancel);
    /* One source of a task may stop while the others run. To resume or pause the task is then no
     * mistake for those that need no change. A pause by error is not stored until now. */
    bool any_changes = false;
    for (guint i = 0; i < jobs->len; i++)
        any_changes |= !was_in_stage(jobs->pdata[i]);
    if (any_changes)
        clear_errors(jobs, is_paused_by_error);
    Turn turn = {.what = change.stage == PB__STAGE__Paused ? "pause" : "resume",
                 .edit = set_stage,
                 .data = &change};
    if (!change_turn(store, jobs, &turn, cancel, error))
        return false;
    if (any_changes)
        clear_errors(jobs, was_in_stage);
    return true;
}

typedef struct {
    const GPtrArray *jobs;
    const SourceChange *change;
} SourceEditing;

static bool edit_sources(Cluster *cluster, void *data, GError **error)
{
    const SourceEditing *editing = data;
    FOR_EACH (const Job, job, editing->jobs) {
        Pb__SourceSpec *source = cluster_source(cluster, job->subject->source);
        if (!source)
            return error_set(error, ERROR_NOT_FOUND, "source %s has been stopped meanwhile",
                             job->subject->source);
        if (!job->error && !editing->change->edit(cluster, source, editing->change->data, error))
            return false;
    }
    return true;
}

static bool settle_relay(Job *job, const void *cluster, GError **error)
{
    if (!converge_or_promise(job, cluster, error))
        return false;
    if (job_call(job, "SettleRelay", job->subject, JOB_SLOW_MS, error))
        return true;
    g_prefix_error(error, "saved, but the relay does not fetch: ");
    return false;
}

bool change_sources(Store *store, GPtrArray *jobs, const SourceChange *change, Cancel *cancel,
                    GError **error)
{
    g_autoptr(Cluster) after =
        cluster_update(store, edit_sources, &(SourceEditing){jobs, change}, error);
    if (!after)
        return false;
    jobs_run(jobs, settle_relay, after, cancel);
    log_jobs(jobs, change->what);
    return true;
}
