/* Purges a source's relay of what none of its subtasks needs, on request and by the source's purge
 * settings. A subtask that cannot tell what it needs keeps the whole relay.
 */
#pragma once
#include "relay/store/purge.h"
#include "worker/core/worker.h"

/* The loan is of a whole source, which is not broken. Fills *outcome, which is zeroed. */
bool purge_on_request(const Loan *loan, const PurgeScope *scope, PurgeOutcome *outcome,
                      GError **error);

/* A thread that purges all of a worker's sources. The worker outlives it. */
typedef struct Purger Purger;
Purger *purger_start(Worker *worker, GError **error);
void purger_free(Purger *purger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Purger, purger_free)
