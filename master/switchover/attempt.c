/* The steps of a switch up to the point of no return. */
#include "master/switchover/attempt.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "lib/rpc/json.h"
#include "master/cutover/cutover.h"
#include "master/switchover/fence.h"
#include "master/task/change.h"
#include "stream/events/point.h"

enum {
    SHORT_ROUND_MS = 200,
    ROUNDS_TO_SETTLE = 5, /* after which a round need not be short, only short enough */
    MAX_LONG_ROUNDS = 20,
    MAX_FAILED_ROUNDS = 6,
    ANSWER_WAIT_MS = 2000,
    MAX_UNANSWERED = 30,
    /* For so long the fence stands alone, so that a writer whom it does not stop shows itself. */
    PROBATION_MS = 300,
    MAX_KEPT_TRIGGER_BYTES = 256 << 10,
};

static Pb__DueStatement *due(const SwitchAttempt *attempt, const char *source_id, const char *verb,
                             const char *label, const char *sql)
{
    Arena *arena = attempt->run->arena;
    Pb__DueStatement *statement = message_new(arena, &pb__due_statement__descriptor);
    statement->source = message_string(arena, source_id);
    statement->action = message_printf(arena, "%s %s", verb, label);
    statement->sql = message_string(arena, sql);
    return statement;
}

#define ADD_DUE(attempt, list, ...) \
    MESSAGE_APPEND((attempt)->run->arena, (attempt)->record, list, due((attempt), __VA_ARGS__))

static bool claim_servers(const SwitchAttempt *attempt, GError **error)
{
    SwitchRun *run = attempt->run;
    FOR_EACH (SwitchServer, source, attempt->sources)
        if (!switch_server_claim(source, run->attempt, run->halt, error))
            return false;
    return switch_server_claim(attempt->target, run->attempt, NULL, error) && run_save(run, error);
}

/* A fence command may have closed the target by its accounts, which must stay so until the switch.
 */
bool switch_attempt_postpones(const SwitchAttempt *attempt, const NewObject *object)
{
    return object->alters_account && *attempt->record->endedconfig &&
           !attempt->record->leftreadonly;
}

static bool create_objects(const SwitchAttempt *attempt, const ObjectPlan *plan, unsigned kinds,
                           GError **error)
{
    if (kinds & OBJECT_ACCOUNT)
        attempt->record->n_beforeopen = 0;
    g_autoptr(GPtrArray) now = g_ptr_array_new();
    FOR_EACH (NewObject, object, plan->objects) {
        if (!(object->kind & kinds))
            continue;
        if (switch_attempt_postpones(attempt, object)) {
            ADD_DUE(attempt, beforeopen, "", "update", object->label, object->sql);
            continue;
        }
        g_ptr_array_add(now, object);
        if (object->undo)
            ADD_DUE(attempt, onundo, "", "drop", object->label, object->undo);
    }
    if (now->len > 0 && !run_save(attempt->run, error))
        return false;
    FOR_EACH (const NewObject, object, now) {
        g_autofree char *action = g_strconcat("create ", object->label, NULL);
        if (!switch_server_run(attempt->target, action, object->sql, error))
            return false;
    }
    return true;
}

static const SwitchServer *find_source(const SwitchAttempt *attempt, const char *source_id)
{
    FOR_EACH (const SwitchServer, source, attempt->sources)
        if (g_str_equal(source->source_id, source_id))
            return source;
    g_assert_not_reached();
}

/* An event would write in spite of the fence, and again after the switch. */
static bool disable_events(SwitchAttempt *attempt, GError **error)
{
    g_autoptr(json_t) obstacles = json_array();
    g_autoptr(ObjectPlan) plan = preflight_plan_objects(attempt, OBJECT_EVENT, obstacles, error);
    if (!plan || !preflight_judge(attempt, obstacles, error))
        return false;
    FOR_EACH (const EventSwitch, event, plan->events) {
        ADD_DUE(attempt, onundo, event->source_id, "enable", event->label, event->enable_on_source);
        ADD_DUE(attempt, onswitch, "", "enable", event->label, event->enable_on_target);
    }
    if (plan->events->len > 0 && !run_save(attempt->run, error))
        return false;
    FOR_EACH (const EventSwitch, event, plan->events) {
        g_autofree char *action = g_strconcat("disable ", event->label, NULL);
        if (!switch_server_run(find_source(attempt, event->source_id), action,
                               event->disable_on_source, error))
            return false;
    }
    return true;
}

