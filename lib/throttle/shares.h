/* Divides a task's rates among its sources and the master's work. Pure. */
#pragma once
#include "lib/throttle/throttle.h"

typedef struct {
    ThrottleUse use;
    bool gives_way; /* a check or a resync, which must not make replication fall behind */
    double share;   /* the result: above 0, and all add up to 1 */
} Claimant;

/* Each gets what it uses and room to grow, or else as much as any other. */
void shares_divide(Claimant *claimants, size_t count);
