#include "master/switchover/run.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/daemon/daemon.h"

enum {
    MAX_WARNINGS = 200
};

/* With the mutex held. Versions are times, so that none comes twice after a restart. */
static void announce(SwitchRun *run)
{
    run->shown->version = MAX(run->shown->version + 1, (uint64_t)g_get_real_time());
    pthread_cond_broadcast(&run->changed);
}

/* Shows the record's state, with the given texts in place of those that are shown. */
static void publish(SwitchRun *run, const char *activity, const char *problem)
{
    LOCK_SCOPE(&run->mutex);
    Arena *arena = arena_new();
    const Pb__SwitchState *before = run->shown ? run->shown : run->record->state;
    Pb__SwitchState *state = message_copy(arena, run->record->state);
    state->version = before->version;
    state->prompt = before->prompt;
    state->activity = message_string(arena, activity ? activity : before->activity);
    state->problem = message_string(arena, problem ? problem : before->problem);
    g_clear_pointer(&run->shown_arena, arena_free);
    run->shown_arena = arena;
    run->shown = state;
    announce(run);
}

SwitchRun *switch_run_new(const Master *master, const Pb__SwitchRecord *record)
{
    SwitchRun *run = g_new(SwitchRun, 1);
    *run = (SwitchRun){.master = master,
                       .attempt = cancel_new(),
                       .stop = cancel_new(),
                       .halt = cancel_new(),
                       .arena = arena_new(),
                       .limits = PB__CHECK_LIMIT_CHANGES__INIT};
    run->record = message_copy(run->arena, record);
    pthread_mutex_init(&run->mutex, NULL);
    clock_cond_init(&run->changed);
    publish(run, NULL, NULL);
    return run;
}

void switch_run_free(SwitchRun *run)
{
    cancel_free(run->attempt);
    cancel_free(run->stop);
    cancel_free(run->halt);
    arena_free(run->arena);
    arena_free(run->shown_arena);
    pthread_cond_destroy(&run->changed);
    pthread_mutex_destroy(&run->mutex);
    g_free(run->client);
    g_free(run->abort_cause);
    g_free(run->answer);
    g_free(run);
}

static Pb__SwitchRecord *find_own(const SwitchRun *run, const Cluster *cluster, GError **error)
{
    const Pb__SwitchState *state = run->record->state;
    Pb__SwitchRecord *stored = cluster_switch(cluster, state->task);
    if (stored && g_str_equal(stored->state->id, state->id))
        return stored;
    error_report(error, ERROR_FENCED, "another command has replaced the switch of task %s",
                 state->task);
    return NULL;
}

static Pb__SwitchRecord *find_unchanged(const SwitchRun *run, const Cluster *cluster,
                                        GError **error)
{
    Pb__SwitchRecord *stored = find_own(run, cluster, error);
    if (!stored || stored->revision == run->record->revision)
        return stored;
    error_report(error, ERROR_STORE, "the switch's record has changed meanwhile");
    return NULL;
}

bool run_confirm(SwitchRun *run, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(run->master->store, error);
    return cluster && find_unchanged(run, cluster, error);
}

static bool replace_record(Cluster *cluster, void *data, GError **error)
{
    const SwitchRun *run = data;
    Pb__SwitchRecord *stored = find_unchanged(run, cluster, error);
    if (!stored)
        return false;
    *stored = *run->record;
    stored->revision++;
    return true;
}

bool run_save(SwitchRun *run, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_update(run->master->store, replace_record, run, error);
    if (!cluster)
        return false;
    run->record->revision++;
    fault_point("switch-step");
    publish(run, NULL, NULL);
    return true;
}

bool run_reload(SwitchRun *run, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(run->master->store, error);
    const Pb__SwitchRecord *stored = cluster ? find_own(run, cluster, error) : NULL;
    if (!stored)
        return false;
    uint64_t revision = run->record->revision;
    Pb__SwitchStage stage = run->record->state->stage;
    arena_reset(run->arena);
    bool has_changed = stored->revision != revision || stored->state->stage != stage;
    run->record = message_copy(run->arena, stored);
    if (has_changed)
        publish(run, NULL, NULL);
    return true;
}

bool run_enter(SwitchRun *run, Pb__SwitchStage stage, GError **error)
{
    Pb__SwitchState *state = run->record->state;
    state->stage = stage;
    if (!run_save(run, error))
        return false;
    log_info("task %s: %s: %s%s%s", state->task, switch_command_name(state),
             switch_stage_name(state), *state->failure ? " after: " : "", state->failure);
    return true;
}

void run_show_activity(SwitchRun *run, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    publish(run, text, NULL);
}

void run_show_problem(SwitchRun *run, const GError *problem)
{
    g_autoptr(Arena) arena = arena_new();
    const char *text = problem ? daemon_error_text(arena, problem) : "";
    const char *before = run_await(run, 0, 0, arena)->problem;
    if (g_str_equal(text, before))
        return;
    if (problem)
        log_error("task %s: the %s is held up: %s", run->record->state->task,
                  switch_command_name(run->record->state), text);
    /* The record may have changes that could not be stored, which nobody is to act on. */
    LOCK_SCOPE(&run->mutex);
    run->shown->problem = message_string(run->shown_arena, text);
    announce(run);
}

