/* check-data with no cluster: the check runs inside dmctl. */
#include "checker/repair/fix_file.h"
#include "checker/scan/check.h"
#include "checker/scan/state_file.h"
#include "ctl/check/check_data.h"
#include "ctl/check/pace.h"
#include "ctl/check/report.h"
#include "ctl/output/output.h"
#include "ctl/session/task_files.h"
#include "lib/base/thread.h"
#include "lib/config/sync_diff.h"
#include "lib/rpc/text_file.h"

enum {
    REFRESH_MS = 250
};

typedef struct {
    const TaskConfig *task;
    const DbConfig *const *sources;
    const char *path; /* of the file that gives the limits */
    const char *text;
    LimitsParse *parse;
    const char *fix_path; /* both may be NULL */
    const char *state_dir;
} StandaloneCheck;

typedef struct {
    Check *check;
    PaceWatch *watch;
    Cancel *over;
} CheckDisplay;

static void *show_progress(void *data)
{
    const CheckDisplay *display = data;
    g_auto(Ticker) ticker = ticker_start();
    while (cancel_sleep(display->over, REFRESH_MS, NULL)) {
        pace_watch_poll(display->watch);
        g_autoptr(json_t) progress = check_progress(display->check);
        check_report_progress(&ticker, progress);
    }
    return NULL;
}

static bool run_shown(Check *check, PaceWatch *watch, Cancel *cancel, GError **error)
{
    g_autoptr(Cancel) over = cancel_new();
    CheckDisplay display = {check, watch, over};
    pthread_t thread;
    if (!thread_start(&thread, show_progress, &display, error))
        return false;
    bool ran = check_run(check, cancel, error);
    cancel_fire(over);
    pthread_join(thread, NULL);
    return ran;
}

/* Only a directory that was asked for must be usable. */
static bool open_state(const Invocation *invocation, const char *asked, const CheckPlan *plan,
                       StateFile **file, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_user_state_dir(), "sluice", NULL);
    const char *directory = flags_value(invocation->flags, "data-dir", asked ? asked : usual);
    g_autoptr(GError) cause = NULL;
    *file = state_file_open(directory, plan, !flags_has(invocation->flags, "resume"), &cause);
    if (*file || directory != usual)
        return *file || error_move(error, &cause);
    output_note("warning: this check could not be resumed if it were cut short: %s",
                cause->message);
    return true;
}

static bool parse_task_limits(Slice text, const char *path, CheckLimits *limits, GError **error)
{
    g_autoptr(TaskConfig) task = task_config_parse(text, path, error);
    if (task)
        *limits = task->check.limits;
    return task != NULL;
}

static json_t *check_alone(const Invocation *invocation, CtlSession *session,
                           const StandaloneCheck *request, GError **error)
{
    const TaskConfig *task = request->task;
    const char *fix_path = flags_value(invocation->flags, "fix-sql", request->fix_path);
    CheckLimits limits = task->check.limits;
    bool quick = flags_has(invocation->flags, "quick");
    if (!check_data_apply_limits(invocation, &limits, error) ||
        (quick && flags_has(invocation->flags, "fix-sql") &&
         !invocation_refuse(invocation, error,
                            "--quick reads no rows, so it can write no --fix-sql")))
        return NULL;
    if (task->check.every_ms > 0)
        output_note("warning: check-data.every: no effect: only a cluster repeats a check");
    Cancel *cancel = session_cancel(session);
    db_library_init();
    g_autoptr(FixFile) fix = fix_path ? fix_file_open(fix_path, error) : NULL;
    g_autoptr(CheckPlan) plan =
        fix || !fix_path
            ? check_plan_new(&(PlanOptions){task, request->sources, .quick = quick}, cancel, error)
            : NULL;
    g_autoptr(StateFile) state = NULL;
    if (!plan || (fix && !check_plan_find_kept(plan, cancel, error)) ||
        !open_state(invocation, request->state_dir, plan, &state, error))
        return NULL;
    if (fix && request->parse == parse_task_limits && !task->check.postgres_database &&
        !check_plan_spare_shared(plan, task, cancel, error))
        return NULL;
    if (flags_has(invocation->flags, "delete-kept"))
        check_plan_delete_kept(plan);
    g_autoptr(Throttle) throttle = throttle_new(&task->throttle.limits);
    throttle_watch_replicas(throttle, task->throttle.replicas);
    g_autoptr(CheckPace) pace = check_pace_new(&limits, throttle);
    g_autoptr(Check) check = check_new(
        &(CheckOptions){plan, settle_judge(&task->check.recheck), pace, task->check.max_findings,
                        state ? state_file_store(state) : (CheckStore){0},
                        fix ? fix_file_sink(fix) : (RepairSink){0}});
    g_autoptr(PaceWatch) watch =
        pace_watch_new(request->path, request->text, &task->check.limits, request->parse, pace);
    if (!run_shown(check, watch, cancel, error)) {
        if (state && cancel_fired(cancel))
            error_set_hint(error, "the same command with --resume goes on from here");
        return NULL;
    }
    if ((fix && !fix_file_finish(fix, error)) || (state && !state_file_remove(state, error)))
        return NULL;
    g_auto(CheckResult) result = check_result(check);
    return check_result_to_json(&result);
}

