/* Spreads a batch over lanes, and compacts it. Pure: no I/O and no clock.
 *
 * Lanes may run and commit in any order, and each leaves the target as its transactions would have.
 * That holds because transactions that touch one key value share a lane, and because a lane never
 * takes a key value before it has freed it: deletes come first, then the updates that change a
 * unique key, in source order, and then inserts. No row is deleted unless the source deleted it.
 * The exception is a second wave, which syncer/plan/waves.h explains. A Plan points into its batch.
 */
#pragma once
#include "syncer/plan/batch.h"
#include "target/write/write_plan.h"

typedef struct {
    GArray *lanes;        /* LanePlan; at least one */
    bool has_second_wave; /* its last lane starts only when all others have committed */
    GArray *rows;         /* NetRow */
    GArray *key_updates;  /* NetRow: a row as each update of a unique key left it */
} Plan;

/* A lane is added for each changes_per_lane changes, up to max_lanes. It first settles the batch's
 * foreign_key_checks; see target/write/cascades.h. */
Plan *plan_new(Batch *batch, unsigned max_lanes, unsigned changes_per_lane);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)