static bool raise_counters(const SwitchAttempt *attempt, GError **error)
{
    SwitchRun *run = attempt->run;
    Pb__CutoverResponse *raised = message_new(run->arena, &pb__cutover_response__descriptor);
    if (!cutover_raise_counters(&(Cutover){attempt->task, run->attempt, run->arena, raised,
                                           .target = attempt->target->db},
                                error))
        return false;
    for (size_t i = 0; i < raised->n_counters; i++)
        MESSAGE_APPEND(run->arena, attempt->state, counters, raised->counters[i]);
    return true;
}

/* What a fence command does to the source's accounts must not close the target too. */
static bool follows_accounts(const SwitchAttempt *attempt)
{
    return attempt->task->config->accounts->len > 0 &&
           !(attempt->options->fencesbycommand &&
             attempt->state->stage == PB__SWITCH_STAGE__Fencing);
}

/* Brings the target's objects, the inspection and the next task up to date. */
static bool review_definitions(SwitchAttempt *attempt, bool is_first, GError **error)
{
    run_show_activity(attempt->run, "comparing definitions, and creating what the target lacks");
    const StoredTask *task = attempt->task;
    g_autoptr(CheckPlan) tables =
        check_plan_new(&(PlanOptions){.task = task->config, .sources = task->accounts},
                       attempt->run->attempt, error);
    g_autoptr(json_t) obstacles = json_array();
    unsigned kinds = follows_accounts(attempt) ? OBJECT_ALL : OBJECT_ALL & ~OBJECT_ACCOUNT;
    g_autoptr(ObjectPlan) objects = tables && preflight_plan_next(attempt, tables, error)
                                        ? preflight_plan_objects(attempt, kinds, obstacles, error)
                                        : NULL;
    return objects && preflight_judge(attempt, obstacles, error) &&
           create_objects(attempt, objects, kinds & ~OBJECT_TRIGGER, error) &&
           preflight_inspect(attempt, is_first, obstacles, error) &&
           preflight_judge(attempt, obstacles, error);
}

static bool settle_doubts(SwitchAttempt *attempt, GError **error)
{
    const Doubts *doubts = verifier_doubts(attempt->verifier);
    bool is_first = !verifier_plan(attempt->verifier);
    bool has_changed =
        doubts->definitions || doubts->programs || (doubts->accounts && follows_accounts(attempt));
    if (has_changed && !review_definitions(attempt, is_first, error))
        return false;
    /* What is raised now need not be during the outage. */
    if (is_first && !(raise_counters(attempt, error) &&
                      run_enter(attempt->run, PB__SWITCH_STAGE__Checking, error)))
        return false;
    if (has_changed && attempt->state->stage == PB__SWITCH_STAGE__Fencing &&
        !disable_events(attempt, error))
        return false;
    g_autoptr(json_t) obstacles = json_array();
    return verifier_settle_doubts(attempt->verifier, obstacles, attempt->accepted, error) &&
           preflight_judge(attempt, obstacles, error);
}

/* Definitions differ while DDL is on its way to the target. */
static bool may_pass(const SwitchAttempt *attempt, const GError *failure)
{
    return error_is_transient(failure) ||
           ((error_is(failure, ERROR_PRECHECK) || error_is(failure, ERROR_UNSUPPORTED)) &&
            verifier_finds_new_ddl(attempt->verifier));
}

/* A round and what it leads to, through transient errors. */
static bool verify_under_writes(SwitchAttempt *attempt, GError **error)
{
    Backoff delay = {100, 10000, 0};
    for (unsigned failures = 1;; failures++) {
        g_autoptr(GError) cause = NULL;
        if ((failures == 1 || claim_servers(attempt, &cause)) &&
            verifier_run_round(attempt->verifier, &cause) && settle_doubts(attempt, &cause))
            return true;
        if (failures == MAX_FAILED_ROUNDS || !may_pass(attempt, cause))
            return error_move(error, &cause);
        log_warn("task %s: the %s goes on after: %s", attempt->state->task,
                 switch_command_name(attempt->state), cause->message);
        if (!cancel_sleep(attempt->run->attempt, backoff_next_ms(&delay), error))
            return false;
    }
}

/* False if dmctl does not answer. */
static bool ask_dmctl(const SwitchAttempt *attempt, Pb__SwitchPrompt prompt, int64_t wait_ms,
                      char **failure)
{
    run_prompt(attempt->run, prompt);
    *failure = run_take_answer(attempt->run, prompt, wait_ms, attempt->run->attempt, NULL);
    run_prompt(attempt->run, PB__SWITCH_PROMPT__NoPrompt);
    return *failure != NULL;
}

