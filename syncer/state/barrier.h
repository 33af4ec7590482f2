/* Keeps a syncer still for a moment, so that a reader can see the target at one position of the
 * source.
 *
 * There is one holder at a time. A hold ends with its lease at the latest, so a holder that dies
 * cannot stop replication; after it, a syncer that has work runs for as long as it was held. A
 * syncer that is not running can be held too, and then does not start.
 * The first four calls are for any thread, the rest for the one that runs the syncer. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/binlog/position.h"

typedef struct Barrier Barrier;
/* wake gets the running thread out of an idle wait. It is called with no lock held. */
Barrier *barrier_new(void (*wake)(void *data), void *data);
void barrier_free(Barrier *barrier);

typedef struct {
    uint64_t ticket;
    BinlogPoint at; /* all before it is in the target; zeroed if no run has started */
    bool exact;     /* and nothing after it */
} Standstill;

/* Fills *still, which is zeroed; the caller clears its point. False if the syncer has not come to a
 * stand within wait_ms, as inside a long transaction or DDL. */
bool barrier_hold(Barrier *barrier, int64_t wait_ms, int64_t lease_ms, Standstill *still);
/* Gives a hold a new lease, or with 0 ends it. False if it has lapsed. */
bool barrier_renew(Barrier *barrier, uint64_t ticket, int64_t lease_ms);

/* Waits for a hold to end, or for stop. Unless it returns true, the target is not to be written. */
bool barrier_enter(Barrier *barrier, Cancel *stop, GError **error);
/* at is NULL if nothing was written since barrier_enter. */
void barrier_leave(Barrier *barrier, const BinlogPoint *at, bool exact);
/* Cheap enough for every transaction. idle says that there is nothing to apply. */
bool barrier_is_wanted(Barrier *barrier, bool idle);
/* The target stands exactly at that point. Returns when the hold ends. */
void barrier_stand(Barrier *barrier, const BinlogPoint *at);