void run_show_check(void *data, Check *check)
{
    SwitchRun *run = data;
    LOCK_SCOPE(&run->mutex);
    run->check = check;
}

void run_warn(SwitchRun *run, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    Pb__SwitchState *state = run->record->state;
    for (size_t i = 0; i < state->n_warnings; i++)
        if (g_str_equal(state->warnings[i], text))
            return;
    if (state->n_warnings < MAX_WARNINGS)
        MESSAGE_APPEND(run->arena, state, warnings, message_string(run->arena, text));
}

void run_prompt(SwitchRun *run, Pb__SwitchPrompt prompt)
{
    LOCK_SCOPE(&run->mutex);
    if (prompt == run->shown->prompt || (prompt && prompt == run->answered))
        return;
    run->shown->prompt = prompt;
    announce(run);
}

static void wake(void *data)
{
    SwitchRun *run = data;
    LOCK_SCOPE(&run->mutex);
    pthread_cond_broadcast(&run->changed);
}

static char *await_answer(SwitchRun *run, Pb__SwitchPrompt prompt, int64_t deadline_ms,
                          const Cancel *cancel, int64_t *at_ms)
{
    LOCK_SCOPE(&run->mutex);
    while (run->answered != prompt)
        if (cancel_fired(cancel) || !clock_wait_until(&run->changed, &run->mutex, deadline_ms))
            return NULL;
    run->answered = PB__SWITCH_PROMPT__NoPrompt;
    if (at_ms)
        *at_ms = run->answered_ms;
    return g_steal_pointer(&run->answer);
}

char *run_take_answer(SwitchRun *run, Pb__SwitchPrompt prompt, int64_t wait_ms, Cancel *cancel,
                      int64_t *at_ms)
{
    cancel_watch(cancel, wake, run);
    char *answer = await_answer(run, prompt, clock_now_ms() + wait_ms, cancel, at_ms);
    cancel_unwatch(cancel, run);
    return answer;
}

void run_end(SwitchRun *run)
{
    LOCK_SCOPE(&run->mutex);
    run->has_ended = true;
    announce(run);
}

void run_abort(SwitchRun *run, const char *cause)
{
    {
        LOCK_SCOPE(&run->mutex);
        run->abort_cause = run->abort_cause ? run->abort_cause : g_strdup(cause);
    }
    cancel_fire(run->attempt);
}

char *run_abort_cause(SwitchRun *run)
{
    LOCK_SCOPE(&run->mutex);
    return g_strdup(run->abort_cause);
}

void run_adopt(SwitchRun *run, const char *client)
{
    bool interrupts;
    {
        LOCK_SCOPE(&run->mutex);
        interrupts =
            g_strcmp0(run->client, client) != 0 && run->shown->stage == PB__SWITCH_STAGE__Fencing;
        g_free(run->client);
        run->client = g_strdup(client);
    }
    if (interrupts)
        run_abort(run, "the command was given again while the source was fenced");
}

bool run_check_client(SwitchRun *run, const char *client, GError **error)
{
    LOCK_SCOPE(&run->mutex);
    /* A master that has just started has none. */
    run->client = run->client ? run->client : g_strdup(client);
    return g_str_equal(run->client, client) ||
           error_set(error, ERROR_FENCED, "another dmctl has taken the switch over");
}

void run_answer(SwitchRun *run, Pb__SwitchPrompt prompt, const char *failure)
{
    LOCK_SCOPE(&run->mutex);
    if (!prompt || prompt != run->shown->prompt)
        return;
    g_free(run->answer);
    run->answer = g_strdup(failure);
    run->answered = prompt;
    run->answered_ms = clock_now_ms();
    run->shown->prompt = PB__SWITCH_PROMPT__NoPrompt;
    announce(run);
}

Pb__SwitchState *run_await(SwitchRun *run, uint64_t version, int64_t wait_ms, Arena *arena)
{
    int64_t deadline_ms = clock_now_ms() + wait_ms;
    LOCK_SCOPE(&run->mutex);
    while (run->shown->version == version &&
           clock_wait_until(&run->changed, &run->mutex, deadline_ms))
        continue;
    Pb__SwitchState *state = message_copy(arena, run->shown);
    state->notice = switch_notice(arena, state);
    if (run->check) {
        g_autoptr(json_t) progress = check_progress(run->check);
        state->activity = message_printf(
            arena, "%s: %" JSON_INTEGER_FORMAT " of about %" JSON_INTEGER_FORMAT " rows",
            state->activity, json_integer_value(json_object_get(progress, "rows")),
            json_integer_value(json_object_get(progress, "estimatedRows")));
    }
    return state;
}

bool run_await_end(SwitchRun *run, int64_t wait_ms)
{
    int64_t deadline_ms = clock_now_ms() + wait_ms;
    LOCK_SCOPE(&run->mutex);
    while (!run->has_ended && clock_wait_until(&run->changed, &run->mutex, deadline_ms))
        continue;
    return run->has_ended;
}
