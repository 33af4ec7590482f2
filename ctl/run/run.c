/* dmctl run: one task on a cluster of its own.
 * Each step first asks the master what is there, so a run may be cut short anywhere and repeated.
 * With the same files the master's store is kept, and with it the pending operators. */
#include "ctl/commands/progress.h"
#include "ctl/commands/status.h"
#include "ctl/output/output.h"
#include "ctl/run/children.h"
#include "ctl/session/task_files.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/rpc/access.h"
#include "master/store/store_key.h"
#include "master/task/switch_record.h"

enum {
    START_TIMEOUT_MS = 60000,
    START_POLL_MS = 50,
};

typedef struct {
    CtlSession *session;
    Arena *arena;
    TaskFiles job;
    DataDir *dir;
    Children *children;
    const char *master_addr;
    json_t *refusal; /* set in place of an error by a step that the master refuses */
} Run;

/* prefix and a user's name as one file name. */
static char *file_name(Arena *arena, const char *prefix, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, true);
    return message_printf(arena, "%s-%s", prefix, escaped);
}

static char *worker_name(const Run *run, const JobFile *source)
{
    return file_name(run->arena, "worker", source->name);
}

/* Waits before asking again; false if there is no point in that. */
static bool keep_waiting(const Run *run, int64_t since_ms, const char *what, GError **error)
{
    if (!children_check(run->children, error))
        return false;
    if (clock_now_ms() - since_ms < START_TIMEOUT_MS)
        return cancel_sleep(session_cancel(run->session), START_POLL_MS, error);
    error_report(error, ERROR_TIMEOUT, "%s within %d s", what, START_TIMEOUT_MS / 1000);
    return error_set_hint(error, "see the logs in %s", data_dir_path(run->dir));
}

/* Every source that the master knows, with its subtasks. */
static const Pb__QueryStatusListResponse *query_all(const Run *run, GError **error)
{
    Pb__QueryStatusListRequest request = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    return session_read(run->session, "QueryStatus", &request, error);
}

static const Pb__QueryStatusResponse *find_source(const Pb__QueryStatusListResponse *status,
                                                  const JobFile *source)
{
    for (size_t i = 0; i < status->n_workers; i++)
        if (strcmp(status->workers[i]->sourceid, source->name) == 0)
            return status->workers[i];
    return NULL;
}

/* The task's subtask on its nth source, or NULL. */
static const Pb__SubTaskStatus *find_subtask(const Run *run,
                                             const Pb__QueryStatusListResponse *status, size_t n)
{
    const Pb__QueryStatusResponse *source = find_source(status, &run->job.sources[n]);
    for (size_t i = 0; source && i < source->n_subtaskstatus; i++)
        if (strcmp(source->subtaskstatus[i]->name, run->job.task.name) == 0)
            return source->subtaskstatus[i];
    return NULL;
}

static bool start_cluster(Run *run, const Flags *flags, GError **error)
{
    run->master_addr = children_start_master(run->children, flags, error);
    if (!run->master_addr)
        return false;
    session_set_master(run->session, run->master_addr);
    for (int64_t since = clock_now_ms(); !query_all(run, NULL);)
        if (!keep_waiting(run, since, "dm-master did not answer", error))
            return false;
    for (size_t i = 0; i < run->job.source_count; i++)
        if (!children_start_worker(run->children, worker_name(run, &run->job.sources[i]), error))
            return false;
    return true;
}

/* Keeps a refusal, which has the cause and the hint, as the reply of the whole run. */
static bool check_reply(Run *run, const void *message)
{
    g_autoptr(json_t) reply = reply_of_message(message);
    if (reply && !reply_succeeded(reply))
        run->refusal = g_steal_pointer(&reply);
    return reply != NULL;
}

static bool create_source(Run *run, JobFile *source, GError **error)
{
    Pb__OperateSourceRequest request = PB__OPERATE_SOURCE_REQUEST__INIT;
    request.op = PB__SOURCE_OP__StartSource;
    request.workername = worker_name(run, source);
    MESSAGE_APPEND(run->arena, &request, config, source->text);
    MESSAGE_APPEND(run->arena, &request, filenames, source->path);
    return check_reply(run, session_change(run->session, "OperateSource", &request, error));
}

static bool any_subtask_started(const Pb__StartTaskResponse *reply)
{
    for (size_t i = 0; i < reply->n_workers; i++)
        if (reply->workers[i]->result)
            return true;
    return false;
}

/* Removing meta twice would apply rows twice. So it is recorded before it can happen, and the
 * record is taken back only if the master says that nothing has started. */
