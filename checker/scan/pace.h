/* How hard a check may work: its own limits, within those of its task's throttle. Callable from any
 * thread, so the limits can be changed while the check runs. */
#pragma once
#include "lib/config/check.h"
#include "lib/throttle/throttle.h"

typedef struct CheckPace CheckPace;
/* The task's throttle, which may be NULL, outlives it. */
CheckPace *check_pace_new(const CheckLimits *limits, Throttle *task);
void check_pace_free(CheckPace *pace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckPace, check_pace_free)

Throttle *check_pace_throttle(const CheckPace *pace);
/* The check's own. */
CheckLimits check_pace_limits(CheckPace *pace);
/* Takes effect within a chunk, and on waits at once. */
void check_pace_set(CheckPace *pace, const CheckLimits *limits);
/* The lower of its own and the task's, for rows of that size. busy_threads is 0 for no limit. */
CheckLimits check_pace_in_force(CheckPace *pace, uint64_t row_bytes);

/* Waits until both rates allow for what was paid for earlier, and accounts for this. */
bool check_pace_pay(CheckPace *pace, ThrottleAmount piece, Cancel *cancel, GError **error);
/* The size of the next chunk, after one of `rows` rows took that long; rows is 0 at first. */
uint64_t check_pace_chunk_rows(const CheckLimits *limits, uint64_t rows, int64_t took_ms);