static bool require_dmctl(const SwitchAttempt *attempt, Pb__SwitchPrompt prompt, int64_t wait_ms,
                          GError **error)
{
    g_autofree char *failure = NULL;
    if (!ask_dmctl(attempt, prompt, wait_ms, &failure))
        return error_set(error, ERROR_TIMEOUT, "dmctl does not answer");
    return !*failure || error_set(error, ERROR_CANCELLED, "%s", failure);
}

static bool refuse_outage(const SwitchAttempt *attempt, const char *what, int64_t took_ms,
                          GError **error)
{
    error_report(error, ERROR_TIMEOUT,
                 "the outage would pass --max-outage: %s takes %" G_GINT64_FORMAT " ms", what,
                 took_ms);
    return shell_word_hint(error,
                           "try again under fewer writes, or allow a longer outage; `top` shows "
                           "the lag of task %s",
                           attempt->task->config->name);
}

/* Runs rounds until one is short enough to be repeated behind the fence, and dmctl is there. */
static bool await_short_round(SwitchAttempt *attempt, GError **error)
{
    int64_t limit_ms = attempt->options->maxoutagems;
    for (unsigned rounds = 1, unanswered = 0;; rounds++) {
        int64_t began_ms = clock_now_ms();
        run_show_activity(attempt->run, "verifying the keys that have changed since the check");
        if (!verify_under_writes(attempt, error))
            return false;
        int64_t took_ms = clock_now_ms() - began_ms;
        bool is_short = took_ms <= (rounds < ROUNDS_TO_SETTLE ? MIN(SHORT_ROUND_MS, limit_ms / 4)
                                                              : limit_ms / 2);
        if (!is_short && rounds >= MAX_LONG_ROUNDS)
            return refuse_outage(attempt, "applying and verifying the latest changes", took_ms,
                                 error);
        /* A suspect is found to differ in the next round, or is cleared. */
        if (!is_short ||
            (verifier_keys(attempt->verifier).suspects > 0 && rounds < MAX_LONG_ROUNDS))
            continue;
        g_autofree char *answer = NULL;
        began_ms = clock_now_ms();
        bool answered =
            ask_dmctl(attempt, PB__SWITCH_PROMPT__ConfirmFence, ANSWER_WAIT_MS, &answer);
        if (answered && clock_now_ms() - began_ms <= MAX(SHORT_ROUND_MS, limit_ms / 4))
            return true;
        if (++unanswered == MAX_UNANSWERED)
            return error_set(error, ERROR_TIMEOUT, "dmctl is gone");
        rounds = 0;
    }
}

static bool prepare(SwitchAttempt *attempt, GError **error)
{
    SwitchRun *run = attempt->run;
    if (!claim_servers(attempt, error) || !preflight_check_servers(attempt, error))
        return false;
    run_show_activity(run, "waiting for replication to catch up");
    /* The wait and the check may be long enough for a proxy to drop idle connections. */
    if (!verifier_await_replication(run, attempt->task, error) || !claim_servers(attempt, error) ||
        !(attempt->verifier =
              verifier_new(run, attempt->task, attempt->sources, attempt->target, error)))
        return false;
    int64_t began_ms = clock_now_ms();
    if (!verify_under_writes(attempt, error))
        return false;
    int64_t check_ms = clock_now_ms() - began_ms;
    const char *blindness = verifier_blindness(attempt->verifier);
    if (blindness) {
        g_autofree char *what = g_strdup_printf(
            "Sluice cannot tell who else writes the target (%s), and checking it again", blindness);
        if (check_ms > attempt->options->maxoutagems)
            return refuse_outage(attempt, what, check_ms, error);
        run_warn(run, "%s is part of the outage", what);
    }
    return await_short_round(attempt, error) && preflight_check_servers(attempt, error) &&
           disable_events(attempt, error);
}

static bool drain_sources(const SwitchAttempt *attempt, GError **error)
{
    FOR_EACH (const SwitchServer, source, attempt->sources) {
        g_autofree char *holder = NULL;
        if (fence_drain(source->db, !attempt->options->fencesbycommand, &holder,
                        attempt->run->attempt, error))
            continue;
        if (holder)
            run_show_activity(attempt->run, "waiting on %s for %s", source->label, holder);
        return switch_server_blame(source, error);
    }
    return true;
}

typedef struct {
    const SwitchServer *source;
    Cancel *over;
} LockBreaker;

static void *end_lock_waits(void *data)
{
    const LockBreaker *breaker = data;
    g_autoptr(GError) error = NULL;
    if (!fence_end_lock_waits(breaker->source->control, breaker->over, &error))
        log_warn("%s: the fence cannot end lock waits: %s", breaker->source->label, error->message);
    return NULL;
}

