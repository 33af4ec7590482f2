/* Runs a subtask's syncer, and takes in the tables that update-task has added.
 *
 * While a BackfillRecord is due, the syncer runs behind a gate that holds the new tables back.
 * Meanwhile a loader copies them, and a second syncer brings them up to the first's position, never
 * beyond. Then the first is stopped for a moment, and takes the second's state over in one
 * transaction. Every step keeps its state on the target, so a run may end anywhere. One thread at a
 * time calls backfill_run; any thread may call the rest. */
#pragma once
#include "loader/loader.h"

typedef struct Backfill Backfill;
/* options are syncer's; syncer outlives the backfill. file is the task file's text. Does no I/O. */
Backfill *backfill_new(const SyncerOptions *options, Syncer *syncer, const char *file,
                       GError **error);
void backfill_free(Backfill *backfill);

/* As syncer_run. An error of either side ends both. */
bool backfill_run(Backfill *backfill, const SyncerRun *run, GError **error);
/* syncer_forget, for both syncers and the copy between them. */
void backfill_forget(Backfill *backfill);

typedef struct {
    const char *file;
    bool paused;    /* no run is going on, and none will start */
    bool has_limit; /* pause-task --at has set a place */
    Cancel *cancel;
    GPtrArray *notes; /* gets strings for the user, and owns them */
} BackfillUpdate;

/* Checks that the subtask can go on under another file, and records that it may have tables to
 * take in if it does. */
bool backfill_prepare(Backfill *backfill, const BackfillUpdate *update, GError **error);
/* Undoes backfill_prepare, for an update that will not be stored. */
bool backfill_withdraw(Backfill *backfill, Cancel *cancel, GError **error);

/* The second syncer if the new tables ended the last run, else the first. */
Syncer *backfill_syncer_at_fault(Backfill *backfill);
/* Whether new tables are being taken in, as far as the last run has found out. */
bool backfill_is_under_way(Backfill *backfill);
/* The new tables' copy, and their syncer. Fills both, which are zeroed. Does no I/O. */
void backfill_status(Backfill *backfill, LoaderStatus *copy, SyncerStatus *sync);