static bool start_task(Run *run, GError **error)
{
    TaskFiles *job = &run->job;
    if (job->remove_meta && data_dir_meta_removed(run->dir, job->task.name)) {
        output_note("remove-meta has been done before; to start afresh, delete %s",
                    data_dir_path(run->dir));
        if (!task_files_keep_meta(run->arena, job, error))
            return false;
    }
    if (job->remove_meta && !data_dir_set_meta_removed(run->dir, job->task.name, true, error))
        return false;
    Pb__StartTaskRequest request = PB__START_TASK_REQUEST__INIT;
    request.task = job->task.text;
    request.filename = job->task.path;
    const Pb__StartTaskResponse *reply = session_change(run->session, "StartTask", &request, error);
    if (reply && *reply->checkresult)
        output_note("%s", reply->checkresult);
    if (job->remove_meta && reply && !reply->result && !any_subtask_started(reply) &&
        !data_dir_set_meta_removed(run->dir, job->task.name, false, error))
        return false;
    return check_reply(run, reply);
}

static bool resume_subtask(const Run *run, JobFile *source, GError **error)
{
    Pb__OperateTaskRequest request = PB__OPERATE_TASK_REQUEST__INIT;
    request.op = PB__TASK_OP__Resume;
    request.name = run->job.task.name;
    MESSAGE_APPEND(run->arena, &request, workers, source->name);
    /* A subtask that fails again is reported by the watch, with its hint. */
    return session_change(run->session, "OperateTask", &request, error) != NULL;
}

/* Whether each worker has taken up what the store has for it from an earlier run. */
static bool workers_are_ready(const Run *run, const Pb__QueryStatusListResponse *status)
{
    for (size_t i = 0; i < run->job.source_count; i++) {
        const Pb__QueryStatusResponse *source = find_source(status, &run->job.sources[i]);
        const Pb__SubTaskStatus *subtask = find_subtask(run, status, i);
        if ((source && !source->result) || (subtask && subtask->stage == PB__STAGE__InvalidStage))
            return false;
    }
    return true;
}

static const Pb__QueryStatusListResponse *await_workers(const Run *run, GError **error)
{
    for (int64_t since = clock_now_ms();;) {
        const Pb__QueryStatusListResponse *status = query_all(run, error);
        if (!status || workers_are_ready(run, status))
            return status;
        if (!keep_waiting(run, since, "a worker did not take up its source", error))
            return NULL;
    }
}

/* A switch decides which task runs, until it has been undone or switched back. */
static bool is_in_hands_of_switch(const Pb__SwitchState *state)
{
    return state->isreversed || switch_is_unfinished(state);
}

static bool find_switch(const Run *run, bool *found, GError **error)
{
    Pb__SwitchRequest request = PB__SWITCH_REQUEST__INIT;
    request.op = PB__SWITCH_OP__ListSwitches;
    const Pb__SwitchResponse *reply = session_read(run->session, "Switchover", &request, error);
    for (size_t i = 0; reply && i < reply->n_switches; i++) {
        const Pb__SwitchState *state = reply->switches[i];
        if (!g_str_equal(state->task, run->job.task.name) || !is_in_hands_of_switch(state))
            continue;
        *found = true;
        if (*state->notice)
            output_note("warning: %s", state->notice);
        else
            output_note("Task %s is switched over, so %s", state->task,
                        *state->nexttask ? "its reverse task runs" : "nothing is replicated");
    }
    return reply && (reply->result || error_set(error, ERROR_RPC, "%s", reply->msg));
}

/* Edited files empty the store, which alone knows that the applications have moved. */
static bool check_no_switch(const Run *run, GError **error)
{
    g_autofree char *folder = g_build_filename(data_dir_path(run->dir), DATA_DIR_MASTER, NULL);
    g_autofree char *file = store_sqlite_path(folder);
    if (data_dir_has_files(run->dir, run->job.digest) || !g_file_test(file, G_FILE_TEST_EXISTS))
        return true;
    /* A store that cannot be read has nothing left to lose. */
    g_autoptr(StoreKey) key = store_key_open("", folder, false, NULL);
    g_autoptr(Store) store = key ? store_sqlite_open(folder, NULL) : NULL;
    if (store)
        store->key = key;
    g_autoptr(Cluster) cluster = store ? cluster_load(store, NULL) : NULL;
    for (guint i = 0; cluster && i < cluster->switches->len; i++) {
        const Pb__SwitchState *state = ((Pb__SwitchRecord *)cluster->switches->pdata[i])->state;
        if (!is_in_hands_of_switch(state))
            continue;
        error_report(error, ERROR_EXISTS, "the files have changed, and task %s %s", state->task,
                     state->isreversed ? "is switched over" : "has an unfinished switch");
        return error_set_hint(error,
                              "run with the files as they were; if the move is over, delete %s",
                              data_dir_path(run->dir));
    }
    return true;
}

