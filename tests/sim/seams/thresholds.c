#include "tests/sim/seams/thresholds.h"

#include "syncer/apply/applier.h"
#include "syncer/apply/batch_budget.h"
#include "syncer/plan/plan.h"
#include "tests/sim/runtime/random.h"
#include "tests/sim/seams/wrap.h"

enum {
    CHANGES_PER_LANE = 2
};

static Thresholds thresholds;

void thresholds_set(Thresholds wanted)
{
    thresholds = wanted;
}

REPLACES(applier_limit_lanes);
bool __wrap_applier_limit_lanes(Applier *applier, Db *db, unsigned *lanes, GError **error)
{
    *lanes = random_between(1, thresholds.lanes);
    return __real_applier_limit_lanes(applier, db, lanes, error);
}

REPLACES(plan_new);
Plan *__wrap_plan_new(Batch *batch, unsigned max_lanes, G_GNUC_UNUSED unsigned changes_per_lane)
{
    return __real_plan_new(batch, max_lanes, CHANGES_PER_LANE);
}

REPLACES(batch_budget_fits_batch);
bool __wrap_batch_budget_fits_batch(BatchBudget *budget, size_t bytes)
{
    return __real_batch_budget_fits_batch(budget, bytes * thresholds.byte_weight);
}

REPLACES(batch_budget_fits_transaction);
bool __wrap_batch_budget_fits_transaction(BatchBudget *budget, size_t bytes)
{
    return __real_batch_budget_fits_transaction(budget, bytes * thresholds.byte_weight);
}
