/* A run of whole source transactions, or one piece of a large one.
 * One thread fills it; then any number may read it until it is reset. */
#pragma once
#include "lib/base/arena.h"
#include "meta/progress/applied_set.h"
#include "target/write/change.h"

typedef struct {
    Arena *arena;
    GArray *changes;      /* Change, in source order */
    GArray *transactions; /* TransactionId; those with no change are left out */
    size_t kept_bytes;    /* its largest size since it was trimmed */
    BinlogPoint start;
    BinlogPoint end;
    bool idempotent; /* overwrite whatever the target holds */
    bool row_by_row; /* a statement for each change, so that a failure names one */
    /* Tables linked by foreign keys stay in source order; see syncer/plan/waves.h. */
    bool keeps_fk_order;
    /* Of a transaction with an intent: an earlier attempt may have left rows in tables that cannot
     * roll back; and it ended in a crash or a lost connection, not in a refusal. */
    bool attempted;
    bool interrupted;
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Drops the changes, but keeps the points and modes, and the memory for the next ones. */
void batch_empty(Batch *batch);
/* Frees the memory of an empty batch, if it has kept more than limit. */
void batch_trim(Batch *batch, size_t limit);
/* The memory that it and its plan need. */
size_t batch_bytes(const Batch *batch);
/* Closes the transaction whose changes were last appended. */
void batch_add_transaction(Batch *batch, const TransactionId *id);
