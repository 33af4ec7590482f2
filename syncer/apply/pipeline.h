/* Fills one batch while the one before it is applied. A batch starts only when all of the last is
 * in. One thread uses a pipeline; after a failure it is only fit to be freed. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "syncer/apply/applier.h"
#include "syncer/apply/batch_budget.h"
#include "syncer/apply/row_tally.h"
#include "syncer/route/filtered_log.h"
#include "syncer/state/sync_status.h"

typedef struct {
    Checkpoint *checkpoint; /* borrowed, as is sync_status */
    SyncStatus *status;
    FilteredLog *filtered; /* borrowed; whoever makes the pipeline sets it */
    Applier *applier;
    RowTally *tally; /* borrowed; may be NULL */
    /* Waits, with nothing in flight, until a batch that has changes may start. May be NULL. */
    bool (*admit)(void *data, GError **error);
    void *admit_data;
    unsigned max_lanes;
    bool keeps_fk_order; /* for each Batch */
    BatchBudget budget;
    Batch *filling;
    Batch *flying;
    bool in_flight;
    bool streaming;      /* part of a transaction has been sent to the target */
    uint64_t streamed;   /* its changes */
    BinlogPoint applied; /* all before it is in the target */
    const Batch *failed; /* NULL unless a lane failed */
} Pipeline;

/* target and cancel outlive it. */
Pipeline *pipeline_new(Checkpoint *checkpoint, SyncStatus *sync_status, const DbConfig *target,
                       unsigned max_lanes, const BinlogPoint *start, Cancel *cancel);
/* Waits for running lanes, and rolls back a streamed transaction. */
void pipeline_free(Pipeline *pipeline);

/* Waits for the batch in flight, if there is one. */
bool pipeline_wait(Pipeline *pipeline, GError **error);
/* Starts the batch being filled, which ends at end. It may be empty. */
bool pipeline_submit(Pipeline *pipeline, const BinlogPoint *end, GError **error);
/* Submits and waits: afterwards all before end is in the target. */
bool pipeline_drain(Pipeline *pipeline, const BinlogPoint *end, GError **error);

typedef enum {
    PIECE_OPEN,      /* it commits with a later piece */
    PIECE_COMMITTED, /* it commits with those before it, and progress does not move */
    PIECE_LAST,
} PieceKind;

/* Applies what has been read of the only transaction in the batch, through one lane. Nothing is in
 * flight. */
bool pipeline_stream(Pipeline *pipeline, const TransactionId *id, const BinlogPoint *end,
                     PieceKind kind, GError **error);
/* Gives back memory and lanes while there is nothing to do. Nothing is in flight. */
void pipeline_rest(Pipeline *pipeline);
