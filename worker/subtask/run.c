/* One run of a subtask: its attempts, and the retries between them. */
#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/daemon/daemon.h"
#include "worker/subtask/subtask_private.h"

enum {
    HEALTHY_MS = 10000, /* an attempt that lasts this long ends a streak of retries */
};

/* With the mutex held. Only the first outcome of a turn counts. */
static void settle(Subtask *subtask, const GError *failure)
{
    if (!subtask->settled)
        replace_error(&subtask->start_failure, failure);
    subtask->settled = true;
}

static BinlogPos applied_position(Subtask *subtask)
{
    g_auto(SyncerStatus) status = syncer_status(first_target(subtask)->syncer);
    return status.applied.pos;
}

static void record_attempt(Subtask *subtask, const GError *fault, unsigned retries)
{
    {
        LOCK_SCOPE(&subtask->mutex);
        settle(subtask, fault);
        replace_error(&subtask->fault, fault);
        subtask->retries = retries;
    }
    subtask->owner->changed(subtask->owner->data);
}

void subtask_on_started(void *data)
{
    Subtask *subtask = data;
    subtask->has_claimed = true;
    subtask->attempt_started_ms = clock_now_ms();
    subtask->attempt_start = applied_position(subtask);
    log_info("%s: running", subtask->label);
    validator_wake(subtask->validator);
    record_attempt(subtask, NULL, 0);
}

static bool attempt_was_healthy(Subtask *subtask)
{
    BinlogPos applied = applied_position(subtask);
    return subtask->attempt_started_ms &&
           (clock_now_ms() - subtask->attempt_started_ms >= HEALTHY_MS ||
            binlog_pos_compare(&applied, &subtask->attempt_start) != 0);
}

static bool only_validate(Subtask *subtask, const SyncerRun *run)
{
    subtask_on_started(subtask);
    while (cancel_sleep(run->stop, HEALTHY_MS, NULL))
        continue;
    validator_rest(subtask->validator);
    return true;
}

static bool run_units(Subtask *subtask, const SubtaskTarget *target, const SyncerRun *run,
                      GError **error)
{
    if (target->loader && !loader_run(target->loader, run, error))
        return false;
    if (!subtask_only_copies(subtask))
        return backfill_run(target->backfill, run, error);
    log_info("%s: finished", subtask->label);
    record_attempt(subtask, NULL, 0);
    return true;
}

/* As run_units, but the monitor may end it with a transient error. */
static bool run_monitored(Subtask *subtask, const SubtaskTarget *target, const SyncerRun *run,
                          GError **error)
{
    g_autoptr(Cancel) stop = cancel_new();
    g_autoptr(Cancel) abort = cancel_new();
    SyncerRun attempt = *run;
    attempt.stop = stop;
    attempt.abort = abort;
    cancel_watch(run->stop, thread_pass_signal, stop);
    cancel_watch(run->abort, thread_pass_signal, abort);
    target_monitor_begin_attempt(target->monitor, stop, abort);
    g_autoptr(GError) cause = NULL;
    run_units(subtask, target, &attempt, &cause);
    g_autoptr(GError) interruption = target_monitor_end_attempt(target->monitor);
    cancel_unwatch(run->stop, stop);
    cancel_unwatch(run->abort, abort);
    /* Whatever else went wrong may have come of the change, and is met again if not. */
    if (interruption && !error_is(cause, ERROR_TARGET_WENT_BACK))
        return error_move(error, &interruption);
    return !cause || error_move(error, &cause);
}

/* All that counts is on the target, so one that has gone back is taken up like any other. */
static bool run_attempt(Subtask *subtask, const SubtaskTarget *target, SyncerRun *run,
                        GError **error)
{
    if (subtask_only_validates(subtask))
        return only_validate(subtask, run);
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (run_monitored(subtask, target, run, &cause))
            return true;
        if (!error_is(cause, ERROR_TARGET_WENT_BACK))
            return error_move(error, &cause);
        backfill_forget(target->backfill);
        if (target->loader)
            loader_forget(target->loader);
        run->overwrite = false;
        g_autofree char *warning = g_strconcat(
            cause->message,
            "; what it lost is applied again, but operators set since then are gone", NULL);
        syncer_warn(target->syncer, warning);
    }
}

/* A finished copy has no run that would notice. */
void subtask_copy_again_if_finished(void *data)
{
    Subtask *subtask = data;
    {
        LOCK_SCOPE(&subtask->mutex);
        if (!subtask_only_copies(subtask) || subtask->facts.phase != RUN_NONE ||
            !loader_wait_finished(subtask_loader(subtask), 0))
            return;
        loader_forget(subtask_loader(subtask));
        subtask->facts.turn = 0;
    }
    subtask->owner->changed(subtask->owner->data);
}

/* True if it was stopped or has finished, false at an error that trying again will not cure. */
static bool run_with_retries(Subtask *subtask, GError **error)
{
    const SourceConfig *source = subtask->source->config;
    Backoff backoff = {.min_ms = source->backoff_min_ms, .max_ms = source->backoff_max_ms};
    SyncerRun run = subtask->run;
    for (unsigned retries = 1;; retries++) {
        g_autoptr(GError) fault = NULL;
        subtask->attempt_started_ms = 0;
        if (run_attempt(subtask, first_target(subtask), &run, &fault))
            return true;
        if (cancel_fired(run.stop) && error_is_inconclusive(fault))
            return true;
        if (!error_is_transient(fault) || !source->auto_resume)
            return error_move(error, &fault);

        if (subtask->attempt_started_ms)
            run.resumed = run.overwrite = run.until_is_new = false; /* good for one start */
        if (attempt_was_healthy(subtask)) {
            backoff.last_ms = 0;
            retries = 1;
        }
        int64_t delay_ms = backoff_next_ms(&backoff);
        log_warn("%s: retry %u in %" G_GINT64_FORMAT " ms: %s", subtask->label, retries, delay_ms,
                 fault->message);
        record_attempt(subtask, fault, retries);
        if (!cancel_sleep(run.stop, delay_ms, NULL))
            return true;
    }
}

void subtask_end_run(Subtask *subtask, const GError *failure)
{
    if (failure) {
        g_autoptr(Arena) arena = arena_new();
        log_error("%s: paused: %s", subtask->label, daemon_error_text(arena, failure));
    }
    bool arrived = !failure && subtask->run.until && !cancel_fired(subtask->run.stop);
    if (arrived)
        log_info("%s: paused at the place that was asked for", subtask->label);
    LOCK_SCOPE(&subtask->mutex);
    subtask->held |= arrived;
    subtask->facts.fenced = error_is(failure, ERROR_FENCED);
    if (failure)
        settle(subtask, failure);
    replace_error(&subtask->fault, failure);
    subtask->retries = 0;
    subtask->facts.phase = RUN_NONE;
}

void *subtask_run_thread(void *data)
{
    Subtask *subtask = data;
    g_autoptr(GError) failure = NULL;
    run_with_retries(subtask, &failure);
    subtask_end_run(subtask, failure);
    subtask->owner->changed(subtask->owner->data);
    return NULL;
}
