/* How work goes on beside a busy server. Pure: the caller has the clock.
 *
 * It gets a small portion after 1, 2 and 4 seconds, and then every 8, so a short peak is left
 * nearly alone. While the server stays busy the portions double, up to about half a second's work,
 * so that a copy still ends. */
#pragma once
#include "lib/throttle/throttle.h"

/* Zero it whenever the server is found not to be busy. */
typedef struct {
    unsigned portions; /* given so far */
    int64_t next_ms;   /* when the next is due; 0 before the first call */
    ThrottleAmount left;
} Trickle;

/* 0 if some of a portion is left; else how long until the next. */
int64_t trickle_delay_ms(Trickle *trickle, int64_t now_ms);
/* A piece may be larger than what is left. */
void trickle_charge(Trickle *trickle, ThrottleAmount piece);
/* The size of the latest portion, or of the first. */
ThrottleAmount trickle_portion(const Trickle *trickle);
