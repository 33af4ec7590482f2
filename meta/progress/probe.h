/* Asks the server that is now at the target's address whether it holds all that a subtask has
 * committed. It uses a fresh connection and changes nothing there. Any thread.
 */
#pragma once
#include "meta/progress/ownership.h"
#include "meta/schema/meta.h"

/* Returns the task's list of Resync, which is empty unless state is settled. state is read before
 * the call. With for_writing, the server must also take writes. ERROR_TARGET_CHANGED if it lacks a
 * commit or is not the claim's server. */
GPtrArray *progress_probe(const Meta *meta, const DbConfig *target, const OwnershipState *state,
                          bool for_writing, Cancel *cancel, GError **error);
