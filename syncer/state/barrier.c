#include "syncer/state/barrier.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"

enum {
    STOP_POLL_MS = 100
};

struct Barrier {
    void (*wake)(void *data);
    void *data;
    atomic_bool wanted;    /* somebody has the turn and waits for a stand */
    int64_t free_until_ms; /* the running thread's own */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool running;
    bool standing; /* the running thread is in barrier_stand */
    BinlogPoint at;
    bool exact;
    uint64_t last_ticket;
    uint64_t ticket; /* 0 if there is no hold */
    int64_t lease_end_ms;
};

Barrier *barrier_new(void (*wake)(void *data), void *data)
{
    Barrier *barrier = g_new0(Barrier, 1);
    barrier->wake = wake;
    barrier->data = data;
    /* So that a ticket means nothing to the syncer that replaces this one. */
    barrier->last_ticket = (uint64_t)g_random_int() << 31;
    pthread_mutex_init(&barrier->mutex, NULL);
    clock_cond_init(&barrier->changed);
    return barrier;
}

void barrier_free(Barrier *barrier)
{
    pthread_cond_destroy(&barrier->changed);
    pthread_mutex_destroy(&barrier->mutex);
    binlog_point_clear(&barrier->at);
    g_free(barrier);
}

/* With the mutex held. Ends a hold whose lease has run out. */
static bool is_held(Barrier *barrier)
{
    if (barrier->ticket && clock_now_ms() >= barrier->lease_end_ms) {
        barrier->ticket = 0;
        pthread_cond_broadcast(&barrier->changed);
    }
    return barrier->ticket != 0;
}

/* With the mutex held. Waits for a change, which the end of a lease is. */
static void await_change(Barrier *barrier, int64_t deadline_ms)
{
    clock_wait_until(&barrier->changed, &barrier->mutex,
                     barrier->ticket ? MIN(deadline_ms, barrier->lease_end_ms) : deadline_ms);
}

static bool take_turn(Barrier *barrier, int64_t deadline_ms)
{
    LOCK_SCOPE(&barrier->mutex);
    while (is_held(barrier) || barrier->standing || atomic_load(&barrier->wanted)) {
        if (clock_now_ms() >= deadline_ms)
            return false;
        await_change(barrier, deadline_ms);
    }
    atomic_store(&barrier->wanted, true);
    return true;
}

bool barrier_hold(Barrier *barrier, int64_t wait_ms, int64_t lease_ms, Standstill *still)
{
    int64_t deadline_ms = clock_now_ms() + wait_ms;
    if (!take_turn(barrier, deadline_ms))
        return false;
    barrier->wake(barrier->data);
    LOCK_SCOPE(&barrier->mutex);
    while (barrier->running && !barrier->standing && clock_now_ms() < deadline_ms)
        await_change(barrier, deadline_ms);
    atomic_store(&barrier->wanted, false);
    pthread_cond_broadcast(&barrier->changed);
    if (barrier->running && !barrier->standing)
        return false;
    still->ticket = barrier->ticket = ++barrier->last_ticket;
    barrier->lease_end_ms = clock_now_ms() + lease_ms;
    binlog_point_copy(&still->at, &barrier->at);
    still->exact = barrier->exact;
    return true;
}

bool barrier_renew(Barrier *barrier, uint64_t ticket, int64_t lease_ms)
{
    LOCK_SCOPE(&barrier->mutex);
    if (!is_held(barrier) || barrier->ticket != ticket)
        return false;
    barrier->lease_end_ms = clock_now_ms() + lease_ms;
    pthread_cond_broadcast(&barrier->changed);
    return true;
}

bool barrier_enter(Barrier *barrier, Cancel *stop, GError **error)
{
    LOCK_SCOPE(&barrier->mutex);
    while (is_held(barrier)) {
        if (!cancel_check(stop, error))
            return false;
        await_change(barrier, clock_now_ms() + STOP_POLL_MS);
    }
    barrier->running = true;
    return true;
}

void barrier_leave(Barrier *barrier, const BinlogPoint *at, bool exact)
{
    LOCK_SCOPE(&barrier->mutex);
    if (at) {
        binlog_point_copy(&barrier->at, at);
        barrier->exact = exact;
    }
    barrier->running = false;
    pthread_cond_broadcast(&barrier->changed);
}

bool barrier_is_wanted(Barrier *barrier, bool idle)
{
    return atomic_load(&barrier->wanted) && (idle || clock_now_ms() >= barrier->free_until_ms);
}

void barrier_stand(Barrier *barrier, const BinlogPoint *at)
{
    int64_t start_ms = clock_now_ms();
    LOCK_SCOPE(&barrier->mutex);
    binlog_point_copy(&barrier->at, at);
    barrier->exact = barrier->standing = true;
    pthread_cond_broadcast(&barrier->changed);
    while (atomic_load(&barrier->wanted) || is_held(barrier))
        await_change(barrier, clock_now_ms() + STOP_POLL_MS);
    barrier->standing = false;
    pthread_cond_broadcast(&barrier->changed);
    barrier->free_until_ms = 2 * clock_now_ms() - start_ms;
}
