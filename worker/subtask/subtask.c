#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "lib/binlog/place.h"
#include "lib/daemon/daemon.h"
#include "lib/daemon/throttle_message.h"
#include "meta/check/resync.h"
#include "meta/progress/takeover.h"
#include "shard/driver/merger.h"
#include "stream/events/point.h"
#include "worker/subtask/subtask_private.h"

static void drop_signals(Subtask *subtask)
{
    g_clear_pointer(&subtask->run.stop, cancel_free);
    g_clear_pointer(&subtask->run.abort, cancel_free);
}

static void join_last_run(Subtask *subtask)
{
    if (subtask->run.stop) {
        cancel_fire(subtask->run.stop); /* a fence may still be waiting for the target */
        pthread_join(subtask->thread, NULL);
    }
    drop_signals(subtask);
}

/* With the mutex held. */
static void take_turn(Subtask *subtask, const Pb__SubtaskSpec *wanted)
{
    subtask->facts.turn = wanted->turn;
    g_free(subtask->pause_at);
    subtask->pause_at = g_strdup(wanted->pause_at);
}

static bool set_limit(Subtask *subtask, const Pb__SubtaskSpec *wanted, GError **error)
{
    if (!*wanted->pause_at)
        return true;
    binlog_point_copy(&subtask->until, &(BinlogPoint){0});
    subtask->run.until = &subtask->until;
    subtask->run.until_is_new = subtask->run.resumed && wanted->pause_at_is_new;
    return place_parse(wanted->pause_at, &subtask->until, error);
}

static void start_run(Subtask *subtask, const Pb__SubtaskSpec *wanted)
{
    join_last_run(subtask);
    bool resumed = false;
    {
        LOCK_SCOPE(&subtask->mutex);
        if (subtask->facts.editing)
            return; /* began after the step was chosen, which comes up again */
        /* A turn that is merely found in the first assignment may be long past. */
        resumed = subtask->facts.turn != 0;
        take_turn(subtask, wanted);
        subtask->facts.phase = RUN_ACTIVE;
        subtask->held = subtask->settled = false;
        g_clear_error(&subtask->fault);
    }
    subtask->run = (SyncerRun){.stop = cancel_new(),
                               .abort = cancel_new(),
                               .resumed = resumed,
                               .overwrite = resumed && wanted->overwrite,
                               .on_started = subtask_on_started,
                               .data = subtask};
    g_autoptr(GError) failure = NULL;
    if (!set_limit(subtask, wanted, &failure) ||
        !thread_start(&subtask->thread, subtask_run_thread, subtask, &failure)) {
        drop_signals(subtask);
        subtask_end_run(subtask, failure);
    }
}

/* False if it is worth another try. */
static bool recall_copy(const Subtask *subtask, Loader *loader, Cancel *stop)
{
    g_autoptr(GError) fault = NULL;
    if (!loader || loader_recall(loader, stop, &fault))
        return true;
    if (!cancel_fired(stop))
        log_warn("%s: read how far the copy is: %s", subtask->label, fault->message);
    return !error_is_transient(fault);
}

static bool take_over(const Subtask *subtask, Cancel *stop)
{
    g_autoptr(GError) fault = NULL;
    FOR_EACH (const SubtaskTarget, target, subtask->targets) {
        const SyncerOptions *options = syncer_options(target->syncer);
        takeover_subtask(options->target, syncer_claim(options), options->source->source_id, stop,
                         fault ? NULL : &fault);
    }
    if (fault && !cancel_fired(stop))
        log_warn("%s: shut out earlier workers: %s", subtask->label, fault->message);
    return !fault;
}

static void *fence_thread(void *data)
{
    Subtask *subtask = data;
    const SourceConfig *source = subtask->source->config;
    Backoff backoff = {.min_ms = source->backoff_min_ms, .max_ms = source->backoff_max_ms};
    Cancel *stop = subtask->run.stop;
    while (!(subtask->has_claimed = take_over(subtask, stop)) &&
           cancel_sleep(stop, backoff_next_ms(&backoff), NULL))
        continue;
    FOR_EACH (const SubtaskTarget, target, subtask->targets)
        while (!recall_copy(subtask, target->loader, stop) &&
               cancel_sleep(stop, backoff_next_ms(&backoff), NULL))
            continue;
    return NULL;
}

