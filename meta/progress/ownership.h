/* What this process has claimed and committed in one set of progress rows.
 *
 * Every commit adds 1 to the sequence of one row. So the target holds all that it has acknowledged
 * exactly if the rows have the claim's epoch and their sequences add up to `commits`. A target that
 * has lost its last commits, was restored, or is another server, fails that test.
 * A subtask's copy and its syncer share one Ownership. Callable from any thread; no I/O. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Ownership Ownership;
/* has_started says that this run of the task has stored a checkpoint or begun a copy before. */
Ownership *ownership_new(bool has_started);
void ownership_free(Ownership *ownership);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ownership, ownership_free)

/* The value of the rows' `owner`. It lives as long as the ownership. */
const char *ownership_name(const Ownership *ownership);

typedef struct {
    uint64_t revision; /* changes with each claim, release and reset, but not with a commit */
    uint64_t epoch;    /* of the last claim; 0 if there has been none since a reset */
    uint64_t commits;
    bool claiming;  /* a claim is under way or its reply was lost, so the rows may be newer */
    bool connected; /* the claim's control connection is in use */
    bool has_started;
    int64_t committing_since_ms; /* since when a COMMIT has been waiting with none answered; or 0 */
} OwnershipState;

OwnershipState ownership_read(Ownership *ownership);

/* Whether the state says what the rows must hold. */
static inline bool ownership_is_settled(const OwnershipState *state)
{
    return state->epoch && !state->claiming;
}

void ownership_begin_claim(Ownership *ownership);
void ownership_end_claim(Ownership *ownership, uint64_t epoch);
/* The control connection of that claim is about to close. */
void ownership_release(Ownership *ownership, uint64_t epoch);
/* Forgets the last claim. The next claim is judged by its generation, like a new worker's. */
void ownership_reset(Ownership *ownership);
void ownership_set_started(Ownership *ownership, bool has_started);

void ownership_begin_commit(Ownership *ownership);
void ownership_end_commit(Ownership *ownership, uint64_t epoch, bool acknowledged);