/* Lends the control connection to another thread meanwhile. */
static bool run_fence_sql(const SwitchServer *source, const char *action, const char *sql,
                          GError **error)
{
    g_autoptr(Cancel) over = cancel_new();
    LockBreaker breaker = {source, over};
    pthread_t thread;
    if (!thread_start(&thread, end_lock_waits, &breaker, error))
        return false;
    bool has_run = switch_server_run(source, action, sql, error);
    cancel_fire(over);
    pthread_join(thread, NULL);
    return has_run;
}

static bool run_on_sources(const SwitchAttempt *attempt, const char *action, const char *sql,
                           const ReadOnlyState *before, GError **error)
{
    for (guint i = 0; i < attempt->sources->len; i++)
        if ((!before || before[i].has_seal) &&
            !run_fence_sql(attempt->sources->pdata[i], action, sql, error))
            return false;
    return true;
}

static bool fence_sources(const SwitchAttempt *attempt, GError **error)
{
    if (!attempt->options->fencesbycommand) {
        run_show_activity(attempt->run, "setting read_only, which waits for running writes");
        return run_on_sources(attempt, "set read_only", FENCE_SQL, NULL, error);
    }
    run_show_activity(attempt->run, "running the fence command");
    return require_dmctl(attempt, PB__SWITCH_PROMPT__RunFenceCommand, attempt->options->maxoutagems,
                         error) &&
           drain_sources(attempt, error);
}

static bool verify_last_changes(SwitchAttempt *attempt, GError **error)
{
    verifier_expect_quiet(attempt->verifier);
    for (;;) {
        run_show_activity(attempt->run, "applying and verifying the last changes");
        if (!verifier_run_round(attempt->verifier, error))
            return false;
        if (!settle_doubts(attempt, error))
            return false;
        /* The confirmation covers what is written to the target from here on. */
        if (verifier_keys(attempt->verifier).pending == 0)
            return true;
    }
}

static bool pause_task(const SwitchAttempt *attempt, GError **error)
{
    Store *store = attempt->run->master->store;
    const char *name = attempt->record->leadingtask;
    g_autoptr(Cluster) cluster = cluster_load(store, error);
    g_autoptr(GPtrArray) jobs = cluster ? jobs_select(cluster, name, NULL, 0, error) : NULL;
    if (!jobs)
        return false;
    g_autofree char *run_id = stored_task_run_id(cluster, name);
    if (!g_str_equal(run_id, attempt->task->run_id) ||
        !g_str_equal(cluster_task(cluster, name)->config, attempt->record->leadingconfig))
        return error_set(error, ERROR_NOT_RUNNING, "task %s has been changed meanwhile", name);
    return change_stage(store, jobs, (StageChange){.stage = PB__STAGE__Paused},
                        attempt->run->attempt, error) &&
           jobs_succeeded(jobs, error);
}

static bool move_triggers(SwitchAttempt *attempt, GError **error)
{
    g_autoptr(json_t) obstacles = json_array();
    g_autoptr(ObjectPlan) plan = preflight_plan_objects(attempt, OBJECT_TRIGGER, obstacles, error);
    if (!plan || !preflight_judge(attempt, obstacles, error) ||
        !create_objects(attempt, plan, OBJECT_TRIGGER, error))
        return false;
    size_t bytes = 0;
    for (guint i = 0; !attempt->options->noreverse && i < plan->triggers->len; i++) {
        const SourceTrigger *trigger = plan->triggers->pdata[i];
        ADD_DUE(attempt, beforenext, trigger->source_id, "drop", trigger->label, trigger->drop);
        bytes += strlen(trigger->create);
        MESSAGE_APPEND(attempt->run->arena, attempt->state, droppedtriggers,
                       bytes <= MAX_KEPT_TRIGGER_BYTES
                           ? message_string(attempt->run->arena, trigger->create)
                           : message_printf(attempt->run->arena, "-- %s", trigger->label));
    }
    return true;
}

/* Nothing that is open on a source now can commit later. */
static bool seal_sources(const SwitchAttempt *attempt, const ReadOnlyState *before,
                         int64_t fenced_ms, GError **error)
{
    SwitchRun *run = attempt->run;
    run_show_activity(run, "watching the sources for writes");
    int64_t probation_ms = MIN(PROBATION_MS, attempt->options->maxoutagems / 3);
    return cancel_sleep(run->attempt, MAX(fenced_ms + probation_ms - clock_now_ms(), 0), error) &&
           (attempt->options->fencesbycommand ||
            run_on_sources(attempt, "set super_read_only", SEAL_SQL, before, error)) &&
           drain_sources(attempt, error);
}

