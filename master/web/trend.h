/* The last hour of each task's lag and throughput, in memory.
 * Callable from any thread. */
#pragma once
#include "lib/rpc/json.h"

#define TREND_SECONDS 3600

typedef struct Trends Trends;
Trends *trends_new(void);
void trends_free(Trends *trends);

/* Adds a point for each task in the result of vitals_of_sources, and forgets all other tasks. */
void trends_add(Trends *trends, int64_t unix_time, const json_t *sources);
/* [{task, points: [[time, lag, rowsPerSecond], ..]}]. A task's lag is its sources' greatest, and
 * its rate their sum; either is null if no source has one. */
json_t *trends_to_json(Trends *trends);
