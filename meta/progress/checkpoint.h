/* A session's handle on progress row 0, the checkpoint. Every write but the lanes' rows goes
 * through it, in a fenced transaction (see fence.h). One thread uses it. */
#pragma once
#include "meta/progress/progress.h"
#include "meta/schema/writes.h"

typedef struct {
    const Meta *meta;
    Db *db;             /* the control connection; borrowed */
    Warnings *warnings; /* the claim's */
    Fence fence;
    uint64_t stamp;      /* the highest in any progress row */
    BinlogPoint base;    /* as it was last written here */
    AppliedSet *carried; /* what earlier owners applied beyond their base; NULL once passed */
    int64_t saved_ms;
    /* The note KEPT_PIECES, while the target holds part of the transaction at the base; else NULL.
     * syncer/session/pieces.h gives it its meaning. */
    char *pieces;
} Checkpoint;

/* Fills *checkpoint, which is zeroed. */
bool checkpoint_claim(Checkpoint *checkpoint, const Meta *meta, Db *db, const Claim *claim,
                      GError **error);
void checkpoint_clear(Checkpoint *checkpoint);

/* Whether an earlier owner applied the transaction that starts at point. */
bool checkpoint_carries(Checkpoint *checkpoint, const BinlogPoint *point, const TransactionId *id);

/* Whether the target holds nothing from beyond point, as it may for a while after a recovery. */
bool checkpoint_is_past_recovery(const Checkpoint *checkpoint, const BinlogPoint *point);

/* Call it before a lane may commit. checkpoint_commit does so itself. */
bool checkpoint_store_warnings(const Checkpoint *checkpoint, GError **error);

/* Makes the writes, which may be NULL, in one fenced transaction, on db or else on its own
 * connection. base moves the checkpoint, and must be NULL while a lane is at work. */
bool checkpoint_commit(Checkpoint *checkpoint, Db *db, const BinlogPoint *base,
                       const MetaWrites *writes, GError **error);
