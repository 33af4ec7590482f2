/* A thread that keeps telling the master who this worker is and which assignment it holds. A master
 * that does not answer changes nothing: the worker carries on. */
#pragma once
#include "worker/core/worker.h"

typedef struct Heartbeat Heartbeat;
/* masters is "HOST:PORT,..", to which it adds those that the leader names. If the master turns the
 * worker away for good, the thread calls on_dismissed and ends. The worker outlives the heartbeat.
 */
Heartbeat *heartbeat_start(Worker *worker, const char *masters, void (*on_dismissed)(void),
                           GError **error);
/* Ends the thread and frees it. False, with the master's reason, if the worker was dismissed. */
bool heartbeat_finish(Heartbeat *heartbeat, GError **error);
