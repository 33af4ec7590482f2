/* All that a subtask has for one target server. Each server has its own progress rows, so it is
 * claimed, fenced and probed on its own.
 * It owns its fields, whose headers say which threads may call them. */
#pragma once
#include "worker/source/source.h"
#include "worker/subtask/backfill.h"
#include "worker/subtask/target_monitor.h"

typedef struct {
    Ownership *ownership;
    Syncer *syncer; /* its options have the server's config */
    Backfill *backfill;
    Loader *loader;         /* NULL if the task is incremental */
    TargetMonitor *monitor; /* NULL if the task only validates */
} SubtaskTarget;

/* For the server options.target, with an ownership of its own. on_loss is as for the monitor. */
SubtaskTarget *subtask_target_new(SyncerOptions options, const Pb__SubtaskSpec *spec,
                                  void (*on_loss)(void *data), void *data, GError **error);
void subtask_target_free(SubtaskTarget *target);
