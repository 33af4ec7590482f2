#include "syncer/apply/applier.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "syncer/apply/connection_budget.h"

struct Applier {
    Fence claim;
    const DbConfig *target;
    Cancel *cancel;
    ConnectionBudget *budget;
    unsigned allowed_lanes;
    GPtrArray *lanes;
    GPtrArray *fences; /* one for each part of a plan */
    Plan *plan;
    LaneJob job;
    const LaneFault *fault;
};

Applier *applier_new(const Fence *claim, const DbConfig *target, Cancel *cancel)
{
    Applier *applier = g_new0(Applier, 1);
    *applier = (Applier){.claim = *claim,
                         .target = target,
                         .cancel = cancel,
                         .budget = connection_budget_new(target),
                         .allowed_lanes = 1,
                         .lanes = POINTERS_FREED_BY(lane_free),
                         .fences = strings_new()};
    return applier;
}

void applier_free(Applier *applier)
{
    if (!applier)
        return;
    g_ptr_array_unref(applier->lanes);
    g_ptr_array_unref(applier->fences);
    connection_budget_free(applier->budget);
    plan_free(applier->plan);
    g_free(applier);
}

bool applier_limit_lanes(Applier *applier, Db *db, unsigned *lanes, GError **error)
{
    if (*lanes == 1)
        return true;
    /* Lanes that are open stay so, if there is room, through a batch that needs fewer. */
    unsigned extra = MAX(*lanes, applier->lanes->len) - 1;
    if (!connection_budget_renew(applier->budget, db, &extra, error))
        return false;
    applier->allowed_lanes = extra + 1;
    *lanes = MIN(*lanes, applier->allowed_lanes);
    return true;
}

/* Closes the lanes beyond those allowed. needed is how many are about to work. */
static void drop_spare_lanes(Applier *applier, guint needed)
{
    GPtrArray *lanes = applier->lanes;
    while (lanes->len > MAX(needed, 1) && (lanes->len > applier->allowed_lanes ||
                                           !lane_is_connected(lanes->pdata[lanes->len - 1])))
        g_ptr_array_remove_index(lanes, lanes->len - 1);
    connection_budget_reduce(applier->budget, MAX(MAX(lanes->len, needed), 1) - 1);
}

void applier_rest(Applier *applier)
{
    drop_spare_lanes(applier, 0);
}

static Fence *fence_of(Applier *applier, guint part)
{
    while (applier->fences->len <= part) {
        Fence fence = fence_for_lane(&applier->claim, applier->fences->len + 1);
        g_ptr_array_add(applier->fences, g_memdup2(&fence, sizeof fence));
    }
    return applier->fences->pdata[part];
}

static LaneJob job_of(Applier *applier, guint part)
{
    LaneJob job = applier->job;
    job.plan = &g_array_index(applier->plan->lanes, LanePlan, part);
    job.fence = fence_of(applier, part);
    job.alone = applier->plan->lanes->len == 1;
    return job;
}

static Lane *lane_at(Applier *applier, guint index)
{
    while (applier->lanes->len <= index)
        g_ptr_array_add(applier->lanes,
                        lane_new(applier->target, applier->lanes->len + 1, applier->cancel));
    return applier->lanes->pdata[index];
}

/* How many parts run at once. */
static guint first_wave_of(const Plan *plan)
{
    return plan->lanes->len - plan->has_second_wave;
}

void applier_start(Applier *applier, Plan *plan, const LaneJob *job)
{
    applier->plan = plan;
    applier->job = *job;
    fault_point("batch-planned");
    drop_spare_lanes(applier, first_wave_of(plan));
    for (guint i = 0; i < first_wave_of(plan); i++) {
        LaneJob part = job_of(applier, i);
        lane_start(lane_at(applier, i), &part);
    }
}

/* One more is closed than the target can take, so that its other clients can connect. */
static void make_do_with_fewer(Applier *applier, const GError *refusal)
{
    unsigned connected = 0;
    for (guint i = 0; i < applier->lanes->len; i++)
        connected += lane_is_connected(applier->lanes->pdata[i]);
    applier->allowed_lanes = MAX(connected, 2) - 1;
    log_info("going on with %u of %u lanes: %s", applier->allowed_lanes, applier->lanes->len,
             refusal->message);
    connection_budget_note_refusal(applier->budget, applier->allowed_lanes - 1);
    drop_spare_lanes(applier, 1);
}

static bool run_alone(Applier *applier, LaneJob job, GError **error)
{
    Lane *lane = lane_at(applier, 0);
    job.awaits_connection = true;
    lane_start(lane, &job);
    if (lane_wait(lane, error))
        return true;
    applier->fault = lane_fault(lane);
    return false;
}

/* Appends to postponed, as guint, the parts that are to run again. */
static bool wait_for_lanes(Applier *applier, GArray *postponed, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GError) refusal = NULL;
    for (guint i = 0; i < first_wave_of(applier->plan); i++) {
        Lane *lane = lane_at(applier, i);
        g_autoptr(GError) cause = NULL;
        if (lane_wait(lane, &cause) || failure)
            continue;
        if (lane_fault(lane)->found_no_room) {
            g_clear_error(&refusal);
            refusal = g_steal_pointer(&cause);
        } else if (error_is(cause, ERROR_DB_BUSY) && applier->plan->lanes->len > 1) {
            log_info("lane %u runs again alone: %s", i + 1, cause->message);
        } else {
            applier->fault = lane_fault(lane);
            failure = g_steal_pointer(&cause);
        }
        g_array_append_val(postponed, i);
    }
    if (refusal && !failure)
        make_do_with_fewer(applier, refusal);
    return !failure || error_move(error, &failure);
}

bool applier_wait(Applier *applier, GError **error)
{
    if (!applier->plan)
        return true;
    g_autoptr(GArray) postponed = ARRAY_OF(guint);
    bool applied = wait_for_lanes(applier, postponed, error);
    for (guint part = first_wave_of(applier->plan); part < applier->plan->lanes->len; part++)
        g_array_append_val(postponed, part);
    for (guint i = 0; i < postponed->len && applied; i++)
        applied = run_alone(applier, job_of(applier, g_array_index(postponed, guint, i)), error);
    g_clear_pointer(&applier->plan, plan_free);
    return applied;
}

const LaneFault *applier_fault(const Applier *applier)
{
    return applier->fault;
}
