#include "worker/subtask/subtask_target.h"

SubtaskTarget *subtask_target_new(SyncerOptions options, const Pb__SubtaskSpec *spec,
                                  void (*on_loss)(void *data), void *data, GError **error)
{
    SubtaskTarget *target = g_new0(SubtaskTarget, 1);
    target->ownership = options.ownership = ownership_new(spec->has_started);
    target->syncer = syncer_new(&options);
    if (options.task->mode != TASK_MODE_INCREMENTAL && !*spec->start_point)
        target->loader = loader_new(&(LoaderOptions){.subtask = options});
    target->backfill = backfill_new(&options, target->syncer, spec->config, error);
    TargetMonitorOptions watched = {target->syncer, target->loader, on_loss, data};
    if (!target->backfill ||
        (!options.task->validates_only && !(target->monitor = target_monitor_new(&watched, error))))
        g_clear_pointer(&target, subtask_target_free);
    return target;
}

void subtask_target_free(SubtaskTarget *target)
{
    g_clear_pointer(&target->monitor, target_monitor_free);
    g_clear_pointer(&target->backfill, backfill_free);
    syncer_free(target->syncer);
    loader_free(target->loader);
    ownership_free(target->ownership);
    g_free(target);
}
