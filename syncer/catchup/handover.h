/* The beginning and the end of a secondary syncer, which has some of a subtask's tables to itself
 * for a while, as in a backfill. Neither syncer may be running. */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/session/syncer.h"

/* The syncer's next claim takes the progress rows as it finds them, or their absence. */
void handover_forget(Syncer *second);
/* Fences whoever writes under the secondary syncer's name, and removes all that they have stored.
 */
bool handover_reset(Syncer *second, Cancel *cancel, GError **error);

/* If both stand at exactly one point, sets *done: one fenced transaction has then given the main
 * syncer, first, the state of the tables that gate admits, removed the rest of second's state, and
 * made the caller's writes. */
bool handover_complete(Syncer *first, Syncer *second, const Gate *gate, MetaWrites *writes,
                       Cancel *cancel, bool *done, GError **error);
