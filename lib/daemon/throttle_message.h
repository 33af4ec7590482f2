/* The throttle's limits and holds, as the API has them. Pure. */
#pragma once
#include "lib/base/arena.h"
#include "lib/throttle/throttle.h"
#include "proto/master.pb-c.h"

/* changes may be NULL. */
ThrottleOverrides throttle_overrides_from_message(const Pb__ThrottleChanges *changes);
/* NULL if nothing is set. */
Pb__ThrottleChanges *throttle_overrides_to_message(Arena *arena,
                                                   const ThrottleOverrides *overrides);
/* The limits of a task's file, with these changes, which may be NULL. */
ThrottleLimits throttle_limits_with(const ThrottleConfig *file, const Pb__ThrottleChanges *changes);

/* Shows the hold in the status, unless there is none, or the status has one already. */
void throttle_hold_report(Arena *arena, const ThrottleHold *hold, Pb__SubTaskStatus *status);
/* An obstacle of wait-synced, with the hold if there is one. */
char *throttle_hold_append(Arena *arena, const ThrottleHold *hold, char *obstacle);