/* The worker before may be frozen, and would go on applying when it wakes. */
static void start_fence(Subtask *subtask)
{
    join_last_run(subtask);
    if (subtask->has_claimed || subtask_only_validates(subtask))
        return;
    subtask->run = (SyncerRun){.stop = cancel_new()};
    g_autoptr(GError) failure = NULL;
    if (!thread_start(&subtask->thread, fence_thread, subtask, &failure)) {
        drop_signals(subtask);
        subtask_end_run(subtask, failure);
    }
}

static void hold(Subtask *subtask, const Pb__SubtaskSpec *wanted)
{
    start_fence(subtask);
    log_info("%s: paused by the user", subtask->label);
    LOCK_SCOPE(&subtask->mutex);
    take_turn(subtask, wanted);
    subtask->held = subtask->settled = true;
    g_clear_error(&subtask->start_failure);
}

static void interrupt(Subtask *subtask, RunPhase phase, Cancel *signal)
{
    cancel_fire(signal);
    LOCK_SCOPE(&subtask->mutex);
    if (subtask->facts.phase != RUN_NONE) {
        subtask->facts.phase = phase;
        subtask->facts.stopping_since_ms = clock_now_ms();
    }
}

void subtask_take_step(Subtask *subtask, SubtaskStep step, const Pb__SubtaskSpec *wanted)
{
    switch (step) {
    case STEP_START:
        start_run(subtask, wanted);
        break;
    case STEP_HOLD:
        hold(subtask, wanted);
        break;
    case STEP_STOP:
        interrupt(subtask, RUN_STOPPING, subtask->run.stop);
        break;
    case STEP_ABORT:
        log_warn("%s: aborting, as it did not stop in time", subtask->label);
        interrupt(subtask, RUN_ABORTING, subtask->run.abort);
        break;
    case STEP_NONE:
    case STEP_REMOVE:
        break;
    }
}

static bool holds_back(void *subtask)
{
    return subtask_holds_back(subtask, NULL);
}

static Throttle *new_throttle(const Subtask *subtask, const Pb__SubtaskSpec *spec)
{
    const TaskConfig *task = subtask->config;
    const SourceConfig *source = subtask->source->config;
    ThrottleLimits limits = throttle_limits_with(&task->throttle, spec->throttle);
    Throttle *throttle = throttle_new(&limits);
    throttle_watch_source(throttle, source->source_id, &source->from);
    throttle_watch_target(throttle, &task->target);
    throttle_watch_replicas(throttle, task->throttle.replicas);
    return throttle;
}

void subtask_set_limits(Subtask *subtask, const Pb__SubtaskSpec *wanted)
{
    if (!subtask->throttle)
        return;
    ThrottleLimits limits = throttle_limits_with(&subtask->config->throttle, wanted->throttle);
    throttle_set_limits(subtask->throttle, &limits);
}

void subtask_set_share(Subtask *subtask, double share)
{
    if (subtask->throttle)
        throttle_set_share(subtask->throttle,
                           share > 0 ? share : 1.0 / subtask->config->instances->len);
}

Throttle *subtask_throttle(const Subtask *subtask)
{
    return subtask->throttle;
}

/* The config is still the subtask's alone. */
static bool start_after_switch(const Pb__SubtaskSpec *spec, InstanceConfig *instance,
                               GError **error)
{
    g_auto(BinlogPoint) start = {0};
    if (!point_parse(spec->start_point, &start, error))
        return false;
    binlog_point_copy(&instance->start, &start);
    return true;
}

