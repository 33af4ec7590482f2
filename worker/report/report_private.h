/* What the status and wait-synced share. Callable from any thread.
 */
#pragma once
#include "worker/report/report.h"

enum {
    STATUS_TARGET_AGE_MS = 7000 /* of the oldest probe that "synced" may rest on */
};

/* subtask_state, with the target's fault if the subtask has none of its own and is not paused. */
SubtaskState report_read_state(Subtask *subtask);
/* Whether all that the source's primaries, if it has any, had committed by then is before end. */
bool report_is_complete(const SourceAnswer *answer, int64_t since_us);
char *report_delay(Arena *arena, const SourceAnswer *answer);
Pb__LoadStatus *report_load(Arena *arena, const LoaderStatus *status);
/* Fills *status, which is zeroed, also for a broken source. */
void report_read_relay(const Source *source, RelayStatus *status);
SourceAnswer *report_ask_source(const Source *source, int64_t max_age_ms, int64_t timeout_ms);

/* In resyncs.c. resyncs holds Resync. */
void report_resyncs(Arena *arena, const GPtrArray *resyncs, Pb__SyncStatus *sync);
/* NULL unless one has failed for good. */
GError *report_failed_resync(const char *task, const GPtrArray *resyncs);
/* There is at least one. */
char *report_resync_obstacle(Arena *arena, const GPtrArray *resyncs);
