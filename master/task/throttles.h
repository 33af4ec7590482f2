/* The throttles of the master's own work, and the sharing of each task's rates between that work
 * and the task's sources. Workers say with each heartbeat what they use, and get their shares in
 * the reply. Nothing here is stored. Callable from any thread. */
#pragma once
#include "lib/throttle/throttle.h"
#include "master/task/stored_task.h"

typedef struct Throttles Throttles;
/* store outlives it. */
Throttles *throttles_new(Store *store);
void throttles_free(Throttles *throttles);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Throttles, throttles_free)

/* A throttle for a check or a resync, with the file's limits. task outlives it. Does no I/O. */
Throttle *throttles_make(const StoredTask *task);
/* From join to leave, that throttle follows `dmctl throttle` and has a share of the rates. */
bool throttles_join(Throttles *throttles, const char *task, Throttle *throttle, GError **error);
/* Does nothing if it has not joined. */
void throttles_leave(Throttles *throttles, const char *name, Throttle *throttle);
/* Gives the task's throttles the limits that the store has now. */
bool throttles_refresh(Throttles *throttles, const char *task, GError **error);

/* Why the master's work on the task is held back. */
ThrottleHold throttles_hold(Throttles *throttles, const char *name);
/* Fills the reply's rateShares and checkSeconds. */
void throttles_share(Throttles *throttles, const Pb__HeartbeatRequest *request, Arena *arena,
                     Pb__HeartbeatResponse *reply);
