/* Copies one source's tables to one task's target, from consistent snapshots.
 *
 * Committed chunks always hold the source's rows as of the subtask's checkpoint, so the syncer
 * goes on from a finished copy as from any checkpoint. Say that ids 1 to 5000 are copied at
 * position A, and the copy resumes with a snapshot at B. A syncer first applies the changes of
 * those ids from A to B, and then the other ids are read from B. All that must survive is in the
 * target's meta schema. One thread at a time calls loader_run; any thread may call the rest. */
#pragma once
#include "loader/state/meter.h"
#include "loader/state/options.h"
#include "syncer/session/syncer.h"

typedef struct Loader Loader;
/* Does no I/O. */
Loader *loader_new(const LoaderOptions *options);
void loader_free(Loader *loader);

/* Copies what is left. Call it before the syncer's first run, until it returns true: the copy is
 * then finished or not needed, and further calls do nothing. ERROR_CANCELLED if it was stopped.
 * Call it again after a delay if error_is_transient. It ignores run's until and gate. */
bool loader_run(Loader *loader, const SyncerRun *run, GError **error);
/* The target has gone back, so the next run looks again at what is left. */
void loader_forget(Loader *loader);

/* For a subtask that is paused before it has run here: reads from the target how far the copy is,
 * for the calls below. Not while loader_run runs, which looks for itself. */
bool loader_recall(Loader *loader, Cancel *cancel, GError **error);

/* Does no I/O. */
LoaderStatus loader_status(Loader *loader);
/* False if the time is up first. */
bool loader_wait_finished(Loader *loader, int64_t timeout_ms);
