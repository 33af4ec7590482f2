/* Carries out the resyncs that tasks have on record, on a thread for each task that has any.
 *
 * All that must survive is in meta/check/resync.h, so a thread may end at any time: when its
 * task is paused, stopped or changed, or the store is another master's. Workers report the records
 * with each heartbeat, which starts it again. Callable from any thread. */
#pragma once
#include "master/task/throttles.h"

typedef struct Resyncs Resyncs;
/* Both outlive it. */
Resyncs *resyncs_new(Store *store, Throttles *throttles);
void resyncs_free(Resyncs *resyncs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resyncs, resyncs_free)

/* Starts the task's thread, unless it is running. Does no I/O. */
void resyncs_wake(Resyncs *resyncs, const char *task);
