#include "master/switchover/settle.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "master/schedule/scheduler.h"
#include "master/switchover/fence.h"
#include "master/switchover/old_server.h"
#include "master/switchover/servers.h"
#include "master/task/change.h"

enum {
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 5000,
    SWITCH_COMMAND_WAIT_MS = 5000, /* the reverse task does not wait for a longer one */
    REMINDER_MS = 60000,
    TRIGGER_LOCK_WAIT_SECONDS = 1,
    SERVER_NO_SUCH_DATABASE = 1049,
    SERVER_NO_SUCH_EVENT = 1539,
};

/* A claimed server of the leading task, with the file that its config is in. */
typedef struct {
    TaskConfig *task;
    SourceConfig *source;
    SwitchServer *server;
} ReachedServer;

static void reached_server_clear(ReachedServer *reached)
{
    g_clear_pointer(&reached->server, switch_server_free);
    g_clear_pointer(&reached->source, source_config_free);
    task_config_free(reached->task);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReachedServer, reached_server_clear)

/* Leaves the server NULL for a source that the cluster no longer has. */
static bool reach(SwitchRun *run, const char *source_id, ReachedServer *reached, GError **error)
{
    const Pb__SwitchRecord *record = run->record;
    if (*source_id) {
        g_autoptr(Cluster) cluster = cluster_load(run->master->store, error);
        const Pb__SourceSpec *spec = cluster ? cluster_source(cluster, source_id) : NULL;
        if (!spec)
            return cluster != NULL;
        reached->source = source_config_parse(slice_of_string(spec->config), source_id, error);
    } else {
        reached->task =
            task_config_parse(slice_of_string(record->leadingconfig), record->leadingtask, error);
    }
    if (!reached->source && !reached->task)
        return false;
    reached->server = reached->source ? switch_server_new(record, reached->source->source_id,
                                                          &reached->source->from)
                                      : switch_server_new(record, "", &reached->task->target);
    return switch_server_claim(reached->server, run->stop, NULL, error) && run_confirm(run, error);
}

/* Takes note of a command that dmctl has run, if it says so within wait_ms. */
static bool take_answer(SwitchRun *run, int64_t wait_ms, GError **error)
{
    Pb__SwitchState *state = run->record->state;
    bool unfences = state->unfenceisdue && state->options->hasunfencecommand;
    if (!unfences && !state->switchcommandisdue)
        return true;
    Pb__SwitchPrompt prompt =
        unfences ? PB__SWITCH_PROMPT__RunUnfenceCommand : PB__SWITCH_PROMPT__RunSwitchCommand;
    run_prompt(run, prompt);
    int64_t at_ms = 0;
    g_autofree char *failure = run_take_answer(run, prompt, wait_ms, run->stop, &at_ms);
    if (failure && *failure) {
        log_error("task %s: %s", state->task, failure);
        run_prompt(run, prompt);
    }
    if (!failure || *failure)
        return true;
    state->unfenceisdue = state->switchcommandisdue = false;
    if (run->fenced_ms)
        state->outagems = (uint64_t)(at_ms - run->fenced_ms);
    return run_save(run, error);
}

/* An event may have run out meanwhile, or have been dropped with its database. */
static bool run_undo_statement(const SwitchServer *server, const Pb__DueStatement *statement,
                               GError **error)
{
    g_autoptr(GError) cause = NULL;
    return switch_server_run(server, statement->action, statement->sql, &cause) ||
           error_server_code(cause) == SERVER_NO_SUCH_EVENT ||
           error_server_code(cause) == SERVER_NO_SUCH_DATABASE || error_move(error, &cause);
}

/* Runs one server's statements, the last first, and takes them off the record. */
static bool undo_on(SwitchRun *run, const char *source_id, GError **error)
{
    Pb__SwitchRecord *record = run->record;
    g_auto(ReachedServer) reached = {0};
    if (!reach(run, source_id, &reached, error))
        return false;
    for (size_t i = record->n_onundo; reached.server && i > 0; i--) {
        const Pb__DueStatement *statement = record->onundo[i - 1];
        if (g_str_equal(statement->source, source_id) &&
            !run_undo_statement(reached.server, statement, error))
            return false;
    }
    size_t left = 0;
    for (size_t i = 0; i < record->n_onundo; i++)
        if (!g_str_equal(record->onundo[i]->source, source_id))
            record->onundo[left++] = record->onundo[i];
    record->n_onundo = left;
    return run_save(run, error);
}

static bool resume_task(const SwitchRun *run, GError **error)
{
    Store *store = run->master->store;
    g_autoptr(Cluster) cluster = cluster_load(store, error);
    if (!cluster)
        return false;
    g_autoptr(GPtrArray) jobs = jobs_new();
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        const Pb__SourceSpec *source = cluster_source(cluster, subtask->source);
        if (g_str_equal(subtask->task, run->record->leadingtask) &&
            subtask->stage == PB__STAGE__Paused)
            jobs_add(jobs, cluster_worker_of(cluster, source), source, subtask)->is_not_awaited =
                true;
    }
    return jobs->len == 0 ||
           change_stage(store, jobs, (StageChange){.stage = PB__STAGE__Running}, run->stop, error);
}

