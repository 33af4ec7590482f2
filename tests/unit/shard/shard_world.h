/* Syncers that take the steps of group.h on one stored group, in an order and with faults that a
 * seed chooses.
 *
 * Sources tell each other things only through the store, so its reads and commits are their
 * messages. A read may be long out of date. A commit may be lost, or land with its reply lost, and
 * is then repeated by a source that has forgotten all else. A statement may end on the target after
 * its source has crashed. A user unlocks, moves the owner and drops locks at any time. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Rules of the syncer that a run can break, to show that the breach is noticed. */
typedef enum {
    FLAW_NONE,
    FLAW_POSITION_APART, /* a DDL event's step commits without the stream's position */
    FLAW_SHORT_CATCHUP,  /* a catch-up finishes before it has reached the main stream */
    FLAW_HASTY_ROUND,    /* the owner does not wait for the other sources */
    FLAW_NO_INTENT,      /* a restarted owner does not find out whether its statement ran */
    FLAW_NO_FINISH,      /* a round that has run is not recorded */
} Flaw;

/* What runs have met, added up. */
typedef struct {
    unsigned rows, parked_rows, rounds, own_changes, late_shards;
    unsigned crashes, lost_commits, lost_replies, stale_reads, unlocks;
} Tally;

/* The first violation, or NULL. g_free it. */
char *world_run(uint32_t seed, Flaw flaw, Tally *tally);
