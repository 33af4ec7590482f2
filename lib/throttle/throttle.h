/* Makes a task's work wait for its rates, for busy servers and for lagging replicas, and says why
 * it waits. Every call may come from any thread. A NULL Throttle has no limits.
 *
 * Work asks for each piece, before or after doing it. A piece of any size is admitted once the
 * earlier ones are paid for, so pieces should not exceed throttle_allowance. A wait may be long:
 * hold no row lock or metadata lock meanwhile. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/config/throttle.h"

typedef enum {
    THROTTLE_COPY,        /* reads the source's tables, and reads or writes the target's */
    THROTTLE_REPLICATION, /* reads only the relay, so a busy source does not concern it */
    THROTTLE_RATES_ONLY,  /* work that holds locks, and would only hold them for longer */
} ThrottleWork;

typedef struct {
    uint64_t rows;
    uint64_t bytes;
} ThrottleAmount;

typedef struct Throttle Throttle;
Throttle *throttle_new(const ThrottleLimits *limits);
/* These three name the servers to watch, before the throttle is shared. They do no I/O, and their
 * arguments outlive it. replicas holds DbConfig. */
void throttle_watch_source(Throttle *throttle, const char *id, const DbConfig *source);
void throttle_watch_target(Throttle *throttle, const DbConfig *target);
void throttle_watch_replicas(Throttle *throttle, const GPtrArray *replicas);
void throttle_free(Throttle *throttle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Throttle, throttle_free)

ThrottleLimits throttle_limits(Throttle *throttle);
/* Takes effect at once, on waits too. */
void throttle_set_limits(Throttle *throttle, const ThrottleLimits *limits);

/* Waits as long as the limits ask, and accounts for the piece. Fails only with ERROR_CANCELLED. An
 * empty piece waits like any other, and costs nothing. */
bool throttle_wait(Throttle *throttle, ThrottleWork work, ThrottleAmount piece, Cancel *cancel,
                   GError **error);
/* The same, but gives up after timeout_ms, which may be 0. *admitted is false then, and nothing is
 * accounted for: ask again. */
bool throttle_try(Throttle *throttle, ThrottleWork work, ThrottleAmount piece, int64_t timeout_ms,
                  bool *admitted, Cancel *cancel, GError **error);
/* Waits for lagging replicas alone. */
bool throttle_wait_for_replicas(Throttle *throttle, Cancel *cancel, GError **error);
/* Accounts for work that could not wait. Later pieces wait for it. */
void throttle_charge(Throttle *throttle, ThrottleAmount piece);
/* About one second's worth, as of now: at least 1, and UINT64_MAX where there is no limit. */
ThrottleAmount throttle_allowance(Throttle *throttle, ThrottleWork work);
/* The same as a number of rows of that size, which is 0 if it is not known. */
uint64_t throttle_allowance_in_rows(Throttle *throttle, ThrottleWork work, uint64_t row_bytes);

typedef enum {
    HOLD_NONE,
    HOLD_ROWS,
    HOLD_BYTES,
    HOLD_BUSY_SOURCE,
    HOLD_BUSY_TARGET,
    HOLD_REPLICA_LAG,
    HOLD_REPLICA_UNKNOWN,
    HOLD_METADATA_LOCK,
    HOLD_REASON_COUNT,
} HoldReason;

/* As the status and the metrics spell them. */
extern const char *const HOLD_REASON_NAMES[HOLD_REASON_COUNT];

enum {
    HOLD_TEXT_SIZE = 512
};

typedef struct {
    HoldReason reason;
    char text[HOLD_TEXT_SIZE]; /* a clause, such as "the target is busy: .." */
    int64_t held_ms;           /* for how long work has been held back, for any reason */
} ThrottleHold;

/* Why work waits now, or did a moment ago. Zeroed if it does not. */
ThrottleHold throttle_hold(Throttle *throttle);
/* For a check, which watches the load of its servers itself, while it waits. source_id is NULL for
 * a target. */
void throttle_note_busy(Throttle *throttle, const char *source_id, unsigned running,
                        unsigned limit);
/* DDL waits for a metadata lock, until a call from the same thread with NULL for text. */
void throttle_note_lock_wait(Throttle *throttle, const char *text);

/* The rates are a whole task's. Each of its throttles has a share of them, at first 1. */
void throttle_set_share(Throttle *throttle, double share);

typedef struct {
    double fraction; /* of the task's rates, lately */
    bool waits;      /* for its share */
} ThrottleUse;

ThrottleUse throttle_use(Throttle *throttle);
