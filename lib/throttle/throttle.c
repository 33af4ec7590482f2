#include "lib/throttle/throttle.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/throttle/gauge.h"
#include "lib/throttle/rate.h"
#include "lib/throttle/trickle.h"

enum {
    LONGEST_NAP_MS = 100, /* a new limit or reading is noticed this soon */
    PENDING_NAP_MS = 2,
    LINGER_MS = 1500, /* a hold is shown through the work between two waits */
};

const char *const HOLD_REASON_NAMES[] = {
    [HOLD_NONE] = "",
    [HOLD_ROWS] = "rows-per-second",
    [HOLD_BYTES] = "bytes-per-second",
    [HOLD_BUSY_SOURCE] = "busy-source",
    [HOLD_BUSY_TARGET] = "busy-target",
    [HOLD_REPLICA_LAG] = "replica-lag",
    [HOLD_REPLICA_UNKNOWN] = "replica-unknown",
    [HOLD_METADATA_LOCK] = "metadata-lock",
};

typedef struct {
    Gauge *gauge;
    const DbConfig *server;
    const char *source_id; /* NULL unless it is a source */
} WatchedServer;

typedef struct {
    pthread_t thread;
    int64_t began_ms;
    ThrottleHold hold;
} LockWait;

struct Throttle {
    pthread_mutex_t lock;
    ThrottleLimits limits;
    double share;
    Rate rows;
    Rate bytes;
    GArray *servers; /* Watched, as is the next */
    GArray *replicas;
    Trickle trickles[THROTTLE_RATES_ONLY + 1]; /* by work */

    GArray *lock_waits; /* LockWait */
    ThrottleHold hold;
    int64_t hold_began_ms;
    int64_t hold_ends_ms;
    int64_t waits_until_ms; /* the same for the rates alone */
};

static void watched_clear(void *watched)
{
    gauge_free(((WatchedServer *)watched)->gauge);
}

static GArray *watched_list_new(void)
{
    GArray *list = ARRAY_CLEARED_BY(WatchedServer, watched_clear);
    return list;
}

Throttle *throttle_new(const ThrottleLimits *limits)
{
    Throttle *throttle = g_new(Throttle, 1);
    *throttle = (Throttle){.share = 1,
                           .servers = watched_list_new(),
                           .replicas = watched_list_new(),
                           .lock_waits = ARRAY_OF(LockWait)};
    pthread_mutex_init(&throttle->lock, NULL);
    throttle_set_limits(throttle, limits);
    return throttle;
}

void throttle_watch_source(Throttle *throttle, const char *id, const DbConfig *source)
{
    g_array_append_vals(throttle->servers,
                        &(WatchedServer){gauge_new(GAUGE_LOAD, source), source, id}, 1);
}

void throttle_watch_target(Throttle *throttle, const DbConfig *target)
{
    throttle_watch_source(throttle, NULL, target);
}

void throttle_watch_replicas(Throttle *throttle, const GPtrArray *replicas)
{
    for (guint i = 0; i < replicas->len; i++) {
        WatchedServer replica = {gauge_new(GAUGE_LAG, replicas->pdata[i]), replicas->pdata[i],
                                 NULL};
        g_array_append_val(throttle->replicas, replica);
    }
}

void throttle_free(Throttle *throttle)
{
    if (!throttle)
        return;
    g_array_unref(throttle->servers);
    g_array_unref(throttle->replicas);
    g_array_unref(throttle->lock_waits);
    pthread_mutex_destroy(&throttle->lock);
    g_free(throttle);
}

ThrottleLimits throttle_limits(Throttle *throttle)
{
    if (!throttle)
        return (ThrottleLimits){0};
    LOCK_SCOPE(&throttle->lock);
    return throttle->limits;
}

static bool limits_equal(const ThrottleLimits *a, const ThrottleLimits *b)
{
    return a->rows_per_second == b->rows_per_second && a->bytes_per_second == b->bytes_per_second &&
           a->busy_threads == b->busy_threads &&
           a->busy_threads_is_default == b->busy_threads_is_default &&
           a->max_replica_lag_ms == b->max_replica_lag_ms;
}

