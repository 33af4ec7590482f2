#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "meta/records/kept.h"
#include "shard/driver/hold.h"
#include "syncer/catchup/catchup.h"

enum {
    MAX_CATCHUP_ROUNDS = 2, /* each has batches of its own */
    MAX_CHANGES = 8,
    SETTLE_POLL_MS = 20,
};

static GPtrArray *list_active(const Sharding *sharding)
{
    GPtrArray *targets = table_names_new();
    FOR_EACH_ENTRY (target, watch, sharding->watches)
        if (((WatchedGroup *)watch)->parked || ((WatchedGroup *)watch)->job)
            g_ptr_array_add(targets, table_name_copy(target));
    return targets;
}

static unsigned count_jobs(const Sharding *sharding, bool catchup_rounds)
{
    unsigned count = 0;
    FOR_EACH_VALUE (WatchedGroup, watch, sharding->watches)
        count += watch->job && (watch->job->catchup != NULL) == catchup_rounds;
    return count;
}

/* The main stream's position is made durable first, so that it is never behind the catch-up. */
static bool start_catchup_round(Sharding *sharding, const TableName *target, GError **error)
{
    SyncContext *sync = sharding->sync;
    g_autofree char *fresh_id = g_uuid_string_random();
    if (!session_drain(sharding->session, error))
        return false;
    Group *group = sharding_begin_edit(sharding, target, error);
    const char *id = group ? group_take_catchup(group, sharding->source, fresh_id) : NULL;
    if (!group || !sharding_commit(sharding, &sync->read, NULL, error))
        return false;
    if (!id)
        return true;
    WatchedGroup *watch = g_hash_table_lookup(sharding->watches, target);
    SideContext context = sharding_side_context(sharding, target);
    watch->job = side_job_run_catchup_round(&context, group, id, &sync->read, error);
    return watch->job != NULL;
}

static bool has_ranges(const Sharding *sharding)
{
    FOR_EACH_VALUE (WatchedGroup, watch, sharding->watches)
        if (group_oldest_range(watch->group, sharding->source))
            return true;
    return false;
}

static bool hand_over(Sharding *sharding, const SideJob *job, GError **error)
{
    SyncContext *sync = sharding->sync;
    if (!session_drain(sharding->session, error))
        return false;
    Group *group = sharding_begin_edit(sharding, &job->target, error);
    if (!group)
        return false;
    group_finish_catchup(group, job->id);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    fence_require_proof(job->meta, &job->claim, writes);
    secondary_state_remove(job->meta, writes);
    if (!has_ranges(sharding))
        kept_delete_kind(sync->meta, KEPT_DEFERRED_XA, writes);
    row_decoder_forget(sync->decoder);
    target_catalog_forget(sync->scope.catalog, &job->target);
    g_autofree char *name = table_name_format(&job->target);
    fault_point("shard-before-handover");
    if (!sharding_commit(sharding, &sync->read, writes, error))
        return false;
    fault_point("shard-after-handover");
    log_info("task %s, source %s: parked rows of %s have caught up", sync->options->task->name,
             sharding->source, name);
    return true;
}

/* Sets *over: whether the catch-up has ended. */
static bool end_catchup_round(Sharding *sharding, SideJob *job, bool *over, GError **error)
{
    SyncContext *sync = sharding->sync;
    const SyncerStatus *outcome = &job->outcome;
    SyncStatus *sync_status = sync->status;
    sync_status_count_rows(sync_status, outcome->total_rows);
    FOR_EACH (const char, warning, outcome->warnings)
        sync_status_warn(sync_status, "%s", warning);
    if (job->failure) {
        BinlogPos failed = {0};
        if (outcome->failed_position && binlog_pos_parse(outcome->failed_position, &failed, NULL))
            sync_status_set_failure(sync_status, &failed, outcome->failed_inner,
                                    outcome->failed_sql);
        error_move(error, &job->failure);
        return sharding_fail(sharding, &job->target, NULL, NULL, error);
    }
    *over = side_job_has_caught_up(job, &sync->read);
    return *over ? hand_over(sharding, job, error) : cancel_check(sync->run->stop, error);
}

