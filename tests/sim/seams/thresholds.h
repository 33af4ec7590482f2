/* tests/sim/seams/thresholds.h: lets a few rows do what takes thousands in production: fill a
 * batch, need several lanes, and be too large a transaction to hold whole. */
#pragma once

typedef struct {
    unsigned lanes;       /* the task's worker-count */
    unsigned byte_weight; /* each byte of a batch counts as this many */
} Thresholds;

/* For the whole run. */
void thresholds_set(Thresholds wanted);
