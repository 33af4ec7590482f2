/* What a session lends to the modules that work for it: its connection, its checkpoint, and the
 * source's definitions at the position being read. The session owns all of it, and keeps its
 * batches and its place in the transaction to itself. The session's thread uses it. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "syncer/context/merge_hooks.h"
#include "syncer/operator/operator_store.h"
#include "syncer/route/row_decoder.h"
#include "syncer/state/sync_status.h"
#include "syncer/writers/loop_watch.h"

/* Decisions that outlast a session. */
typedef struct {
    bool overwrite;           /* for the next transaction that changes the target */
    bool linked_are_tolerant; /* a foreign key has refused a change during the present resyncs */
} SyncFlags;

typedef struct {
    const SyncerOptions *options;
    const SyncerRun *run;
    const Meta *meta;
    SyncStatus *status;
    SyncFlags *flags;

    Db *db;
    Checkpoint checkpoint;
    BinlogPoint read;           /* the start of the transaction being read */
    const BinlogPos *event_end; /* of the event being read */
    bool in_safe_mode;          /* the target may hold that transaction already */
    Scope scope;
    RowDecoder *decoder;

    Registration registration;
    LoopWatch *loops;
    GHashTable *guarded; /* a source's TableName to the ID of the TargetTable checked for it */
    GPtrArray *resyncs;  /* Resync: the task's, as this session acts on them */
    bool swap_is_due;    /* one of them has been built for this source */
    OperatorStore store;
    GPtrArray *operators;
    Sharding *sharding; /* NULL unless it takes part in merging */
} SyncContext;

/* Whether other shards write that table of the target too. */
bool sync_is_merged(SyncContext *sync, const TableName *target, bool *merged, GError **error);
/* Stores definitions that the tracker has found, which hold from the checkpoint on. */
bool sync_save_definitions(SyncContext *sync, GError **error);
