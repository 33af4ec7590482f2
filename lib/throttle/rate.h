/* A rate, kept as a debt that time pays off. Pure: the caller has the clock. The debt is in rows or
 * bytes, not in time, so a new rate also applies to what is owed. */
#pragma once
#include <stdint.h>

/* Zeroed, it has no limit. */
typedef struct {
    double per_second; /* 0 for no limit */
    double owed;       /* as of settled_ms; below 0 after a rest, but by no more than a moment's */
    double recent;     /* what was charged, fading over a few seconds */
    int64_t settled_ms;
} Rate;

void rate_set(Rate *rate, double per_second, int64_t now_ms);
/* The same for a user's new limit. If that is lower, what is owed takes no longer than before: a
 * piece that was cut for a high rate must not stop the work for hours. */
void rate_replace(Rate *rate, double per_second, int64_t now_ms);
void rate_charge(Rate *rate, uint64_t amount, int64_t now_ms);
/* How long until nothing is owed; 0 if nothing is. */
int64_t rate_delay_ms(Rate *rate, int64_t now_ms);
/* One second's worth: at least 1, or UINT64_MAX. */
uint64_t rate_allowance(const Rate *rate);
/* What has lately been charged in a second. */
double rate_recent(Rate *rate, int64_t now_ms);
