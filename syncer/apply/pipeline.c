#include "syncer/apply/pipeline.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"

/* Below this, a lane's own progress row and commit cost the target more than it gains. */
enum {
    CHANGES_PER_LANE = 500
};

Pipeline *pipeline_new(Checkpoint *checkpoint, SyncStatus *sync_status, const DbConfig *target,
                       unsigned max_lanes, const BinlogPoint *start, Cancel *cancel)
{
    Pipeline *pipeline = g_new0(Pipeline, 1);
    *pipeline = (Pipeline){.checkpoint = checkpoint,
                           .status = sync_status,
                           .applier = applier_new(&checkpoint->fence, target, cancel),
                           .max_lanes = max_lanes,
                           .filling = batch_new(),
                           .flying = batch_new()};
    batch_budget_init(&pipeline->budget);
    binlog_point_copy(&pipeline->applied, start);
    sync_status_set_durable(sync_status, start);
    sync_status_set_applied(sync_status, start, 0);
    return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
    if (!pipeline)
        return;
    applier_free(pipeline->applier);
    batch_free(pipeline->filling);
    batch_free(pipeline->flying);
    batch_budget_renew(&pipeline->budget, 0);
    binlog_point_clear(&pipeline->applied);
    g_free(pipeline);
}

static void reach(Pipeline *pipeline, const BinlogPoint *end, uint64_t changes)
{
    binlog_point_copy(&pipeline->applied, end);
    sync_status_set_applied(pipeline->status, end, changes);
}

static bool await(Pipeline *pipeline, const Batch *batch, GError **error)
{
    bool applied = applier_wait(pipeline->applier, error);
    row_tally_add(pipeline->tally, batch, applied);
    if (applied)
        return true;
    pipeline->failed = batch;
    return false;
}

bool pipeline_wait(Pipeline *pipeline, GError **error)
{
    if (!pipeline->in_flight)
        return true;
    if (!await(pipeline, pipeline->flying, error))
        return false;
    fault_point("batch-applied");
    sync_status_set_durable(pipeline->status, &pipeline->flying->start);
    reach(pipeline, &pipeline->flying->end, pipeline->flying->changes->len);
    batch_empty(pipeline->flying);
    pipeline->in_flight = false;
    return true;
}

/* What reading has found out is on the target before the checkpoint passes it. */
static bool store_findings(Pipeline *pipeline, GError **error)
{
    return filtered_log_store(pipeline->filtered, pipeline->checkpoint, error) &&
           checkpoint_store_warnings(pipeline->checkpoint, error);
}

/* started is the size of the batch that has just been handed to the lanes. */
static void renew_budget(Pipeline *pipeline, size_t started)
{
    batch_budget_renew(&pipeline->budget, started);
    size_t kept = pipeline->budget.limit + pipeline->budget.limit / 4;
    batch_trim(pipeline->filling, kept);
    if (!pipeline->in_flight)
        batch_trim(pipeline->flying, kept);
}

void pipeline_rest(Pipeline *pipeline)
{
    renew_budget(pipeline, 0);
    applier_rest(pipeline->applier);
}

bool pipeline_submit(Pipeline *pipeline, const BinlogPoint *end, GError **error)
{
    Batch *batch = pipeline->filling;
    unsigned lanes = CLAMP(batch->changes->len / CHANGES_PER_LANE, 1, pipeline->max_lanes);
    batch->keeps_fk_order = pipeline->keeps_fk_order;
    /* What the batch in flight has to report comes first. */
    g_autoptr(GError) cause = NULL;
    if (!applier_limit_lanes(pipeline->applier, pipeline->checkpoint->db, &lanes, &cause))
        return pipeline_wait(pipeline, error) && error_move(error, &cause);
    g_autoptr(Plan) plan = batch->changes->len ? plan_new(batch, lanes, CHANGES_PER_LANE) : NULL;
    if (!pipeline_wait(pipeline, error) ||
        (plan && pipeline->admit && !pipeline->admit(pipeline->admit_data, error)) ||
        !store_findings(pipeline, error))
        return false;
    if (!plan) {
        batch_empty(batch);
        reach(pipeline, end, 0);
        return true;
    }
    binlog_point_copy(&batch->start, &pipeline->applied);
    binlog_point_copy(&batch->end, end);
    pipeline->filling = pipeline->flying;
    pipeline->flying = batch;
    pipeline->in_flight = true;
    LaneJob job = {.batch = batch, .stamp = ++pipeline->checkpoint->stamp, .commit = true};
    applier_start(pipeline->applier, g_steal_pointer(&plan), &job);
    renew_budget(pipeline, batch_bytes(batch));
    return true;
}

bool pipeline_drain(Pipeline *pipeline, const BinlogPoint *end, GError **error)
{
    return pipeline_submit(pipeline, end, error) && pipeline_wait(pipeline, error);
}

bool pipeline_stream(Pipeline *pipeline, const TransactionId *id, const BinlogPoint *end,
                     PieceKind kind, GError **error)
{
    bool last = kind == PIECE_LAST;
    Batch *batch = pipeline->filling;
    if (last && !pipeline->streaming && batch->changes->len == 0)
        return pipeline_submit(pipeline, end, error);
    if (!store_findings(pipeline, error))
        return false;
    batch_add_transaction(batch, id);
    binlog_point_copy(&batch->start, &pipeline->applied);
    binlog_point_copy(&batch->end, end);
    LaneJob job = {.batch = batch,
                   .stamp = ++pipeline->checkpoint->stamp,
                   .commit = kind != PIECE_OPEN,
                   .partial = kind == PIECE_COMMITTED};
    applier_start(pipeline->applier, plan_new(batch, 1, CHANGES_PER_LANE), &job);
    if (!await(pipeline, batch, error))
        return false;
    pipeline->streamed += batch->changes->len;
    pipeline->streaming = !last;
    size_t bytes = batch_bytes(batch);
    batch_empty(batch);
    renew_budget(pipeline, bytes);
    if (!last) {
        fault_point("piece-streamed");
        return true;
    }
    reach(pipeline, end, pipeline->streamed);
    pipeline->streamed = 0;
    return true;
}