void throttle_set_limits(Throttle *throttle, const ThrottleLimits *limits)
{
    LOCK_SCOPE(&throttle->lock);
    if (limits_equal(&throttle->limits, limits))
        return;
    int64_t now = clock_now_ms();
    throttle->limits = *limits;
    throttle->hold_ends_ms = 0;
    rate_replace(&throttle->rows, (double)limits->rows_per_second * throttle->share, now);
    rate_replace(&throttle->bytes, (double)limits->bytes_per_second * throttle->share, now);
}

void throttle_set_share(Throttle *throttle, double share)
{
    LOCK_SCOPE(&throttle->lock);
    int64_t now = clock_now_ms();
    throttle->share = share;
    rate_set(&throttle->rows, (double)throttle->limits.rows_per_second * share, now);
    rate_set(&throttle->bytes, (double)throttle->limits.bytes_per_second * share, now);
}

/* The functions from here to charge need the lock. */

static bool is_rate(HoldReason reason)
{
    return reason == HOLD_ROWS || reason == HOLD_BYTES;
}

G_GNUC_PRINTF(3, 4)
static void note_hold(Throttle *throttle, HoldReason reason, const char *format, ...)
{
    int64_t now = clock_now_ms();
    bool is_shown = now < throttle->hold_ends_ms;
    /* Where kinds of work wait for different things, a server's trouble says more than a rate. */
    if (is_shown && is_rate(reason) && !is_rate(throttle->hold.reason))
        return;
    if (!is_shown)
        throttle->hold_began_ms = now;
    throttle->hold_ends_ms = now + LINGER_MS;
    throttle->hold.reason = reason;
    va_list args;
    va_start(args, format);
    g_vsnprintf(throttle->hold.text, sizeof throttle->hold.text, format, args);
    va_end(args);
}

/* A reason that is found to have passed does not linger. */
static void end_hold(Throttle *throttle, HoldReason reason)
{
    if (throttle->hold.reason == reason)
        throttle->hold_ends_ms = 0;
}

static void note_busy(Throttle *throttle, const char *source_id, uint64_t running, unsigned limit)
{
    note_hold(throttle, source_id ? HOLD_BUSY_SOURCE : HOLD_BUSY_TARGET,
              "%s%s is busy: Threads_running is %" PRIu64
              " without Sluice's own, and busy-threads is %u",
              source_id ? "source " : "the target", source_id ? source_id : "", running, limit);
}

/* This and the next two give 0 if the work may go on; else how long to wait. */
static int64_t heed_replicas(Throttle *throttle)
{
    int64_t limit_ms = throttle->limits.max_replica_lag_ms, delay_ms = 0;
    for (guint i = 0; limit_ms > 0 && i < throttle->replicas->len; i++) {
        const WatchedServer *replica = &g_array_index(throttle->replicas, WatchedServer, i);
        const DbConfig *server = replica->server;
        GaugeReading lag = gauge_read(replica->gauge, 0);
        if (lag.state == GAUGE_PENDING) {
            delay_ms = MAX(delay_ms, PENDING_NAP_MS);
        } else if (lag.state == GAUGE_UNKNOWN) {
            note_hold(throttle, HOLD_REPLICA_UNKNOWN, "the lag of replica %s:%u is unknown: %s",
                      server->host, server->port, lag.problem);
            delay_ms = LONGEST_NAP_MS;
        } else if (lag.value > (uint64_t)limit_ms) {
            g_autofree char *limit = throttle_format_lag(limit_ms);
            note_hold(throttle, HOLD_REPLICA_LAG,
                      "replica %s:%u is %" PRIu64 "s behind, and max-replica-lag is %s",
                      server->host, server->port, lag.value / 1000, limit);
            delay_ms = LONGEST_NAP_MS;
        }
    }
    if (delay_ms == 0) {
        end_hold(throttle, HOLD_REPLICA_LAG);
        end_hold(throttle, HOLD_REPLICA_UNKNOWN);
    }
    return delay_ms;
}

