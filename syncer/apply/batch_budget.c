#include "syncer/apply/batch_budget.h"

#include <glib.h>

enum {
    MIB = 1024 * 1024,
    WORKER_BYTES = 96 * MIB,
    LARGEST_BATCH = 40 * MIB,
    SMALLEST_BATCH = MIB,
    BATCHES = 2, /* one is filled while one is applied */
};

static FairPool worker_pool = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void batch_budget_init(BatchBudget *budget)
{
    *budget = (BatchBudget){.share.pool = &worker_pool, .limit = SMALLEST_BATCH};
}

static void take_share(BatchBudget *budget, size_t in_flight)
{
    size_t granted = fair_share_renew(&budget->share, WORKER_BYTES, (size_t)BATCHES * LARGEST_BATCH,
                                      BATCHES * in_flight);
    budget->limit = MAX(granted / BATCHES, SMALLEST_BATCH);
}

/* A batch ends with a whole transaction, so it may pass its limit by this much. */
static size_t transaction_limit(size_t batch_limit)
{
    return batch_limit / 5 * 2;
}

bool batch_budget_fits_batch(BatchBudget *budget, size_t bytes)
{
    if (bytes >= budget->limit && !budget->share.joined)
        take_share(budget, 0);
    return bytes < budget->limit;
}

bool batch_budget_fits_transaction(BatchBudget *budget, size_t bytes)
{
    if (bytes >= transaction_limit(budget->limit) && !budget->share.joined)
        take_share(budget, 0);
    return bytes < transaction_limit(budget->limit);
}

void batch_budget_renew(BatchBudget *budget, size_t started)
{
    if (started >= transaction_limit(SMALLEST_BATCH)) {
        take_share(budget, started);
        return;
    }
    fair_share_reduce(&budget->share, 0);
    budget->limit = SMALLEST_BATCH;
}