static bool note_positions(const SwitchAttempt *attempt, GError **error)
{
    Arena *arena = attempt->run->arena;
    g_auto(BinlogPoint) source = {0}, target = {0};
    if (!verifier_confirm(attempt->verifier, &source, &target, error))
        return false;
    if (!target.pos.file[0])
        return attempt->options->noreverse ||
               error_set(error, ERROR_PRECHECK, "the target cannot be a source: %s",
                         verifier_blindness(attempt->verifier));
    g_autofree char *fenced_at = point_format(&source), *start = point_format(&target);
    g_autofree char *position = binlog_pos_format(&target.pos);
    attempt->record->fencedat = message_string(arena, fenced_at);
    attempt->record->nextstart = message_string(arena, start);
    attempt->state->position = message_string(arena, position);
    return true;
}

static bool take_fenced_steps(SwitchAttempt *attempt, const ReadOnlyState *before, GError **error)
{
    if (!fence_sources(attempt, error))
        return false;
    int64_t fenced_ms = clock_now_ms();
    if (!verify_last_changes(attempt, error) || !preflight_compare_sequences(attempt, error))
        return false;
    run_show_activity(attempt->run, "raising the counters, and creating the triggers");
    return raise_counters(attempt, error) && pause_task(attempt, error) &&
           move_triggers(attempt, error) && seal_sources(attempt, before, fenced_ms, error) &&
           require_dmctl(attempt, PB__SWITCH_PROMPT__ConfirmSwitch, ANSWER_WAIT_MS, error) &&
           note_positions(attempt, error);
}

typedef struct {
    SwitchRun *run;
    int64_t wait_ms;
    Cancel *over;
} OutageTimer;

static void *time_outage(void *data)
{
    const OutageTimer *timer = data;
    if (cancel_sleep(timer->over, timer->wait_ms, NULL))
        run_abort(timer->run, "the fence has reached --max-outage");
    return NULL;
}

/* The store may be out of reach, but no master switches on a record in the stage Fencing. */
static void reopen_at_once(const SwitchAttempt *attempt, const ReadOnlyState *before)
{
    for (guint i = 0; !attempt->options->fencesbycommand && i < attempt->sources->len; i++)
        if (fence_undo_sql(&before[i]))
            switch_server_override(attempt->sources->pdata[i], fence_undo_sql(&before[i]), NULL);
    attempt->state->outagems = (uint64_t)(clock_now_ms() - attempt->run->fenced_ms);
}

static bool hold_fence(SwitchAttempt *attempt, ReadOnlyState *before, GError **error)
{
    SwitchRun *run = attempt->run;
    for (guint i = 0; !attempt->options->fencesbycommand && i < attempt->sources->len; i++) {
        const SwitchServer *source = attempt->sources->pdata[i];
        if (!fence_read_state(source->db, &before[i], error))
            return switch_server_blame(source, error);
        if (fence_undo_sql(&before[i]))
            ADD_DUE(attempt, onundo, source->source_id, "reopen", "it", fence_undo_sql(&before[i]));
    }
    attempt->state->unfenceisdue = attempt->options->fencesbycommand;
    attempt->record->haspaused = true;
    if (!run_enter(run, PB__SWITCH_STAGE__Fencing, error))
        return false;
    g_autoptr(Cancel) over = cancel_new();
    OutageTimer timer = {run, switch_fence_limit_ms(attempt->options), over};
    pthread_t thread;
    if (!thread_start(&thread, time_outage, &timer, error))
        return false;
    run->fenced_ms = clock_now_ms();
    bool is_ready = take_fenced_steps(attempt, before, error);
    cancel_fire(over);
    pthread_join(thread, NULL);
    if (is_ready && cancel_check(run->attempt, error))
        return true;
    reopen_at_once(attempt, before);
    return false;
}

bool switch_attempt(SwitchRun *run, GError **error)
{
    g_auto(SwitchAttempt) attempt = {0};
    if (!switch_attempt_open(&attempt, run, error))
        return false;
    g_autofree ReadOnlyState *before = g_new0(ReadOnlyState, attempt.sources->len);
    if (!prepare(&attempt, error) || !hold_fence(&attempt, before, error))
        return false;
    Pb__SwitchRecord *record = run->record;
    record->n_onundo = 0;
    record->endedconfig = record->leadingconfig;
    record->leftreadonly = !attempt.options->fencesbycommand;
    record->state->isreversed = !attempt.options->back;
    record->state->earlier = NULL;
    record->state->unfenceisdue = false;
    record->state->switchcommandisdue = attempt.options->hasswitchcommand;
    return run_enter(run, PB__SWITCH_STAGE__Switching, error);
}