static SideJob *take_job(Sharding *sharding, const TableName *target)
{
    WatchedGroup *watch = g_hash_table_lookup(sharding->watches, target);
    if (watch->job)
        side_job_wait(watch->job);
    return g_steal_pointer(&watch->job);
}

static bool end_job(Sharding *sharding, WatchedGroup *watch, const TableName *target,
                    GError **error)
{
    g_autoptr(SideJob) job = take_job(sharding, target);
    if (!job->catchup)
        return hold_release(sharding, watch, error) && sharding_end_change(sharding, job, error);
    int64_t last_ms = watch->last_catchup_round_ms;
    watch->last_catchup_round_ms = 0;
    bool over = false;
    if (!end_catchup_round(sharding, job, &over, error))
        return false;
    if (over)
        return true;
    if (!catchup_can_end(job->took_ms, last_ms)) {
        watch->last_catchup_round_ms = job->took_ms;
        return true;
    }
    bool held = false;
    if (!hold_find(sharding, watch, &held, error) ||
        (!held && !start_catchup_round(sharding, target, error)))
        return false;
    g_autoptr(SideJob) last = take_job(sharding, target);
    return !last || end_catchup_round(sharding, last, &over, error);
}

static bool tend_target(Sharding *sharding, const TableName *target, GError **error)
{
    WatchedGroup *watch = sharding_load_group(sharding, target, error);
    if (watch && watch->job && watch->job->over)
        watch = end_job(sharding, watch, target, error)
                    ? sharding_load_group(sharding, target, error)
                    : NULL;
    if (!watch || watch->job)
        return watch != NULL;
    if (!group_can_catch_up(watch->group, sharding->source))
        return count_jobs(sharding, false) >= MAX_CHANGES ||
               sharding_start_change(sharding, watch, error);
    bool held = false;
    if (!hold_release(sharding, watch, error) || !hold_find(sharding, watch, &held, error))
        return false;
    /* Until then, transactions ahead of the stream have gone in without their parked rows. */
    return held ||
           !checkpoint_is_past_recovery(&sharding->sync->checkpoint, &sharding->sync->read) ||
           count_jobs(sharding, true) >= MAX_CATCHUP_ROUNDS ||
           start_catchup_round(sharding, target, error);
}

bool sharding_tend(Sharding *sharding, GError **error)
{
    if (sharding && !hold_heed(sharding, error))
        return false;
    if (!sharding ||
        (!sharding->news && (!sharding->poll_at_ms || clock_now_ms() < sharding->poll_at_ms)))
        return true;
    sharding->news = false;
    g_autoptr(GPtrArray) targets = list_active(sharding);
    for (guint i = 0; i < targets->len; i++)
        if (!tend_target(sharding, targets->pdata[i], error))
            return false;
    sharding->poll_at_ms = targets->len ? clock_now_ms() + backoff_next_ms(&sharding->polling) : 0;
    return true;
}

int64_t sharding_timeout_ms(const Sharding *sharding, int64_t at_most_ms)
{
    if (sharding && sharding->heeds)
        at_most_ms = CLAMP(sharding->heed_at_ms - clock_now_ms(), 0, at_most_ms);
    if (!sharding || (!sharding->news && !sharding->poll_at_ms))
        return at_most_ms;
    return sharding->news ? 0 : CLAMP(sharding->poll_at_ms - clock_now_ms(), 0, at_most_ms);
}

static bool has_work(const Sharding *sharding)
{
    FOR_EACH_VALUE (WatchedGroup, watch, sharding->watches)
        if (watch->job || group_has_work(watch->group, sharding->source))
            return true;
    return false;
}

bool sharding_settle(Sharding *sharding, GError **error)
{
    if (!sharding || sharding->guest)
        return true;
    const SyncContext *sync = sharding->sync;
    while (checkpoint_is_past_recovery(&sync->checkpoint, &sync->read)) {
        sharding->news = true;
        if (!sharding_tend(sharding, error))
            return false;
        if (!has_work(sharding))
            break;
        if (!cancel_sleep(sync->run->stop, SETTLE_POLL_MS, error))
            return false;
    }
    return true;
}