static bool set_up(Subtask *subtask, const Pb__SubtaskSpec *spec, GError **error)
{
    const Source *source = subtask->source;
    if (source->failure) {
        g_propagate_error(error, g_error_copy(source->failure));
        return false;
    }
    if (!source->config->enabled) {
        error_report(error, ERROR_CONFIG, "source %s has enable: false", spec->source);
        return error_set_hint(error, "remove that line, and run operate-source update");
    }
    subtask->config = task_config_parse(slice_of_string(spec->config), spec->task, error);
    if (!subtask->config)
        return false;
    task_config_apply_source(subtask->config, source->config);
    const InstanceConfig *instance = task_config_instance(subtask->config, spec->source);
    if (!instance)
        return error_set(error, ERROR_CONFIG, "task %s does not use source %s", spec->task,
                         spec->source);
    if (*spec->start_point && !start_after_switch(spec, (InstanceConfig *)instance, error))
        return false;
    subtask->throttle = new_throttle(subtask, spec);
    subtask_set_share(subtask, 0);
    /* One worker may serve several of a task's sources, and then its address names none. */
    bool alone = subtask->config->instances->len == 1;
    SyncerOptions options = {
        .task = subtask->config,
        .target = &subtask->config->target,
        .merge_hooks = &SHARD_MERGE_HOOKS,
        .instance = instance,
        .source = source->config,
        .relay = source->relay,
        .throttle = subtask->throttle,
        .run_id = subtask->run_id,
        .remove_meta = spec->remove_meta,
        .file_digest = subtask->file_digest,
        .generation = MAX(spec->generation, source->spec->generation),
        .start_time = spec->start_time,
        .worker = alone ? subtask->owner->worker_address : instance->source_id,
    };
    SubtaskTarget *target =
        subtask_target_new(options, spec, subtask_copy_again_if_finished, subtask, error);
    if (!target)
        return false;
    bool replicates = subtask->config->mode != TASK_MODE_FULL && !subtask->config->validates_only;
    if (replicates && !(subtask->gaps = gap_watch_new(target->syncer, source->probe, error))) {
        subtask_target_free(target);
        return false;
    }
    g_ptr_array_add(subtask->targets, target);
    subtask->validator = validator_new(target->syncer, holds_back, subtask);
    return true;
}

Subtask *subtask_new(const Pb__SubtaskSpec *spec, const Source *source, const SubtaskOwner *owner)
{
    Subtask *subtask = g_new0(Subtask, 1);
    subtask->source = source;
    subtask->owner = owner;
    subtask->name = g_strdup(spec->task);
    subtask->run_id = g_strdup(spec->run_id);
    subtask->label = g_strdup_printf("task %s on source %s", spec->task, spec->source);
    subtask->facts.run_id = subtask->run_id;
    subtask->facts.config = subtask->file = g_strdup(spec->config);
    subtask->file_digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, spec->config, -1);
    subtask->targets = POINTERS_FREED_BY(subtask_target_free);
    pthread_mutex_init(&subtask->mutex, NULL);

    g_autoptr(GError) failure = NULL;
    if (!set_up(subtask, spec, &failure)) {
        subtask->facts.broken = true;
        subtask->facts.turn = spec->turn;
        subtask->held = spec->stage == PB__STAGE__Paused;
        subtask_end_run(subtask, failure);
    }
    return subtask;
}

void subtask_free(Subtask *subtask)
{
    join_last_run(subtask);
    if (subtask->targets->len > 0)
        log_info("%s: stopped", subtask->label);
    FOR_EACH (SubtaskTarget, target, subtask->targets) /* a monitor's on_loss reads the list */
        g_clear_pointer(&target->monitor, target_monitor_free);
    gap_watch_free(subtask->gaps);
    g_clear_pointer(&subtask->validator, validator_free);
    g_ptr_array_unref(subtask->targets);
    throttle_free(subtask->throttle);
    g_clear_pointer(&subtask->config, task_config_free);
    g_clear_error(&subtask->start_failure);
    g_clear_error(&subtask->fault);
    pthread_mutex_destroy(&subtask->mutex);
    g_free(subtask->name);
    g_free(subtask->run_id);
    g_free(subtask->label);
    g_free(subtask->file);
    g_free(subtask->file_digest);
    g_free(subtask->pause_at);
    binlog_point_clear(&subtask->until);
    g_free(subtask);
}

const char *subtask_name(const Subtask *subtask)
{
    return subtask->name;
}

const Source *subtask_source(const Subtask *subtask)
{
    return subtask->source;
}

Syncer *subtask_syncer(Subtask *subtask, GError **error)
{
    if (!first_target(subtask)->syncer)
        g_propagate_error(error, g_error_copy(subtask->fault)); /* which then never changes */
    return first_target(subtask)->syncer;
}

Backfill *subtask_backfill(const Subtask *subtask)
{
    return first_target(subtask)->backfill;
}

ShardStatus *subtask_shard_status(const Subtask *subtask)
{
    Syncer *syncer = first_target(subtask)->syncer;
    return syncer ? syncer_merger(syncer)->shard_status : NULL;
}

Validator *subtask_validator(const Subtask *subtask)
{
    return subtask->validator;
}

GapWatch *subtask_gap_watch(const Subtask *subtask)
{
    return subtask->gaps;
}

Loader *subtask_loader(const Subtask *subtask)
{
    return first_target(subtask)->loader;
}

