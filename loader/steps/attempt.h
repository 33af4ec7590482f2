/* One run of a copy, on one snapshot after another, and its steps. Private to loader. The steps run
 * on the caller's thread, in the order in which they are declared. */
#pragma once
#include "loader/source/copy_order.h"
#include "loader/source/snapshot.h"
#include "meta/progress/checkpoint.h"

typedef struct {
    const LoaderOptions *options;
    const SyncerRun *run;
    const Meta *meta;
    Meter *meter;
    Claim claim;
    unsigned threads;
    Cancel *halt; /* fired by a stop, or by the first thread that fails */
    Db *target;   /* holds the control connection's lock */
    Checkpoint checkpoint;
    Ledger *ledger;
    Snapshot *snapshot;
    bool ignores_duplicates; /* its chunks are of different moments, and are repaired afterwards */
} CopyAttempt;

/* Connects to the target, claims the progress rows and reads the ledger, each of them anew. */
bool attempt_claim(CopyAttempt *attempt, GError **error);
/* meter_warn for a warning that bears on the data, which the next commit stores on the target. */
void attempt_warn(const CopyAttempt *attempt, uint64_t left_out, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void attempt_clear(CopyAttempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CopyAttempt, attempt_clear)

/* Sets *found if a table of the copy has rows, and no copy has a record of it. */
bool attempt_find_unrecorded_rows(const CopyAttempt *attempt, bool *found, GError **error);
/* A new snapshot, which the caller owns. */
Snapshot *attempt_take_snapshot(const CopyAttempt *attempt, GError **error);
/* Whether other shards, sources or writers have rows in the table, or may come to. */
bool attempt_may_share(const CopyAttempt *attempt, const LedgerEntry *entry, bool *shared,
                       GError **error);

/* What becomes of the copied chunks under a new snapshot. Borrows the snapshot and the ledger. */
typedef struct {
    History *history; /* from the checkpoint to the snapshot; NULL if there is none to be had */
    CopyOrder *order;
    GHashTable *reuses; /* as from reuse_decide */
} Review;

/* Fills *review, which is zeroed, and changes nothing. */
bool attempt_review(const CopyAttempt *attempt, const Snapshot *snapshot, Review *review,
                    GError **error);
void review_clear(Review *review);

/* Leaves in the target only chunks that hold the snapshot's rows. With lets_go, the snapshot's
 * readers are closed before the catch-up, which may be long. */
bool attempt_resume(CopyAttempt *attempt, const Review *review, bool lets_go, GError **error);
/* Records and creates the schemas and tables. */
bool attempt_create_tables(CopyAttempt *attempt, GError **error);
/* For a resync: creates one table under another name, and the schema that it will be in. */
bool attempt_create_aside(CopyAttempt *attempt, const SourceObject *table, const TableName *aside,
                          bool like_target, GError **error);
/* Drops the secondary indexes of large tables that the copy has just created, for later. */
bool attempt_defer_indexes(CopyAttempt *attempt, GError **error);

/* One round of copying under a snapshot. */
typedef struct {
    int64_t length_ms; /* after which it starts no more chunks; 0 to go on to the end */
    GHashTable *only;  /* the TableName to copy; NULL for all */
    bool is_last;      /* is set if nothing is left to copy */
} CopyRound;

/* Copies chunks that the ledger lacks, on threads of its own, and enters them in the ledger. */
bool attempt_copy_rows(CopyAttempt *attempt, CopyRound *round, GError **error);
/* All of the steps up to here, with a new snapshot whenever the last has grown old. */
bool attempt_copy_tables(CopyAttempt *attempt, GError **error);
/* Closes the snapshot's readers, and builds the deferred indexes, on threads of its own. */
bool attempt_build_indexes(CopyAttempt *attempt, GError **error);
/* Has the target read the statistics of the tables that the copy alone has filled. */
bool attempt_analyze_tables(CopyAttempt *attempt, GError **error);
bool attempt_create_views(CopyAttempt *attempt, GError **error);
