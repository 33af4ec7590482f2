/* syncer/checkpoint.h: an owner's hold on progress row 0, through which everything but rows is
 * written. One thread uses it. */
#pragma once
#include "syncer/progress.h"

typedef struct {
    const Meta *meta;
    Db *db; /* in the control seat; borrowed */
    Fence fence;
    uint64_t stamp;      /* the highest so far */
    BinlogPoint base;    /* as it was last written here */
    AppliedSet *carried; /* what earlier owners applied beyond their base; NULL once passed */
    int64_t saved_ms;
} Checkpoint;

/* Fills *checkpoint, which is zeroed. */
bool checkpoint_claim(Checkpoint *checkpoint, const Meta *meta, Db *db, const Claim *claim,
                      GError **error);
void checkpoint_clear(Checkpoint *checkpoint);

/* Whether an earlier owner applied the transaction that starts at point. */
bool checkpoint_carries(Checkpoint *checkpoint, const BinlogPoint *point, const TransactionId *id);

/* Call it before a lane may commit. checkpoint_commit does so itself. */
bool checkpoint_store_warnings(const Checkpoint *checkpoint, GError **error);

/* Runs statements (strings; may be NULL) in one fenced transaction, on db or else on its own
 * connection. base moves the checkpoint, and must be NULL while a lane is at work. */
bool checkpoint_commit(Checkpoint *checkpoint, Db *db, const BinlogPoint *base,
                       const GPtrArray *statements, GError **error);
