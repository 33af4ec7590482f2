/* Divides an amount, such as bytes or connections, among those who want it.
 *
 * Nobody waits, so nobody can be starved by a holder that is stuck: each gets what is left, up to
 * an equal part, and one that has more than its part gives the rest back at its next renewal. Any
 * thread may use a pool; one thread uses each share. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed, but for its mutex. */
typedef struct {
    pthread_mutex_t mutex;
    size_t held;
    unsigned holders;
} FairPool;

/* Starts zeroed, but for its pool. */
typedef struct {
    FairPool *pool;
    size_t held;
    bool joined;
} FairShare;

/* What all shares of the pool hold together. */
size_t fair_pool_held(FairPool *pool);
/* Returns how much of wanted it may use from now on, which may be 0. in_use is what it cannot give
 * back yet, and stays counted until the next call. */
size_t fair_share_renew(FairShare *share, size_t capacity, size_t wanted, size_t in_use);
/* Gives back all above kept. With 0 it no longer counts among those who want a part. */
void fair_share_reduce(FairShare *share, size_t kept);
