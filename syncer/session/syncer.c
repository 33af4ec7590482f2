#include "syncer/session/syncer.h"

#include "lib/base/error.h"
#include "meta/progress/probe.h"
#include "syncer/session/session_private.h"

static void wake_session(void *sync_status)
{
    sync_status_wake_reader(sync_status);
}

Syncer *syncer_new(const SyncerOptions *options)
{
    Syncer *syncer = g_new0(Syncer, 1);
    g_autofree char *label =
        g_strdup_printf("task %s, source %s", options->task->name, options->source->source_id);
    syncer->options = *options;
    syncer->meta = meta_of_task(options->task, options->state_name ? options->state_name
                                                                   : options->source->source_id);
    syncer->options.warnings =
        warnings_new(options->task->meta_schema, options->task->name, options->source->source_id);
    syncer->status = sync_status_new(label, syncer->options.warnings);
    syncer->merger = options->merge_hooks->new_merger(&syncer->options);
    syncer->barrier = barrier_new(wake_session, syncer->status);
    syncer->cascades = cascade_watch_new(options);
    return syncer;
}

void syncer_free(Syncer *syncer)
{
    meta_free(syncer->meta);
    barrier_free(syncer->barrier);
    cascade_watch_free(syncer->cascades);
    sync_status_free(syncer->status);
    warnings_free(syncer->options.warnings);
    syncer->options.merge_hooks->free_merger(syncer->merger);
    binlog_point_clear(&syncer->caution_until);
    g_free(syncer);
}

bool syncer_run(Syncer *syncer, const SyncerRun *run, GError **error)
{
    sync_status_set_failure(syncer->status, NULL, 0, NULL);
    if (run->resumed)
        syncer->flags.overwrite =
            !syncer->options.merge_hooks->resume(syncer->merger, run->overwrite) && run->overwrite;
    syncer->registered = false;
    cascade_watch_forget(syncer->cascades);
    SyncerRun each = *run;
    g_autoptr(GError) cause = NULL;
    do {
        g_clear_error(&cause);
        syncer->narrowed = false;
        session_run(syncer, &each, &cause);
        each.on_started = NULL;
        each.until_is_new = false;
    } while (syncer->narrowed);
    sync_status_end_run(syncer->status);
    return !cause || error_move(error, &cause);
}

void syncer_forget(Syncer *syncer)
{
    const BinlogPoint unknown = {0};
    sync_status_set_applied(syncer->status, &unknown, 0);
    sync_status_set_durable(syncer->status, &unknown);
    sync_status_set_parked(syncer->status, &unknown);
    syncer->options.merge_hooks->forget(syncer->merger);
    barrier_leave(syncer->barrier, &unknown, false);
    syncer->flags.overwrite = false; /* it was meant for a later transaction */
}

void syncer_warn(Syncer *syncer, const char *text)
{
    sync_status_warn(syncer->status, "%s", text);
}

SyncerStatus syncer_status(Syncer *syncer)
{
    return sync_status_read(syncer->status);
}

void syncer_status_clear(SyncerStatus *status)
{
    binlog_point_clear(&status->applied);
    binlog_point_clear(&status->oldest_unapplied);
    binlog_point_clear(&status->oldest_needed);
    g_clear_pointer(&status->warnings, g_ptr_array_unref);
    g_clear_pointer(&status->resyncs, g_ptr_array_unref);
    g_clear_pointer(&status->failed_position, g_free);
    g_clear_pointer(&status->failed_sql, g_free);
}

bool syncer_wait_applied(Syncer *syncer, const BinlogPoint *end, int64_t timeout_ms)
{
    return sync_status_wait_applied(syncer->status, end, timeout_ms);
}

bool syncer_is_parked(Syncer *syncer, const TableName *target)
{
    return syncer->options.merge_hooks->is_parked(syncer->merger, target);
}

Merger *syncer_merger(const Syncer *syncer)
{
    return syncer->merger;
}

Barrier *syncer_barrier(const Syncer *syncer)
{
    return syncer->barrier;
}

const SyncerOptions *syncer_options(const Syncer *syncer)
{
    return &syncer->options;
}

bool syncer_probe_target(const Syncer *syncer, const OwnershipState *state, bool for_writing,
                         Cancel *cancel, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GPtrArray) resyncs =
        progress_probe(syncer->meta, syncer->options.target, state, for_writing, cancel, error);
    if (resyncs && ownership_is_settled(state))
        sync_status_set_resyncs(syncer->status, resyncs, began_us);
    return resyncs != NULL;
}

const Meta *syncer_meta(const Syncer *syncer)
{
    return syncer->meta;
}
