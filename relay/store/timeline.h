/* When the source's binlog had come how far, by the worker's monotonic clock. That bounds the age
 * of a transaction whatever its timestamp says. Of a fixed size: it grows coarser as it grows
 * older. No I/O; not locked. */
#pragma once
#include "lib/binlog/position.h"

typedef struct {
    BinlogPos end;
    int64_t reached_ms;
    int64_t quiet_ms; /* when the source last had nothing beyond end; 0 if that was never seen */
} Milestone;

enum {
    TIMELINE_MILESTONES = 256
};

/* Zeroed when empty. */
typedef struct {
    Milestone milestones[TIMELINE_MILESTONES]; /* oldest first */
    unsigned count;
    int64_t heard_ms; /* of the last note */
} Timeline;

/* The source has all up to end; if quiet, it has just said that it has no more. */
void timeline_note(Timeline *timeline, const BinlogPos *end, bool quiet, int64_t now_ms);
/* Corrects an estimate of when the first transaction after pos was committed. If none is known
 * yet, it is taken to follow on the last that was heard from the source. */
int64_t timeline_bound(const Timeline *timeline, const BinlogPos *pos, int64_t estimate_ms);
