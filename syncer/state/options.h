/* What a syncer is given, and what it reports. Plain values. */
#pragma once
#include "lib/throttle/throttle.h"
#include "meta/progress/progress.h"
#include "relay/relay.h"
#include "syncer/route/gate.h"

typedef enum {
    SYNCER_MAIN,         /* replicates all of a subtask's tables */
    SYNCER_COPY_CATCHUP, /* brings the rows that a copy has written up to its next snapshot */
    SYNCER_BACKFILL, /* replicates the tables that update-task added, until the main one takes them
                      */
    SYNCER_SHARD_CATCHUP, /* applies the rows that were held back behind a shard DDL, and no DDL */
} SyncerRole;

/* Everything here outlives the syncer. */
typedef struct {
    SyncerRole role;
    const TaskConfig *task;
    const DbConfig *target; /* the one server that it writes, and keeps its progress on */
    const InstanceConfig *instance;
    const SourceConfig *source;
    Relay *relay;
    Throttle *throttle;      /* NULL for no limit */
    const char *run_id;      /* new at each start-task; operators of another run are dropped */
    bool remove_meta;        /* start afresh, once for this run_id */
    const char *file_digest; /* differs if the task file does; may be NULL */
    uint64_t generation;     /* from the master; a syncer with a lower one cannot take over */
    const char *worker;      /* what hints give for --worker */
    /* Its state is stored under the source's ID, or under this name if it is a secondary syncer for
     * the same task and source. May be NULL. */
    const char *state_name;
    int64_t start_time; /* with no checkpoint: start at this Unix time; 0 to follow the task file */
    Ownership *ownership; /* of the progress rows under that name */
    const struct MergeHooks *merge_hooks;
    Warnings *warnings; /* syncer_new puts the syncer's own into its copy of the options */
} SyncerOptions;

/* Whether it runs beside the main syncer, with progress rows of its own. */
static inline bool syncer_is_secondary(const SyncerOptions *options)
{
    return options->state_name != NULL;
}

static inline Claim syncer_claim(const SyncerOptions *options)
{
    return (Claim){.ownership = options->ownership,
                   .run_id = options->run_id,
                   .remove_meta = options->remove_meta,
                   .task = options->task,
                   .generation = options->generation,
                   .lanes = options->instance->worker_count,
                   .warnings = options->warnings};
}

typedef struct {
    Cancel *stop;   /* finish what is being applied, save the position and return */
    Cancel *abort;  /* return now; fire it a few seconds after stop */
    bool resumed;   /* by the user, so that overwrite counts */
    bool overwrite; /* apply the transaction that last failed idempotently */
    /* Return true, with the checkpoint there, rather than apply a transaction that ends after this
     * position or, if it has none, once its GTID set is applied. May be NULL. ERROR_ARGUMENT if the
     * target holds a later transaction already. */
    const BinlogPoint *until;
    /* No earlier run has stopped there, so a GTID set that is applied already counts as passed,
     * unless nothing can have come after it. */
    bool until_is_new;
    Gate gate;                    /* zeroed for all that the rules include */
    struct CatchupRanges *ranges; /* for SYNCER_SHARD_CATCHUP; else NULL */
    struct RowTally *tally;       /* gets what it applies; may be NULL */
    /* Called on the running thread once it has reached the target and the relay; may be NULL. */
    void (*on_started)(void *data);
    void *data;
} SyncerRun;

typedef struct {
    /* All before it is in the target, but for parked rows. Zeroed until the first run has started.
     */
    BinlogPoint applied;
    BinlogPoint oldest_unapplied; /* applied, or where the parked rows begin */
    /* The relay must be kept from here on, for a run that starts after a crash. At or before
     * applied, and zeroed like it. */
    BinlogPoint oldest_needed;
    uint64_t
        change_mark; /* never 0; it moves with each row or DDL, and differs in another syncer */
    uint64_t total_rows;
    uint64_t total_rows_per_second;
    uint64_t recent_rows_per_second;
    uint64_t unreplicated_statements; /* triggers, routines, events and accounts */
    GPtrArray *warnings;              /* strings */
    GPtrArray *resyncs;               /* Resync: the task's, as the target last had them */
    /* The event at which the last run failed; NULL if it did not fail at one. */
    char *failed_position;
    char *failed_sql;
    unsigned failed_inner; /* which of the events that share that position; 0 if it is alone */
} SyncerStatus;
