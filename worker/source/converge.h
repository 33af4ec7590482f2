/* The next step from what a worker is doing towards what it was assigned. Pure: no I/O, no clock,
 * no lock. A step depends only on the latest assignment and the present facts, so assignments may
 * be repeated or missed. */
#pragma once
#include <stdbool.h>

#include "lib/daemon/assignment.h"

enum {
    CONVERGE_GRACE_MS = 3000,  /* from asking a run to stop until aborting it */
    CONVERGE_REOPEN_MS = 5000, /* between attempts to open a source */
};

typedef struct {
    const char *config;
    uint64_t generation; /* if that changes, another worker may have had the source meanwhile */
    bool broken;         /* it could not be opened */
    int64_t opened_ms;
} SourceFacts;

/* Whether the source has to be closed, after its subtasks. wanted may be NULL. */
bool converge_source_is_obsolete(const Pb__SourceSpec *wanted, const SourceFacts *facts,
                                 int64_t now_ms);

typedef enum {
    RUN_NONE,
    RUN_ACTIVE, /* also between retries */
    RUN_STOPPING,
    RUN_ABORTING,
} RunPhase;

typedef struct {
    const char *run_id;
    const char *config;
    uint64_t turn; /* each pause or resume is a turn; the last acted on, or 0 */
    RunPhase phase;
    int64_t stopping_since_ms;
    bool broken; /* it could not be set up, and so never runs */
    bool fenced; /* another has taken over; only a later turn, with its generation, can undo that */
    bool editing; /* its schema is being changed, which no run may overlap */
} SubtaskFacts;

typedef enum {
    STEP_NONE,
    STEP_START, /* begin a run for the wanted turn */
    STEP_HOLD,  /* take the wanted turn, which is a pause */
    STEP_STOP,
    STEP_ABORT,
    STEP_REMOVE,
} SubtaskStep;

/* Whether the subtask has to go, perhaps to be set up again. wanted may be NULL, as for the next.
 */
bool converge_subtask_is_obsolete(const Pb__SubtaskSpec *wanted, const SubtaskFacts *facts);
SubtaskStep converge_subtask(const Pb__SubtaskSpec *wanted, const SubtaskFacts *facts,
                             int64_t now_ms);