bool subtask_is_confirmed(const Subtask *subtask, const TargetQuestion *question)
{
    bool confirmed = subtask->targets->len > 0;
    FOR_EACH (const SubtaskTarget, target, subtask->targets)
        confirmed &= target->monitor && target_monitor_confirms(target->monitor, question);
    return confirmed;
}

GError *subtask_target_fault(const Subtask *subtask)
{
    GError *fault = NULL;
    FOR_EACH (const SubtaskTarget, target, subtask->targets)
        if (!fault && target->monitor)
            fault = target_monitor_fault(target->monitor);
    return fault;
}

bool subtask_has_started(const Subtask *subtask)
{
    FOR_EACH (const SubtaskTarget, target, subtask->targets)
        if (ownership_read(target->ownership).has_started)
            return true;
    return false;
}

bool subtask_only_copies(const Subtask *subtask)
{
    return first_target(subtask)->loader && subtask->config->mode == TASK_MODE_FULL;
}

bool subtask_only_validates(const Subtask *subtask)
{
    return first_target(subtask)->syncer && subtask->config->validates_only;
}

bool subtask_holds_back(const Subtask *subtask, const TableName *table)
{
    FOR_EACH (const SubtaskTarget, target, subtask->targets)
        if (backfill_is_under_way(target->backfill) || syncer_is_parked(target->syncer, table))
            return true;
    return false;
}

bool subtask_awaits_resync(Subtask *subtask)
{
    if (!first_target(subtask)->syncer || subtask_facts(subtask).phase != RUN_ACTIVE)
        return false;
    g_auto(SyncerStatus) status = syncer_status(first_target(subtask)->syncer);
    FOR_EACH (const Resync, resync, status.resyncs)
        if (!resync->stuck)
            return true;
    return false;
}

SubtaskFacts subtask_facts(Subtask *subtask)
{
    LOCK_SCOPE(&subtask->mutex);
    return subtask->facts;
}

/* With the mutex held. Between two runs it is Running: nobody has to resume it. */
static Pb__Stage stage_of(const Subtask *subtask)
{
    if (subtask_only_copies(subtask) && loader_wait_finished(first_target(subtask)->loader, 0))
        return PB__STAGE__Finished;
    /* A source that could not be opened is tried again. */
    bool stuck = subtask->fault && !(subtask->facts.broken && error_is_transient(subtask->fault));
    bool paused = subtask->facts.phase == RUN_NONE && (subtask->held || stuck);
    return paused ? PB__STAGE__Paused : PB__STAGE__Running;
}

SubtaskState subtask_state(Subtask *subtask)
{
    LOCK_SCOPE(&subtask->mutex);
    return (SubtaskState){stage_of(subtask), subtask->held,
                          subtask->fault ? g_error_copy(subtask->fault) : NULL, subtask->retries,
                          g_strdup(subtask->pause_at)};
}

void subtask_state_clear(SubtaskState *state)
{
    g_clear_error(&state->fault);
    g_clear_pointer(&state->pause_at, g_free);
}

bool subtask_turn_is_settled(Subtask *subtask, uint64_t turn, GError **failure)
{
    LOCK_SCOPE(&subtask->mutex);
    if (subtask->facts.turn != turn || !subtask->settled)
        return false;
    if (subtask->start_failure)
        g_propagate_error(failure, g_error_copy(subtask->start_failure));
    return true;
}

static bool begin_editing(Subtask *subtask, GError **error)
{
    LOCK_SCOPE(&subtask->mutex);
    if (!daemon_check_stage(stage_of(subtask), PB__STAGE__Paused, error))
        return shell_word_hint(error, "run `pause-task %s` first", subtask->name);
    if (subtask->facts.editing)
        return error_set(error, ERROR_NOT_READY, "another change of schema is under way");
    subtask->facts.editing = true;
    return true;
}

bool subtask_set_schema(Subtask *subtask, const TableName *table, SchemaOrigin origin,
                        const char *text, Cancel *cancel, GError **error)
{
    if (!subtask_syncer(subtask, error) || !begin_editing(subtask, error))
        return false;
    bool done = syncer_set_schema(backfill_syncer_at_fault(first_target(subtask)->backfill), table,
                                  origin, text, cancel, error);
    {
        LOCK_SCOPE(&subtask->mutex);
        subtask->facts.editing = false;
    }
    subtask->owner->changed(subtask->owner->data);
    return done;
}
