#include "shard/job/side_job.h"

#include "lib/base/clock.h"
#include "lib/base/fault.h"
#include "lib/base/thread.h"
#include "lib/rpc/message.h"
#include "shard/job/merge_ddl_guard.h"
#include "shard/job/side_state.h"
#include "shard/model/change.h"
#include "shard/model/group_store.h"
#include "shard/model/point.h"
#include "stream/events/point.h"
#include "syncer/catchup/catchup.h"
#include "syncer/ddl/ddl_runner.h"

/* Its state is removed when the change is over, so a late claim would find it untouched. */
static bool check_still_due(const SideJob *job, Db *db, GError **error)
{
    if (!fence_check_epoch(&job->context.parent.fence, db, error))
        return false;
    g_autoptr(Group) group = group_store_load(&(GroupStore){job->meta, db}, &job->target, error);
    if (!group)
        return false;
    const Pb__ShardRound *lock = group_ready_round(group, job->context.options->source->source_id);
    return (lock && g_str_equal(lock->change->id, job->id)) ||
           g_str_equal(group->head->busy_change, job->id) ||
           error_set(error, ERROR_DB_BUSY, "the DDL lock was resolved or given to another owner");
}

static bool run_script(SideJob *job, const ChangeScript *script, Checkpoint *checkpoint,
                       GError **error)
{
    IntentKey key = {job->id, 0, job->position};
    g_auto(Intent) earlier = {0};
    if (!check_still_due(job, checkpoint->db, error) ||
        !intent_read(job->meta, checkpoint->db, &key, &earlier, error))
        return false;
    bool lost_ignore = false;
    bool begun = earlier.state == INTENT_DONE ||
                 (earlier.state == INTENT_STARTED &&
                  g_str_equal(earlier.operator_id, job->change->operator_id));
    if (!merge_ddl_guard_check(script, checkpoint->db, &job->target, begun, &lost_ignore, error))
        return false;
    if (earlier.state == INTENT_DONE)
        return true;
    DdlJob ddl = {.options = job->context.options,
                  .status = job->context.status,
                  .checkpoint = checkpoint,
                  .cancel = job->abort,
                  .stop = job->stop,
                  .key = key,
                  .earlier = &earlier,
                  .operator_id = job->change->operator_id,
                  .steps = script->steps,
                  .overwrite = job->context.overwrite};
    const DdlStep *failed = NULL;
    if (ddl_runner_run(&ddl, &failed, error))
        return true;
    guint index = 0;
    job->operator_failed = script->op && g_ptr_array_find(script->steps, failed, &index) &&
                           index < script->op->statements->len;
    g_autofree char *text = change_format(job->change);
    if (job->operator_failed)
        g_prefix_error(error, "statement [%s] of operator %s: ", failed->sql->str, script->op->id);
    else
        g_prefix_error(error, "execute %s: ", text);
    if (lost_ignore && !job->operator_failed && error_server_code(*error))
        error_set_hint(error, "remove or change the rows that are in the way, and resume: a merged "
                              "table is altered without IGNORE, which would delete other shards' "
                              "rows");
    return false;
}

static bool run_change(SideJob *job, GError **error)
{
    const SyncerOptions *options = job->context.options;
    g_auto(ChangeScript) script = {0};
    if (!change_script_read(&script, job->change, options->instance->rules, &job->target, error)) {
        job->operator_failed = script.op && !script.steps;
        return false;
    }
    job->skipped_key_change =
        script.op && script.op->action == OPERATOR_SKIP && change_moves_primary_key(job->change);
    g_autoptr(Db) db =
        fence_connect(&job->context.parent.fence, meta_connect, options->target, job->abort, error);
    g_autoptr(Ownership) ownership = ownership_new(false);
    Checkpoint checkpoint = {0};
    bool done =
        db && check_still_due(job, db, error) &&
        checkpoint_claim(&checkpoint, job->meta, db,
                         &(Claim){.ownership = ownership, .run_id = options->run_id}, error) &&
        run_script(job, &script, &checkpoint, error);
    checkpoint_clear(&checkpoint);
    if (done && script.op && script.op->action == OPERATOR_SKIP && !job->skipped_key_change) {
        g_autofree char *name = table_name_format(&job->target);
        sync_status_warn(
            job->context.status,
            "an operator skipped the DDL for %s at %s, so the target may differ from the "
            "sources",
            name, job->position);
    }
    return done;
}