/* One server that is away keeps no other fenced. The target's triggers go before the task resumes.
 */
static bool undo(SwitchRun *run, GError **error)
{
    if (!take_answer(run, 0, error))
        return false;
    g_autoptr(GPtrArray) servers = g_ptr_array_new();
    for (size_t i = 0; i < run->record->n_onundo; i++) {
        char *source_id = run->record->onundo[i]->source;
        if (!g_ptr_array_find_with_equal_func(servers, source_id, g_str_equal, NULL))
            g_ptr_array_insert(servers, *source_id ? 0 : -1, source_id);
    }
    g_autoptr(GError) first = NULL;
    FOR_EACH (const char, source_id, servers)
        undo_on(run, source_id, first ? NULL : &first);
    bool target_is_clean = true;
    for (size_t i = 0; i < run->record->n_onundo; i++)
        target_is_clean &= *run->record->onundo[i]->source != '\0';
    if (run->record->haspaused && target_is_clean && !resume_task(run, error))
        return false;
    return first ? error_move(error, &first) : run_enter(run, PB__SWITCH_STAGE__Undone, error);
}

/* A refusal, as of an event whose time has passed meanwhile, must not hold up the switch. */
static bool run_or_alert(SwitchRun *run, const SwitchServer *server,
                         Pb__DueStatement *const *statements, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GError) cause = NULL;
        if (switch_server_run(server, statements[i]->action, statements[i]->sql, &cause))
            continue;
        if (!error_is(cause, ERROR_DB_REFUSED))
            return error_move(error, &cause);
        char **alert = &run->record->state->alert;
        *alert = message_printf(run->arena, "%s%s%s", *alert, **alert ? "; " : "", cause->message);
    }
    return true;
}

static bool open_target(SwitchRun *run, GError **error)
{
    Pb__SwitchRecord *record = run->record;
    if (record->isopen)
        return true;
    g_auto(ReachedServer) target = {0};
    ReadOnlyState state;
    if (!reach(run, "", &target, error) || !fence_read_state(target.server->db, &state, error) ||
        !run_or_alert(run, target.server, record->beforeopen, record->n_beforeopen, error) ||
        (state.is_read_only && !switch_server_run(target.server, "open it", OPEN_SQL, error)))
        return false;
    record->isopen = true;
    record->n_beforeopen = 0;
    record->state->outagems = run->fenced_ms ? (uint64_t)(clock_now_ms() - run->fenced_ms) : 0;
    return run_save(run, error);
}

static bool enable_events(SwitchRun *run, GError **error)
{
    Pb__SwitchRecord *record = run->record;
    if (record->n_onswitch == 0)
        return true;
    g_auto(ReachedServer) target = {0};
    if (!reach(run, "", &target, error) ||
        !run_or_alert(run, target.server, record->onswitch, record->n_onswitch, error))
        return false;
    record->n_onswitch = 0;
    return run_save(run, error);
}

/* Lets the next task write to the old server, where no trigger may fire for its rows. */
static bool prepare_old_server(SwitchRun *run, const char *source_id, GError **error)
{
    Pb__SwitchRecord *record = run->record;
    g_auto(ReachedServer) old = {0};
    ReadOnlyState state;
    if (!reach(run, source_id, &old, error))
        return false;
    if (!old.server)
        return error_set(error, ERROR_NOT_FOUND, "source %s is gone", source_id);
    if (!fence_read_state(old.server->db, &state, error) ||
        (state.is_sealed && !switch_server_run(old.server, "admit Sluice", UNSEAL_SQL, error)) ||
        !db_limit_lock_wait(old.server->db, TRIGGER_LOCK_WAIT_SECONDS, error))
        return false;
    for (size_t i = 0; i < record->n_beforenext; i++) {
        if (switch_server_run(old.server, record->beforenext[i]->action, record->beforenext[i]->sql,
                              error))
            continue;
        if (error_is(*error, ERROR_DB_BUSY))
            error_set_hint(error, "end the transactions that have read its table there");
        return false;
    }
    return true;
}

typedef struct {
    const Pb__SwitchRecord *record;
    const char *old_source;
} NextTask;