static bool parse_sync_diff_limits(Slice text, const char *path, CheckLimits *limits,
                                   GError **error)
{
    g_autoptr(SyncDiffConfig) config = sync_diff_config_parse(text, path, error);
    if (config)
        *limits = config->task->check.limits;
    return config != NULL;
}

json_t *check_data_of_files(const Invocation *invocation, CtlSession *session, GError **error)
{
    TaskFiles job;
    if (!task_files_read(session_arena(session), invocation->args, &job, error))
        return NULL;
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(job.task.text), job.task.path, error);
    g_autoptr(GPtrArray) files = POINTERS_FREED_BY(source_config_free);
    const DbConfig **sources =
        arena_array(session_arena(session), const DbConfig *, job.source_count);
    for (size_t i = 0; task && i < job.source_count; i++) {
        SourceConfig *source =
            source_config_parse(slice_of_string(job.sources[i].text), job.sources[i].path, error);
        if (!source)
            return NULL;
        g_ptr_array_add(files, source);
        task_config_apply_source(task, source);
        sources[i] = &source->from;
    }
    StandaloneCheck request = {task, sources, job.task.path, job.task.text,
                               .parse = parse_task_limits};
    return task ? check_alone(invocation, session, &request, error) : NULL;
}

bool check_data_takes_config(const Invocation *invocation)
{
    return invocation->command && invocation->command->run == run_check_data &&
           invocation->arg_count == 0 && flags_has(invocation->flags, "config");
}

json_t *check_data_of_config(const Invocation *invocation, CtlSession *session, GError **error)
{
    const char *path = flags_value(invocation->flags, "config", NULL);
    const char *text = file_read_text(session_arena(session), path, error);
    g_autoptr(SyncDiffConfig) config =
        text ? sync_diff_config_parse(slice_of_string(text), path, error) : NULL;
    if (!config)
        return NULL;
    FOR_EACH (const char, warning, config->task->warnings)
        output_note("warning: %s", warning);
    bool exports = config->fix_dir && !flags_has(invocation->flags, "fix-sql") &&
                   !flags_has(invocation->flags, "quick");
    if (exports && g_mkdir_with_parents(config->fix_dir, 0700) != 0) {
        error_set_errno(error, "create %s", config->fix_dir);
        return NULL;
    }
    g_autofree char *fix_path = exports ? g_build_filename(config->fix_dir, "fix.sql", NULL) : NULL;
    StandaloneCheck request = {config->task,
                               (const DbConfig *const *)config->sources->pdata,
                               path,
                               text,
                               parse_sync_diff_limits,
                               fix_path,
                               config->state_dir};
    return check_alone(invocation, session, &request, error);
}