static bool run_catchup_round(SideJob *job, GError **error)
{
    g_autofree char *name = side_state_name(job->id);
    g_autoptr(Ownership) ownership = ownership_new(false);
    SyncerOptions options = *job->context.options;
    options.ownership = ownership;
    options.role = SYNCER_SHARD_CATCHUP;
    options.state_name = name;
    options.remove_meta = false;
    options.generation = 0;
    g_autoptr(Syncer) syncer = syncer_new(&options);
    SyncerRun run = {.stop = job->stop,
                     .abort = job->abort,
                     .resumed = true,
                     .overwrite = job->context.overwrite,

                     .gate = catchup_ranges_gate(job->catchup),
                     .ranges = job->catchup};
    bool done =
        catchup_run_round(syncer, run, catchup_ranges_start(job->catchup), &job->until, error);
    job->outcome = syncer_status(syncer);
    job->claim = ownership_read(ownership);
    fault_point("shard-after-leg");
    return done;
}

static void *run(void *data)
{
    SideJob *job = data;
    int64_t start_ms = clock_now_ms();
    (job->catchup ? run_catchup_round : run_change)(job, &job->failure);
    /* Whether another worker has the task is for the main stream's next claim to say. */
    if (error_is(job->failure, ERROR_FENCED)) {
        g_clear_error(&job->failure);
        fence_lost(&job->failure);
    }
    job->took_ms = clock_now_ms() - start_ms;
    job->over = true;
    *job->context.news = true;
    sync_status_wake_reader(job->context.status);
    return NULL;
}

static SideJob *job_new(const SideContext *context, const TableName *target, const char *id)
{
    SideJob *job = g_new0(SideJob, 1);
    g_autofree char *name = side_state_name(id);
    job->context = *context;
    table_name_set(&job->target, target->schema, target->table);
    job->id = g_strdup(id);
    job->meta = meta_of_task(context->options->task, name);
    job->stop = cancel_new();
    job->abort = cancel_new();
    cancel_watch(context->run->stop, thread_pass_signal, job->stop);
    cancel_watch(context->run->abort, thread_pass_signal, job->abort);
    return job;
}

SideJob *side_job_run_change(const SideContext *context, const TableName *target,
                             const Pb__ShardChange *change, const char *position, GError **error)
{
    g_autoptr(SideJob) job = job_new(context, target, change->id);
    job->arena = arena_new();
    job->change = message_copy(job->arena, change);
    job->position = message_string(job->arena, position);
    job->joinable = thread_start(&job->thread, run, job, error);
    return job->joinable ? g_steal_pointer(&job) : NULL;
}

static bool add_range(SideJob *job, const Pb__ShardDeferredRange *range, GError **error)
{
    g_auto(BinlogPoint) start = {0};
    g_auto(BinlogPoint) opened = {0};
    g_auto(BinlogPoint) closed = {0};
    if (!shard_point_read(range->start, &start, error) ||
        !shard_point_read(range->opened, &opened, error) ||
        (range->closed && !shard_point_read(range->closed, &closed, error)))
        return false;
    if (!job->catchup)
        job->catchup = catchup_ranges_new(&job->context.parent, &start);
    TrackedRecord table = {{range->schema, range->table},
                           *range->definition ? range->definition : NULL,
                           range->unconfirmed};
    catchup_ranges_add(job->catchup, &table, &opened, &closed, range->held);
    return true;
}

SideJob *side_job_run_catchup_round(const SideContext *context, const Group *group,
                                    const char *catchup_id, const BinlogPoint *until,
                                    GError **error)
{
    g_autoptr(SideJob) job = job_new(context, &group->target, catchup_id);
    binlog_point_copy(&job->until, until);
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges)
        if (g_str_equal(range->catchup, catchup_id) && !add_range(job, range, error))
            return NULL;
    job->joinable = thread_start(&job->thread, run, job, error);
    return job->joinable ? g_steal_pointer(&job) : NULL;
}

void side_job_wait(SideJob *job)
{
    if (job->joinable)
        pthread_join(job->thread, NULL);
    job->joinable = false;
}

void side_job_free(SideJob *job)
{
    if (!job)
        return;
    cancel_fire(job->stop);
    cancel_fire(job->abort);
    side_job_wait(job);
    cancel_unwatch(job->context.run->stop, job->stop);
    cancel_unwatch(job->context.run->abort, job->abort);
    cancel_free(job->stop);
    cancel_free(job->abort);
    meta_free(job->meta);
    g_clear_pointer(&job->arena, arena_free);
    catchup_ranges_free(job->catchup);
    binlog_point_clear(&job->until);
    g_clear_error(&job->failure);
    syncer_status_clear(&job->outcome);
    table_name_clear(&job->target);
    g_free(job->id);
    g_free(job);
}

bool side_job_has_caught_up(SideJob *job, const BinlogPoint *point)
{
    const BinlogPoint *reached = &job->outcome.applied;
    catchup_ranges_place(job->catchup, reached, NULL);
    if (catchup_ranges_are_over(job->catchup))
        return true;
    /* DDL that the main stream has read since the round began may have closed a range. */
    if (!catchup_ranges_left_closed(job->catchup) || !point_reached(&job->until, point))
        return false;
    return catchup_stands_at(catchup_ranges_start(job->catchup), reached, point);
}
