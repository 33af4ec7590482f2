#include "loader/loader.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "loader/steps/attempt.h"
#include "loader/steps/totals.h"
#include "meta/records/dm_checkpoint.h"
#include "shard/job/shard_discovery.h"
#include "syncer/writers/registration.h"

struct Loader {
    LoaderOptions options;
    Meta *meta;
    Meter *meter;
};

Loader *loader_new(const LoaderOptions *options)
{
    const SyncerOptions *subtask = &options->subtask;
    const char *state_name = subtask->state_name ? subtask->state_name : subtask->source->source_id;
    g_autofree char *label = g_strdup_printf("task %s, source %s", subtask->task->name, state_name);
    Loader *loader = g_new0(Loader, 1);
    loader->options = *options;
    loader->meta = meta_of_task(subtask->task, state_name);
    loader->options.subtask.warnings =
        warnings_new(subtask->task->meta_schema, subtask->task->name, subtask->source->source_id);
    loader->meter = meter_new(label);
    return loader;
}

void loader_free(Loader *loader)
{
    if (!loader)
        return;
    warnings_free(loader->options.subtask.warnings);
    meta_free(loader->meta);
    meter_free(loader->meter);
    g_free(loader);
}

static bool refuse(const CopyAttempt *attempt, const char *why, GError **error)
{
    error_report(error, ERROR_COPY, "%s", why);
    return shell_word_hint(error,
                           "to copy afresh, empty the target's tables, run `stop-task %s`, and "
                           "start it again with start-task --remove-meta",
                           attempt->options->subtask.task->name);
}

static bool is_needed(const CopyAttempt *attempt, bool *needed, GError **error)
{
    const SyncerOptions *subtask = &attempt->options->subtask;
    bool syncs = subtask->task->mode != TASK_MODE_FULL;
    const Ledger *ledger = attempt->ledger;
    *needed = ledger->stage == COPY_UNDER_WAY;
    if (ledger->stage == COPY_FINISHED && syncs && !ledger->anchored)
        return refuse(attempt, "the finished copy has no binlog position to go on from", error);
    if (ledger->stage != COPY_ABSENT)
        return true;
    g_auto(BinlogPoint) dm = {0};
    if (syncs && !syncer_is_secondary(subtask) &&
        !dm_checkpoint_read(attempt->meta, attempt->target, subtask->task->name,
                            subtask->source->source_id, &dm, error))
        return false;
    *needed = !attempt->checkpoint.base.pos.file[0] && !dm.pos.file[0] && !dm.gtids;
    if (!*needed && !syncs)
        return refuse(attempt, "a task of this name has already replicated into the target", error);
    if (!*needed)
        meter_log(attempt->meter, "no copy: the target has a checkpoint of this task");
    return true;
}

static bool finish(CopyAttempt *attempt, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    ledger_finish(attempt->meta, snapshot_has_point(attempt->snapshot), writes);
    fault_point("copy-before-finish");
    if (!checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error))
        return false;
    fault_point("copy-after-finish");
    g_auto(LoaderStatus) status = meter_read(attempt->meter, clock_now_ms());
    meter_log(attempt->meter,
              "copied %" PRIu64 " rows of %" PRIu64 " tables; %" PRIu64 " objects are left out",
              status.finished_rows, status.total_tables, status.objects_left_out);
    return true;
}

/* Other sources may finish their copy first, and must not take a shared table for their own. */
static bool announce_shards(CopyAttempt *attempt, GError **error)
{
    const SyncerOptions *options = &attempt->options->subtask;
    g_auto(BinlogPoint) end = {0};
    return options->task->shard_mode == SHARD_MODE_NONE || options->task->mode == TASK_MODE_FULL ||
           syncer_is_secondary(options) ||
           shard_discovery_run(
               &(ShardDiscovery){options, &attempt->checkpoint, NULL, attempt->halt}, &end, error);
}

/* The target has gone back to before this run's copy. That is certain only if its tables are as
 * empty as a copy finds them; otherwise someone may have removed just the meta schema. */