static bool minds_load(const Throttle *throttle, ThrottleWork work, const WatchedServer *server)
{
    return throttle->limits.busy_threads > 0 &&
           (work == THROTTLE_COPY || (work == THROTTLE_REPLICATION && !server->source_id &&
                                      !throttle->limits.busy_threads_is_default));
}

/* A server that cannot be asked is not busy: the work itself will find out what is wrong. */
static int64_t heed_load(Throttle *throttle, ThrottleWork work, int64_t now_ms)
{
    unsigned limit = throttle->limits.busy_threads;
    bool pending = false;
    FOR_EACH_ELEMENT (const WatchedServer, server, throttle->servers) {
        if (!minds_load(throttle, work, server))
            continue;
        GaugeReading load = gauge_read(server->gauge, limit);
        pending |= load.state == GAUGE_PENDING;
        if (load.state == GAUGE_KNOWN && load.value > limit) {
            note_busy(throttle, server->source_id, load.value, limit);
            return trickle_delay_ms(&throttle->trickles[work], now_ms);
        }
    }
    if (pending)
        return PENDING_NAP_MS;
    throttle->trickles[work] = (Trickle){0};
    return 0;
}

static int64_t heed_rates(Throttle *throttle, int64_t now_ms)
{
    int64_t for_rows = rate_delay_ms(&throttle->rows, now_ms);
    int64_t for_bytes = rate_delay_ms(&throttle->bytes, now_ms);
    if (for_rows == 0 && for_bytes == 0)
        return 0;
    HoldReason reason = for_rows >= for_bytes ? HOLD_ROWS : HOLD_BYTES;
    note_hold(throttle, reason, "%s is %" PRIu64, HOLD_REASON_NAMES[reason],
              reason == HOLD_ROWS ? throttle->limits.rows_per_second
                                  : throttle->limits.bytes_per_second);
    throttle->waits_until_ms = now_ms + LINGER_MS;
    return MAX(for_rows, for_bytes);
}

static void charge(Throttle *throttle, ThrottleAmount piece, int64_t now_ms)
{
    rate_charge(&throttle->rows, piece.rows, now_ms);
    rate_charge(&throttle->bytes, piece.bytes, now_ms);
}

/* 0 if the piece is admitted; else how long to wait before asking again. */
static int64_t ask(Throttle *throttle, ThrottleWork work, ThrottleAmount piece)
{
    LOCK_SCOPE(&throttle->lock);
    int64_t now = clock_now_ms();
    int64_t delay = work == THROTTLE_RATES_ONLY ? 0 : heed_replicas(throttle);
    if (delay == 0)
        delay = heed_load(throttle, work, now);
    if (delay == 0)
        delay = heed_rates(throttle, now);
    if (delay == 0) {
        charge(throttle, piece, now);
        trickle_charge(&throttle->trickles[work], piece);
    }
    return MIN(delay, LONGEST_NAP_MS);
}

bool throttle_try(Throttle *throttle, ThrottleWork work, ThrottleAmount piece, int64_t timeout_ms,
                  bool *admitted, Cancel *cancel, GError **error)
{
    int64_t began_ms = clock_now_ms();
    for (;;) {
        int64_t nap_ms = throttle ? ask(throttle, work, piece) : 0;
        int64_t left_ms = timeout_ms - (clock_now_ms() - began_ms);
        *admitted = nap_ms == 0;
        if (*admitted || left_ms <= 0)
            return cancel_check(cancel, error);
        if (!cancel_sleep(cancel, MIN(nap_ms, left_ms), error))
            return false;
    }
}

bool throttle_wait(Throttle *throttle, ThrottleWork work, ThrottleAmount piece, Cancel *cancel,
                   GError **error)
{
    bool admitted = false;
    return throttle_try(throttle, work, piece, INT64_MAX, &admitted, cancel, error);
}

