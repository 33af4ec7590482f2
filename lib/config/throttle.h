/* The throttle section of a task file. Part of a TaskConfig, which owns it.
 */
#pragma once
#include "lib/db/db.h"

enum {
    THROTTLE_DEFAULT_BUSY_THREADS = 50,
};

/* Each is 0 for no limit. */
typedef struct {
    uint64_t rows_per_second;
    uint64_t bytes_per_second;
    unsigned busy_threads;        /* a server that runs more statements than this is busy */
    bool busy_threads_is_default; /* then replication does not give way */
    int64_t max_replica_lag_ms;
} ThrottleLimits;

typedef struct {
    ThrottleLimits limits;
    GPtrArray *replicas; /* DbConfig */
} ThrottleConfig;

/* What `dmctl throttle` has set. A limit that is below 0 stays as the file has it. */
typedef struct {
    int64_t rows_per_second;
    int64_t bytes_per_second;
    int64_t busy_threads;
    int64_t max_replica_lag_ms;
} ThrottleOverrides;

ThrottleLimits throttle_limits_override(ThrottleLimits limits, const ThrottleOverrides *overrides);
/* A task file's text with these limits in it, and without its comments. */
char *throttle_overrides_write(Slice text, const char *origin, const ThrottleOverrides *overrides,
                               GError **error);
/* As a file would have it: 0s, 2s or 1500ms. */
char *throttle_format_lag(int64_t milliseconds);
