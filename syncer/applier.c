#include "syncer/applier.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"

struct Applier {
    Fence claim;
    const DbConfig *target;
    Cancel *cancel;
    GPtrArray *lanes;
    Plan *plan;
    LaneJob job;
    const LaneFault *fault;
};

Applier *applier_new(const Fence *claim, const DbConfig *target, Cancel *cancel)
{
    Applier *applier = g_new0(Applier, 1);
    *applier = (Applier){.claim = *claim, .target = target, .cancel = cancel};
    applier->lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
    return applier;
}

void applier_free(Applier *applier)
{
    if (!applier)
        return;
    g_ptr_array_unref(applier->lanes);
    plan_free(applier->plan);
    g_free(applier);
}

static void start_lane(Applier *applier, guint index)
{
    if (index == applier->lanes->len) {
        Fence fence = fence_for_lane(&applier->claim, index + 1);
        g_ptr_array_add(applier->lanes, lane_new(applier->target, fence, applier->cancel));
    }
    LaneJob job = applier->job;
    job.plan = &g_array_index(applier->plan->lanes, LanePlan, index);
    job.alone = applier->plan->lanes->len == 1;
    lane_start(g_ptr_array_index(applier->lanes, index), &job);
}

void applier_start(Applier *applier, Plan *plan, const LaneJob *job)
{
    applier->plan = plan;
    applier->job = *job;
    fault_point("batch-planned");
    for (guint i = 0; i < plan->lanes->len; i++)
        start_lane(applier, i);
}

bool applier_wait(Applier *applier, GError **error)
{
    if (!applier->plan)
        return true;
    g_autoptr(GArray) victims = g_array_new(false, false, sizeof(guint));
    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < applier->plan->lanes->len; i++) {
        Lane *lane = g_ptr_array_index(applier->lanes, i);
        g_autoptr(GError) cause = NULL;
        if (lane_wait(lane, &cause) || failure)
            continue;
        if (error_is(cause, ERROR_DB_BUSY) && applier->plan->lanes->len > 1) {
            log_info("lane %u runs again alone: %s", i + 1, cause->message);
            g_array_append_val(victims, i);
        } else {
            applier->fault = lane_fault(lane);
            failure = g_steal_pointer(&cause);
        }
    }
    for (guint i = 0; i < victims->len && !failure; i++) {
        guint index = g_array_index(victims, guint, i);
        start_lane(applier, index);
        if (!lane_wait(g_ptr_array_index(applier->lanes, index), &failure))
            applier->fault = lane_fault(g_ptr_array_index(applier->lanes, index));
    }
    g_clear_pointer(&applier->plan, plan_free);
    return !failure || error_move(error, &failure);
}

const LaneFault *applier_fault(const Applier *applier)
{
    return applier->fault;
}
