/* Shuts out a subtask's earlier workers when no run is about to claim it. Callable from any thread.
 */
#pragma once
#include "meta/progress/progress.h"

/* Afterwards no worker with a generation below the claim's can commit for the subtask. Changes
 * nothing where a claim with that generation, or a higher one, has been made. */
bool takeover_subtask(const DbConfig *target, Claim claim, const char *source_id, Cancel *cancel,
                      GError **error);
