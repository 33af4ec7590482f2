#include "checker/scan/pace.h"

#include "lib/base/lock.h"

enum {
    FIRST_CHUNK_ROWS = 1000,
    MIN_CHUNK_ROWS = 10,
    MAX_CHUNK_ROWS = 50 * 1000, /* larger ones save nothing, and cost the server memory */
    MAX_GROWTH = 4,
};

struct CheckPace {
    Throttle *own;
    Throttle *task;
    pthread_mutex_t lock;
    CheckLimits limits;
};

CheckPace *check_pace_new(const CheckLimits *limits, Throttle *task)
{
    CheckPace *pace = g_new(CheckPace, 1);
    *pace = (CheckPace){.own = throttle_new(&(ThrottleLimits){0}), .task = task};
    pthread_mutex_init(&pace->lock, NULL);
    check_pace_set(pace, limits);
    return pace;
}

void check_pace_free(CheckPace *pace)
{
    throttle_free(pace->own);
    pthread_mutex_destroy(&pace->lock);
    g_free(pace);
}

Throttle *check_pace_throttle(const CheckPace *pace)
{
    return pace->task;
}

CheckLimits check_pace_limits(CheckPace *pace)
{
    LOCK_SCOPE(&pace->lock);
    return pace->limits;
}

void check_pace_set(CheckPace *pace, const CheckLimits *limits)
{
    LOCK_SCOPE(&pace->lock);
    pace->limits = *limits;
    throttle_set_limits(pace->own, &(ThrottleLimits){.rows_per_second = limits->rows_per_second});
}

/* Of two limits, where 0 is none. */
static uint64_t lower(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

CheckLimits check_pace_in_force(CheckPace *pace, uint64_t row_bytes)
{
    CheckLimits limits = check_pace_limits(pace);
    ThrottleLimits task = throttle_limits(pace->task);
    if (!limits.busy_threads || !task.busy_threads_is_default)
        limits.busy_threads = (unsigned)lower(limits.busy_threads, task.busy_threads);
    uint64_t rows = throttle_allowance_in_rows(pace->task, THROTTLE_RATES_ONLY, row_bytes);
    limits.rows_per_second = lower(limits.rows_per_second, rows == UINT64_MAX ? 0 : rows);
    return limits;
}

bool check_pace_pay(CheckPace *pace, ThrottleAmount piece, Cancel *cancel, GError **error)
{
    return throttle_wait(pace->own, THROTTLE_RATES_ONLY, piece, cancel, error) &&
           throttle_wait(pace->task, THROTTLE_RATES_ONLY, piece, cancel, error);
}

uint64_t check_pace_chunk_rows(const CheckLimits *limits, uint64_t rows, int64_t took_ms)
{
    if (limits->chunk_rows > 0)
        return limits->chunk_rows;
    double next = FIRST_CHUNK_ROWS;
    if (rows > 0)
        next = (double)rows * MIN((double)limits->chunk_ms / (double)MAX(took_ms, 1), MAX_GROWTH);
    if (limits->rows_per_second > 0)
        next = MIN(next, (double)limits->rows_per_second * (double)limits->chunk_ms / 1000);
    return (uint64_t)CLAMP(next, MIN_CHUNK_ROWS, MAX_CHUNK_ROWS);
}
