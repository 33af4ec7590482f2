/* loader/loader.h: copies one source's tables to one task's target, from consistent snapshots.
 *
 * The chunks that are committed always hold the source's rows as of the subtask's checkpoint. So
 * the syncer goes on from a finished copy like from any checkpoint, and a long or interrupted copy
 * has a syncer bring its chunks up to the next snapshot. All that must survive is in the target's
 * meta schema. One thread at a time calls loader_run; any thread may call the rest. */
#pragma once
#include "syncer/session/syncer.h"

/* Narrows the copy beyond the task's rules. name is the source's, and may be a schema's. */
typedef struct {
    bool (*admits)(void *data, const TableName *name, bool *admitted, GError **error);
    void *data;
} TableFilter;

/* Everything here outlives the loader. */
typedef struct {
    SyncerOptions subtask;  /* of the syncer that follows; its state_name names the copy too */
    TableFilter filter;     /* zeroed for all that the rules include */
    bool ignores_selection; /* -B, -T and --regex do not narrow it */
    /* The rows are repaired afterwards, so one reader with no lock will do, for any engine. */
    bool needs_no_position;
} LoaderOptions;

typedef struct Loader Loader;
/* Does no I/O. */
Loader *loader_new(const LoaderOptions *options);
void loader_free(Loader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)

/* Copies what is left. Call it before the syncer's first run, until it returns true: the copy is
 * then finished or not needed, and further calls do nothing. ERROR_CANCELLED if it was stopped.
 * Call it again after a delay if error_is_passing. It ignores run's until and gate. */
bool loader_run(Loader *loader, const SyncerRun *run, GError **error);
/* The target has gone back, so the next run looks again at what is left. */
void loader_forget(Loader *loader);

/* For a subtask that is paused before it has run here: reads from the target how far the copy is,
 * for the calls below. Not while loader_run runs, which looks for itself. */
bool loader_recall(Loader *loader, Cancel *cancel, GError **error);

/* The totals are the source's estimates until a table is finished. */
typedef struct {
    bool finished;
    BinlogPoint snapshot; /* zeroed before there is one, or if the source has no binlog */
    uint64_t finished_tables;
    uint64_t total_tables;
    uint64_t finished_rows;
    uint64_t total_rows;
    uint64_t finished_bytes; /* of the tables' size on the source */
    uint64_t total_bytes;
    uint64_t rows_per_second;
    uint64_t bytes_per_second;
    int64_t seconds_left;      /* -1 if there is no rate yet */
    uint64_t objects_left_out; /* triggers, routines, events, accounts and refused views */
    GPtrArray *warnings;       /* strings */
} LoaderStatus;

/* Fills *status, which is zeroed. Does no I/O. */
void loader_status(Loader *loader, LoaderStatus *status);
void loader_status_clear(LoaderStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LoaderStatus, loader_status_clear)

/* False if the time is up first. */
bool loader_wait_finished(Loader *loader, int64_t timeout_ms);
