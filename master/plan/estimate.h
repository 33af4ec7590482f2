/* A plan's arithmetic. Pure. */
#pragma once
#include <stdint.h>

#include "lib/config/throttle.h"

/* What one connection read of a table. */
typedef struct {
    uint64_t rows;
    uint64_t bytes; /* what those rows take in the table, by the server's estimate */
    int64_t microseconds;
} TimedRead;

typedef struct {
    uint32_t least; /* seconds, as is the next */
    uint32_t most;
} CopyDuration;

enum {
    /* Writes cannot be timed without writing. With many indexes they cost this many reads. */
    SLOWEST_WRITE_FACTOR = 10,
};

/* How long it takes to copy that many rows and bytes. */
CopyDuration estimate_duration(const TimedRead *read, uint64_t rows, uint64_t bytes,
                               const ThrottleLimits *limits);
/* As "45 s", "12 min", "3.5 h" or "30 days". g_free it. */
char *estimate_format_seconds(uint64_t seconds);
