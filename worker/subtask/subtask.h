/* One task on one source, and the thread that runs it.
 * A run retries transient errors with back-off, and ends when it is stopped or at a real error.
 * One thread creates a subtask, takes its steps and frees it; any thread may call the rest.
 * Its mutex is never held across I/O or a callback. */
#pragma once
#include "checker/validator/validator.h"
#include "shard/status/shard_status.h"
#include "worker/source/gap_watch.h"
#include "worker/source/source.h"
#include "worker/subtask/backfill.h"
#include "worker/subtask/target_monitor.h"

typedef struct {
    const char *worker_address;
    /* Called on any thread, with no lock held, after the state has changed without a step. */
    void (*changed)(void *data);
    void *data;
} SubtaskOwner;

typedef struct Subtask Subtask;
/* Never fails: one that cannot be set up is broken, and shows as paused by that error.
 * source and owner outlive it. */
Subtask *subtask_new(const Pb__SubtaskSpec *spec, const Source *source, const SubtaskOwner *owner);
/* Only while no run is going on. */
void subtask_free(Subtask *subtask);

/* Takes any step but STEP_REMOVE, without waiting for a run. wanted is as for converge_subtask. */
void subtask_take_step(Subtask *subtask, SubtaskStep step, const Pb__SubtaskSpec *wanted);

const char *subtask_name(const Subtask *subtask);
const Source *subtask_source(const Subtask *subtask);
/* NULL, with the cause, if it is broken. It is that of target-database, as are the backfill and the
 * loader below. */
Syncer *subtask_syncer(Subtask *subtask, GError **error);
/* NULL if it is broken. */
Backfill *subtask_backfill(const Subtask *subtask);
ShardStatus *subtask_shard_status(const Subtask *subtask);
Validator *subtask_validator(const Subtask *subtask);
/* NULL also if the task does not replicate. */
GapWatch *subtask_gap_watch(const Subtask *subtask);
/* NULL if the task is incremental, or the subtask broken. */
Loader *subtask_loader(const Subtask *subtask);
/* target_monitor_confirms, of every target. False if the task only validates, or it is broken. */
bool subtask_is_confirmed(const Subtask *subtask, const TargetQuestion *question);
/* target_monitor_fault, of the first target that has one. */
GError *subtask_target_fault(const Subtask *subtask);
/* May be NULL if it is broken. */
Throttle *subtask_throttle(const Subtask *subtask);
/* Takes up what `dmctl throttle` has set. */
void subtask_set_limits(Subtask *subtask, const Pb__SubtaskSpec *wanted);
/* Its share of the task's rates; with 0, the same as every other source's. */
void subtask_set_share(Subtask *subtask, double share);
/* Whether this run has stored a checkpoint on the target, or begun its copy. */
bool subtask_has_started(const Subtask *subtask);
/* Whether it ends with its copy, in the stage Finished. */
bool subtask_only_copies(const Subtask *subtask);
/* Whether something else feeds its target, so that its syncer never runs. */
bool subtask_only_validates(const Subtask *subtask);
/* Whether that target table, or with NULL any, may be behind the syncer. Not if it is broken. */
bool subtask_holds_back(const Subtask *subtask, const TableName *table);
/* Whether it runs, and its task has a resync that has not failed. */
bool subtask_awaits_resync(Subtask *subtask);
SubtaskFacts subtask_facts(Subtask *subtask);

typedef struct {
    Pb__Stage stage;
    bool held;     /* paused by the user */
    GError *fault; /* what paused it, or what it is retrying while Running; else NULL */
    unsigned retries;
    char *pause_at; /* NULL or empty if there is no such place */
} SubtaskState;

SubtaskState subtask_state(Subtask *subtask);
void subtask_state_clear(SubtaskState *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SubtaskState, subtask_state_clear)

/* Whether that turn has had its effect: the subtask has paused, has started or has failed to. In
 * the last case, sets *failure. An error that comes after the start is not the turn's. */
bool subtask_turn_is_settled(Subtask *subtask, uint64_t turn, GError **failure);

/* syncer_set_schema on backfill_syncer_at_fault, with no run going on. Fails with ERROR_NOT_PAUSED
 * if there is one. */
bool subtask_set_schema(Subtask *subtask, const TableName *table, SchemaOrigin origin,
                        const char *text, Cancel *cancel, GError **error);
