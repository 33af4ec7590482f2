/* By how many rows a run has made each target table grow or shrink.
 * One thread uses a tally. */
#pragma once
#include "syncer/plan/batch.h"

typedef struct RowTally {
    GHashTable *growth; /* a target's TableName to int64_t */
    bool spoiled;       /* a batch failed, so some of its changes may be in and not counted */
} RowTally;

void row_tally_init(RowTally *tally);
void row_tally_clear(RowTally *tally);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowTally, row_tally_clear)

/* tally may be NULL. */
void row_tally_add(RowTally *tally, const Batch *batch, bool applied);
/* Never NULL. The caller may change the number. */
int64_t *row_tally_of(RowTally *tally, const TableName *target);