static bool start_or_continue(Run *run, GError **error)
{
    const Pb__QueryStatusListResponse *status = await_workers(run, error);
    bool is_switching = false;
    if (!status || !find_switch(run, &is_switching, error) || is_switching)
        return is_switching;
    bool complete = true;
    for (size_t i = 0; i < run->job.source_count; i++) {
        JobFile *source = &run->job.sources[i];
        const Pb__SubTaskStatus *subtask = find_subtask(run, status, i);
        if (!find_source(status, source) && !create_source(run, source, error))
            return false;
        if (subtask && subtask->stage == PB__STAGE__Paused && !resume_subtask(run, source, error))
            return false;
        complete = complete && subtask;
    }
    return complete || start_task(run, error);
}

/* False, with the error and its hint, if an error has paused a subtask. */
static bool check_not_failed(const Run *run, const char *advice, GError **error)
{
    const Pb__QueryStatusListResponse *status = query_all(run, error);
    for (size_t i = 0; status && i < run->job.source_count; i++) {
        const Pb__SubTaskStatus *subtask = find_subtask(run, status, i);
        const Pb__ProcessError *cause = subtask ? status_error(subtask->result) : NULL;
        if (cause && subtask->stage == PB__STAGE__Paused) {
            error_report(error, ERROR_NOT_RUNNING, "task %s is paused on source %s: %s",
                         run->job.task.name, run->job.sources[i].name, cause->msg);
            return error_set_hint(error, "%s\n%s", cause->hint, advice);
        }
    }
    return status != NULL;
}

static bool check_children(void *children, GError **error)
{
    return children_check(children, error);
}

static json_t *follow_until_synced(const Run *run, const WatchedTask *watched, GError **error)
{
    const Pb__WaitSyncedResponse *reply = progress_until_synced(run->session, watched, 0, error);
    const char *advice = message_printf(run->arena,
                                        "To give a command, run again without --until-synced and "
                                        "use: dmctl --master-addr %s COMMAND",
                                        run->master_addr);
    if (!reply || (!reply->result && !check_not_failed(run, advice, error)))
        return NULL;
    if (!reply->result)
        return reply_of_message(reply);
    return reply_of_success(message_printf(run->arena, "task %s is synced", watched->task));
}

static json_t *follow_until_interrupted(const Run *run, WatchedTask *watched, GError **error)
{
    watched->advice = message_printf(
        run->arena, "From another terminal: dmctl --master-addr %s COMMAND", run->master_addr);
    output_note("Ctrl-C stops it. %s", watched->advice);
    if (!progress_until_interrupted(run->session, watched, error))
        return NULL;
    return reply_of_success(
        message_printf(run->arena, "task %s is stopped; run again, it continues", watched->task));
}

static json_t *run_on_children(Run *run, const Flags *flags, GError **error)
{
    if (!start_cluster(run, flags, error) || !start_or_continue(run, error))
        return run->refusal;
    output_note("Task %s has started. Its master is at %s, and the logs are in %s",
                run->job.task.name, run->master_addr, data_dir_path(run->dir));
    WatchedTask watched = {
        .task = run->job.task.name, .check = check_children, .data = run->children};
    if (flags_has(flags, "until-synced") || run->job.only_copies)
        return follow_until_synced(run, &watched, error);
    return follow_until_interrupted(run, &watched, error);
}

/* Before anything is made or bound. Here an empty host means loopback. */
static bool check_access(const CtlSession *session, const char *address, GError **error)
{
    return access_configure(session_access(session), error) &&
           (!address || *address == ':' || !strchr(address, ':') ||
            access_check_address(address, "listen on", error));
}

json_t *run_whole_job(const Invocation *invocation, CtlSession *session, GError **error)
{
    Run run = {.session = session, .arena = session_arena(session)};
    if (!check_access(session, flags_value(invocation->flags, "master-addr", NULL), error) ||
        !task_files_read(run.arena, invocation->args, &run.job, error))
        return NULL;
    const char *default_dir = file_name(run.arena, "sluice", run.job.task.name);
    g_autoptr(DataDir) dir =
        data_dir_open(flags_value(invocation->flags, "data-dir", default_dir), error);
    run.dir = dir;
    if (!dir || !check_no_switch(&run, error) || !data_dir_use_files(dir, run.job.digest, error))
        return NULL;
    Cancel *interrupted = session_cancel(session);
    g_autoptr(Children) children = children_new(dir, session_access(session));
    run.children = children;

    g_autoptr(json_t) reply = run_on_children(&run, invocation->flags, error);
    /* A call that fails because a child has died is not the cause. */
    g_autoptr(GError) death = NULL;
    if ((!reply || !reply_succeeded(reply)) && !cancel_fired(interrupted) &&
        !children_check(children, &death))
        return reply_of_error(death);
    return g_steal_pointer(&reply);
}