/* The run's ID is the switch's, so that a repeat removes no progress that the task has made. */
static bool add_next_task(Cluster *cluster, void *data, GError **error)
{
    const NextTask *next = data;
    const Pb__SwitchRecord *record = next->record;
    const Pb__SourceSpec *old = cluster_source(cluster, next->old_source);
    Pb__SourceSpec *source = cluster_source(cluster, record->nextsource);
    if (cluster_task(cluster, record->state->nexttask))
        return true;
    if (!old || (!source && !*record->nextsourceconfig))
        return error_set(error, ERROR_NOT_FOUND, "source %s is gone",
                         old ? record->nextsource : next->old_source);
    if (!source) {
        source = message_new(cluster->arena, &pb__source_spec__descriptor);
        source->id = record->nextsource;
        /* That worker is known to reach both servers. */
        scheduler_bind(cluster, source, cluster_worker_of(cluster, old), scheduler_now());
        g_ptr_array_add(cluster->sources, source);
    }
    if (*record->nextsourceconfig)
        source->config = record->nextsourceconfig;
    source->relay_paused = false;
    Pb__SubtaskSpec *subtask = message_new(cluster->arena, &pb__subtask_spec__descriptor);
    subtask->task = record->state->nexttask;
    subtask->source = source->id;
    subtask->config = record->nextconfig;
    subtask->run_id = record->state->id;
    subtask->remove_meta = true;
    subtask->start_point = record->nextstart;
    if (record->state->options->back && record->forwardthrottle.len > 0)
        subtask->throttle = message_unpack(
            cluster->arena, &pb__throttle_changes__descriptor,
            slice_of(record->forwardthrottle.data, record->forwardthrottle.len), NULL);
    subtask->stage = PB__STAGE__Running;
    subtask->turn = 1;
    subtask->generation = scheduler_next_generation(cluster, scheduler_now());
    g_ptr_array_add(cluster->subtasks, subtask);
    return true;
}

static bool start_next_task(SwitchRun *run, const char *old_source, GError **error)
{
    const char *name = run->record->state->nexttask;
    run_show_activity(run, "starting task %s", name);
    if (!prepare_old_server(run, old_source, error))
        return false;
    g_autoptr(Cluster) cluster = cluster_update(run->master->store, add_next_task,
                                                &(NextTask){run->record, old_source}, error);
    g_autoptr(GPtrArray) jobs = cluster ? jobs_select(cluster, name, NULL, 0, error) : NULL;
    if (!jobs)
        return false;
    fault_point("switch-step");
    jobs_run(jobs, job_converge, cluster, run->stop);
    return jobs_succeeded(jobs, error);
}

/* Removes the leading task or, with a source's ID, that source if no task uses it. */
static bool remove_ended(const SwitchRun *run, const char *source_id, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(run->master->store, error);
    if (!cluster)
        return false;
    const char *task = run->record->leadingtask;
    const Pb__SourceSpec *source = source_id ? cluster_source(cluster, source_id) : NULL;
    if (source_id ? !source || cluster_subtask(cluster, source_id, NULL)
                  : !cluster_task(cluster, task))
        return true;
    g_autoptr(GPtrArray) jobs = source ? jobs_new() : jobs_select(cluster, task, NULL, 0, error);
    if (source)
        jobs_add(jobs, cluster_worker_of(cluster, source), source, NULL);
    return jobs && change_remove(run->master->store, jobs, run->stop, error);
}

static bool finish(SwitchRun *run, GError **error)
{
    const Pb__SwitchRecord *record = run->record;
    g_autoptr(TaskConfig) leading =
        task_config_parse(slice_of_string(record->leadingconfig), record->leadingtask, error);
    if (!leading || !open_target(run, error))
        return false;
    run_show_activity(run, "the target is open");
    const char *old_source = ((const InstanceConfig *)leading->instances->pdata[0])->source_id;
    return take_answer(run, 0, error) && enable_events(run, error) &&
           take_answer(run, SWITCH_COMMAND_WAIT_MS, error) && remove_ended(run, NULL, error) &&
           (!*record->state->nexttask ||
            (start_next_task(run, old_source, error) && old_server_check(run, error))) &&
           (!record->state->options->back || remove_ended(run, old_source, error)) &&
           run_enter(run, PB__SWITCH_STAGE__Switched, error);
}

static bool take_steps(SwitchRun *run, const char *failure, uint64_t outage_ms, GError **error)
{
    if (!run_reload(run, error))
        return false;
    Pb__SwitchState *state = run->record->state;
    if (state->stage < PB__SWITCH_STAGE__Switching) {
        state->failure = message_string(
            run->arena, failure ? failure : "the master that was taking the steps has ended");
        state->outagems = outage_ms;
        if (!run_enter(run, PB__SWITCH_STAGE__Undoing, error))
            return false;
    }
    if (state->stage == PB__SWITCH_STAGE__Undoing)
        return undo(run, error);
    return state->stage != PB__SWITCH_STAGE__Switching || finish(run, error);
}

bool switch_needs_settling(const Cluster *cluster, const Pb__SwitchRecord *record)
{
    return switch_is_unfinished(record->state) || old_server_is_watched(cluster, record);
}

void switch_settle(SwitchRun *run, const char *failure)
{
    uint64_t outage_ms = run->record->state->outagems;
    Backoff delay = {FIRST_RETRY_MS, LAST_RETRY_MS, 0};
    do {
        g_autoptr(GError) problem = NULL;
        if (take_steps(run, failure, outage_ms, &problem) &&
            take_answer(run, REMINDER_MS, &problem))
            delay.last_ms = 0;
        if (error_is(problem, ERROR_FENCED) || cancel_fired(run->stop))
            return;
        run_show_problem(run, problem);
        const Pb__SwitchState *state = run->record->state;
        if (!problem && !switch_is_unfinished(state))
            break;
        if (!problem)
            log_error("%s", switch_notice(run->arena, state));
    } while (cancel_sleep(run->stop, backoff_next_ms(&delay), NULL));
    old_server_watch(run);
}