static bool check_can_start_over(const CopyAttempt *attempt, GError **error)
{
    const TaskConfig *task = attempt->options->subtask.task;
    if (attempt->ledger->stage != COPY_ABSENT ||
        !ownership_read(attempt->claim.ownership).has_started)
        return true;
    bool has_rows = task->mode == TASK_MODE_FULL; /* its target may be long in other hands */
    if (!has_rows && !attempt_find_unrecorded_rows(attempt, &has_rows, error))
        return false;
    return !has_rows || progress_report_gone(attempt->meta, task->name, error);
}

static bool copy(CopyAttempt *attempt, GError **error)
{
    bool needed = false;
    if (!attempt_claim(attempt, error) || !is_needed(attempt, &needed, error))
        return false;
    if (!needed)
        return true;
    g_auto(Registration) registration = {&attempt->options->subtask, &attempt->checkpoint,
                                         .cancel = attempt->halt};
    if (!registration_open(&registration, !attempt->options->subtask.state_name, error) ||
        !announce_shards(attempt, error))
        return false;
    attempt->snapshot = attempt_take_snapshot(attempt, error);
    if (!attempt->snapshot || !check_can_start_over(attempt, error))
        return false;
    if (attempt->run->on_started)
        attempt->run->on_started(attempt->run->data);
    return attempt_copy_tables(attempt, error) && attempt_build_indexes(attempt, error) &&
           attempt_analyze_tables(attempt, error) && attempt_create_views(attempt, error) &&
           finish(attempt, error);
}

static bool run_attempt(Loader *loader, const SyncerRun *run, GError **error)
{
    meter_forget_recalled_finish(loader->meter);
    if (loader_wait_finished(loader, 0))
        return true;
    const SyncerOptions *subtask = &loader->options.subtask;
    const CopyConfig *config = &subtask->instance->copy;
    /* Each thread has a connection to either side, so both settings are upper limits. */
    unsigned threads = MIN(config->read_threads, config->write_threads);
    g_autoptr(Cancel) halt = cancel_new();
    g_auto(CopyAttempt) attempt = {.options = &loader->options,
                                   .run = run,
                                   .meta = loader->meta,
                                   .meter = loader->meter,
                                   .claim = syncer_claim(subtask),
                                   .threads = threads,
                                   .halt = halt};
    attempt.claim.lanes = threads + 1;
    meter_begin_attempt(loader->meter);
    g_autoptr(GError) cause = NULL;
    cancel_watch(run->stop, thread_pass_signal, halt);
    bool copied = copy(&attempt, &cause);
    cancel_unwatch(run->stop, halt);
    if (!copied) {
        g_prefix_error(&cause, "full copy: ");
        return error_move(error, &cause);
    }
    meter_finish(loader->meter, clock_now_ms());
    return true;
}

/* A new attempt reads the target's definitions again. */
bool loader_run(Loader *loader, const SyncerRun *run, GError **error)
{
    g_autoptr(GError) cause = NULL;
    while (!run_attempt(loader, run, &cause) && error_is(cause, ERROR_TABLE_ALTERED)) {
        meter_log(loader->meter, "%s, so the copy is planned again", cause->message);
        g_clear_error(&cause);
    }
    return !cause || error_move(error, &cause);
}

bool loader_recall(Loader *loader, Cancel *cancel, GError **error)
{
    return loader_wait_finished(loader, 0) ||
           copy_totals_recall(&loader->options.subtask, loader->meta, loader->meter, cancel, error);
}

void loader_forget(Loader *loader)
{
    meter_reopen(loader->meter);
}

LoaderStatus loader_status(Loader *loader)
{
    LoaderStatus status = meter_read(loader->meter, clock_now_ms());
    warnings_list(loader->options.subtask.warnings, status.warnings);
    return status;
}

bool loader_wait_finished(Loader *loader, int64_t timeout_ms)
{
    return meter_wait_finished(loader->meter, timeout_ms);
}
