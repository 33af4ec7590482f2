/* How large one pipeline's batches may be. All pipelines of a worker draw on one budget. Each may
 * always fill a small batch, and takes a share only while it is behind. One thread uses a
 * BatchBudget. No I/O, and it never waits. */
#pragma once
#include "lib/base/fair_share.h"

typedef struct {
    FairShare share;
    size_t limit; /* of one batch, by batch_bytes */
} BatchBudget;

void batch_budget_init(BatchBudget *budget);
/* Whether a batch of that size may grow further. */
bool batch_budget_fits_batch(BatchBudget *budget, size_t bytes);
/* Whether a transaction of that size may be held whole. A larger one is streamed. */
bool batch_budget_fits_transaction(BatchBudget *budget, size_t bytes);
/* Sets the limit anew, as a batch of that size starts. With 0 it gives its share back. */
void batch_budget_renew(BatchBudget *budget, size_t started);