static int64_t ask_replicas(Throttle *throttle)
{
    LOCK_SCOPE(&throttle->lock);
    return heed_replicas(throttle);
}

bool throttle_wait_for_replicas(Throttle *throttle, Cancel *cancel, GError **error)
{
    for (int64_t nap_ms; throttle && (nap_ms = ask_replicas(throttle)) > 0;)
        if (!cancel_sleep(cancel, nap_ms, error))
            return false;
    return true;
}

void throttle_charge(Throttle *throttle, ThrottleAmount piece)
{
    if (!throttle)
        return;
    LOCK_SCOPE(&throttle->lock);
    charge(throttle, piece, clock_now_ms());
}

ThrottleAmount throttle_allowance(Throttle *throttle, ThrottleWork work)
{
    if (!throttle)
        return (ThrottleAmount){UINT64_MAX, UINT64_MAX};
    LOCK_SCOPE(&throttle->lock);
    ThrottleAmount most = {rate_allowance(&throttle->rows), rate_allowance(&throttle->bytes)};
    const Trickle *trickle = &throttle->trickles[work];
    if (!trickle->next_ms)
        return most;
    ThrottleAmount portion = trickle_portion(trickle);
    return (ThrottleAmount){MIN(most.rows, portion.rows), MIN(most.bytes, portion.bytes)};
}

uint64_t throttle_allowance_in_rows(Throttle *throttle, ThrottleWork work, uint64_t row_bytes)
{
    ThrottleAmount most = throttle_allowance(throttle, work);
    if (most.bytes == UINT64_MAX || row_bytes == 0)
        return most.rows;
    return CLAMP(most.bytes / row_bytes, 1, most.rows);
}

ThrottleHold throttle_hold(Throttle *throttle)
{
    if (!throttle)
        return (ThrottleHold){0};
    LOCK_SCOPE(&throttle->lock);
    int64_t now = clock_now_ms();
    if (throttle->lock_waits->len > 0) {
        LockWait *wait = &g_array_index(throttle->lock_waits, LockWait, 0);
        wait->hold.held_ms = now - wait->began_ms;
        return wait->hold;
    }
    throttle->hold.held_ms = now - throttle->hold_began_ms;
    return now < throttle->hold_ends_ms ? throttle->hold : (ThrottleHold){0};
}

void throttle_note_busy(Throttle *throttle, const char *source_id, unsigned running, unsigned limit)
{
    if (!throttle)
        return;
    LOCK_SCOPE(&throttle->lock);
    note_busy(throttle, source_id, running, limit);
}

void throttle_note_lock_wait(Throttle *throttle, const char *text)
{
    if (!throttle)
        return;
    LOCK_SCOPE(&throttle->lock);
    GArray *waits = throttle->lock_waits;
    guint index = 0;
    while (index < waits->len &&
           !pthread_equal(g_array_index(waits, LockWait, index).thread, pthread_self()))
        index++;
    if (index == waits->len)
        g_array_append_vals(
            waits, &(LockWait){pthread_self(), clock_now_ms(), {.reason = HOLD_METADATA_LOCK}}, 1);
    if (text)
        g_strlcpy(g_array_index(waits, LockWait, index).hold.text, text, HOLD_TEXT_SIZE);
    else
        g_array_remove_index(waits, index);
}

static double fraction_used(Rate *rate, uint64_t limit, int64_t now_ms)
{
    return limit > 0 ? rate_recent(rate, now_ms) / (double)limit : 0;
}

ThrottleUse throttle_use(Throttle *throttle)
{
    LOCK_SCOPE(&throttle->lock);
    int64_t now = clock_now_ms();
    double rows = fraction_used(&throttle->rows, throttle->limits.rows_per_second, now);
    double bytes = fraction_used(&throttle->bytes, throttle->limits.bytes_per_second, now);
    return (ThrottleUse){MAX(rows, bytes), now < throttle->waits_until_ms};
}
