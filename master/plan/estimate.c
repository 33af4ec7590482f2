#include "master/plan/estimate.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
};

static uint32_t whole_seconds(double seconds)
{
    return (uint32_t)CLAMP(seconds + 0.5, 1, G_MAXUINT32);
}

CopyDuration estimate_duration(const TimedRead *read, uint64_t rows, uint64_t bytes,
                               const ThrottleLimits *limits)
{
    double reading =
        (double)read->microseconds / G_USEC_PER_SEC * (double)bytes / (double)MAX(read->bytes, 1);
    double throttled = 0;
    if (limits->rows_per_second)
        throttled = (double)rows / (double)limits->rows_per_second;
    if (limits->bytes_per_second)
        throttled = MAX(throttled, (double)bytes / (double)limits->bytes_per_second);
    return (CopyDuration){whole_seconds(MAX(reading, throttled)),
                          whole_seconds(MAX(reading * SLOWEST_WRITE_FACTOR, throttled))};
}

char *estimate_format_seconds(uint64_t seconds)
{
    if (seconds < (uint64_t)2 * MINUTE)
        return g_strdup_printf("%u s", (unsigned)seconds);
    if (seconds < (uint64_t)2 * HOUR)
        return g_strdup_printf("%.0f min", (double)seconds / MINUTE);
    if (seconds < (uint64_t)2 * DAY)
        return g_strdup_printf("%.1f h", (double)seconds / HOUR);
    return g_strdup_printf("%.0f days", (double)seconds / DAY);
}
