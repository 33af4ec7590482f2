#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "lib/rpc/message.h"
#include "meta/check/resync.h"
#include "shard/driver/hold.h"
#include "shard/driver/surplus_rows.h"
#include "shard/model/change.h"
#include "shard/model/point.h"
#include "syncer/operator/operator_match.h"
#include "syncer/resync/watch.h"
#include "target/row/duplicate_key.h"

enum {
    /* A source with no shard yet may be a moment from reading the CREATE TABLE of one. */
    NEW_SHARD_GRACE_MS = 1000,
    /* Another shard may have resolved a conflict already, with its rows still on their way. */
    CONFLICT_GRACE_MS = 5000,
    /* A source that is paused or gone never parks its shards. */
    HOLD_GRACE_MS = 5000,
};

SideContext sharding_side_context(Sharding *sharding, const TableName *target)
{
    const SyncContext *sync = sharding->sync;
    bool was_at_fault =
        sharding->merger->side_fault && table_name_equal(sharding->merger->side_fault, target);
    if (was_at_fault)
        g_clear_pointer(&sharding->merger->side_fault, table_name_free);
    return (SideContext){.options = sync->options,
                         .run = sync->run,
                         .status = sync->status,
                         .parent = {sync->checkpoint.fence, sync->scope.fold_names},
                         .news = &sharding->news,
                         .overwrite = was_at_fault && sharding->merger->side_overwrite};
}

bool sharding_fail(Sharding *sharding, const TableName *target, const char *position,
                   const char *sql, GError **error)
{
    if (error_is_transient(*error) || error_is(*error, ERROR_CANCELLED))
        return false;
    /* Other tables get what has been read. A failure there is met again. */
    g_autoptr(GError) earlier = NULL;
    if (!session_drain(sharding->session, &earlier)) {
        g_clear_error(error);
        return error_move(error, &earlier);
    }
    g_clear_pointer(&sharding->merger->side_fault, table_name_free);
    sharding->merger->side_fault = table_name_copy(target);
    sharding->merger->side_overwrite = false;
    BinlogPos pos = {0};
    if (position && binlog_pos_parse(position, &pos, NULL))
        session_report(sharding->session, &pos, 0, sql, error);
    return false;
}

static bool judge(Sharding *sharding, const Group *group, const Pb__ShardChange *change,
                  OwnChange own, OwnVerdict *verdict, GError **error)
{
    g_autoptr(TableDef) target = definition_read(sharding->store.db, &group->target, error);
    own.target = target;
    return target && optimistic_judge(group, change, &own, verdict, error);
}

bool sharding_accept_if_idle(Sharding *sharding, Group *group, Pb__ShardChange *change,
                             OwnChange own, bool *idle, GError **error)
{
    g_auto(OwnVerdict) verdict = {0};
    g_autoptr(GError) cause = NULL;
    if (!judge(sharding, group, change, own, &verdict, &cause))
        return error_is(cause, ERROR_SHARD_CONFLICT) || error_move(error, &cause);
    *idle = verdict.steps->len == 0;
    if (*idle)
        optimistic_accept(group, change, &verdict);
    return true;
}

static bool is_at(const Operator *op, const Pb__ShardDeferredRange *range)
{
    g_auto(BinlogPoint) start = {0};
    if (!shard_point_read(range->opened, &start, NULL))
        return false;
    /* The transaction may be the first of its file. */
    start.pos.offset =
        g_str_equal(range->start->name, range->opened->name) ? range->start->offset : 0;
    return operator_is_between(op, &start, range->opened->offset);
}

/* range is that of the shard which the change is for, or which was the last to arrive. */
static Operator *find_at_position(const Sharding *sharding, const Group *group,
                                  const Pb__ShardChange *change,
                                  const Pb__ShardDeferredRange *range)
{
    const GPtrArray *operators = sharding->sync->operators;
    for (guint i = operators->len; i > 0; i--) {
        Operator *op = operators->pdata[i - 1];
        for (guint k = 0; k < group->ranges->len && !g_str_equal(op->id, change->operator_id);
             k++) {
            const Pb__ShardDeferredRange *other = group->ranges->pdata[k];
            bool fellow = !range->change && other->arrival && other->version == range->version &&
                          g_str_equal(other->source, range->source);
            if ((other == range || fellow) && is_at(op, other))
                return op;
        }
    }
    return NULL;
}

static bool take_own_operator(Sharding *sharding, Group *group, Pb__ShardChange *change,
                              const Pb__ShardDeferredRange *range, MetaWrites *writes,
                              GError **error)
{
    SyncContext *sync = sharding->sync;
    g_autoptr(GPtrArray) texts = change_texts(change);
    Operator *op = find_at_position(sharding, group, change, range);
    if (!op && !*change->operator_id && !operators_find_by_text(sync->operators, texts, &op, error))
        return false;
    if (!op)
        return true;
    BinlogPos pos = {0};
    if (!binlog_pos_parse(range->position, &pos, error) ||
        !operator_store_match(&sync->store, op, &pos, error))
        return false;
    change_set_operator(group->arena, change, op);
    operator_record_delete(sync->store.meta, op->id, writes);
    g_ptr_array_remove(sync->operators, op);
    return true;
}

/* Sets *taken, which the caller frees, to the ID of a --sharding operator. */
static bool take_shared_operator(Sharding *sharding, Group *group, Pb__ShardChange *change,
                                 MetaWrites *writes, char **taken, GError **error)
{
    const SyncContext *sync = sharding->sync;
    g_autoptr(GPtrArray) pending = shard_status_copy_operators(sharding->merger->shard_status);
    if (pending->len == 0 || *change->operator_id || change->n_steps == 0)
        return true;
    g_autoptr(GPtrArray) spent = group_store_list_spent(&sharding->store, error);
    for (guint i = pending->len; spent && i > 0; i--)
        if (g_ptr_array_find_with_equal_func(spent, ((Operator *)pending->pdata[i - 1])->id,
                                             g_str_equal, NULL))
            g_ptr_array_remove_index(pending, i - 1);
    g_autoptr(GPtrArray) texts = change_texts(change);
    Operator *op = NULL;
    if (!spent || !operators_find_by_text(pending, texts, &op, error))
        return false;
    if (!op)
        return true;
    g_autofree char *lock = group_lock_id(sync->options->task->name, &group->target);
    g_autofree char *what = g_strconcat("matched the DDL lock ", lock, NULL);
    operator_log(op, sync->options->task->name, what);
    change_set_operator(group->arena, change, op);
    group_store_write_spent(&sharding->store, sharding->source, op->id, writes);
    *taken = g_strdup(op->id);
    return true;
}

static bool has_waited(WatchedGroup *watch, int64_t grace_ms)
{
    int64_t now = clock_now_ms();
    if (!watch->waiting_since_ms)
        watch->waiting_since_ms = now;
    return now - watch->waiting_since_ms >= grace_ms;
}

static bool lacks_a_peer(const Sharding *sharding, const Group *group)
{
    g_autoptr(GHashTable) peers = shard_status_copy_peers(sharding->merger->shard_status);
    g_hash_table_remove(peers, sharding->source);
    FOR_EACH (const Pb__Shard, shard, group->shards)
        g_hash_table_remove(peers, shard->source);
    return g_hash_table_size(peers) > 0;
}

/* Sets *due, unless a conflict is given time. */
static bool begin_own_change(Sharding *sharding, WatchedGroup *watch, Pb__ShardDeferredRange *range,
                             bool *due, GError **error)
{
    Group *group = watch->group;
    Pb__ShardChange *change = range->change;
    bool is_replaced = change_is_replaced(change);
    if (!g_str_equal(group->head->busy_change, change->id) && !is_replaced) {
        g_autofree char *label = group_shard_label(range->source, range->schema, range->table);
        g_auto(OwnVerdict) verdict = {0};
        g_autoptr(GError) cause = NULL;
        if (!judge(sharding, group, change,
                   (OwnChange){range->lineage, label, range->previous, NULL}, &verdict, &cause))
            return (error_is(cause, ERROR_SHARD_CONFLICT) && group->ranges->len > 1 &&
                    !has_waited(watch, CONFLICT_GRACE_MS)) ||
                   error_move(error, &cause);
        optimistic_accept(group, change, &verdict);
    }
    group_begin_own_change(group, range);
    *due = true;
    return true;
}

/* Holding may load the group afresh, so change and position must not be the group's own. */
static bool run_when_held(Sharding *sharding, WatchedGroup *watch, const Pb__ShardChange *change,
                          const char *position, bool own, GError **error)
{
    bool ready = true;
    if (own && !hold_take(sharding, watch, change, &ready, error))
        return false;
    if (!ready && !has_waited(watch, HOLD_GRACE_MS)) {
        sharding->news = false;
        return true;
    }
    watch->waiting_since_ms = 0;
    const TableName *target = &watch->group->target;
    SideContext context = sharding_side_context(sharding, target);
    watch->job = side_job_run_change(&context, target, change, position, error);
    return watch->job != NULL;
}

static bool begin_change(Sharding *sharding, WatchedGroup *watch, GError **error)
{
    Group *group = watch->group;
    Pb__ShardDeferredRange *own = group_next_own_change(group, sharding->source);
    Pb__ShardRound *lock = own ? NULL : group_ready_round(group, sharding->source);
    if (!own && !lock)
        return sharding_end(sharding, error);
    const Pb__ShardDeferredRange *range = own ? own : group_last_arrival(group, sharding->source);
    Pb__ShardChange *change = own ? own->change : lock->change;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    g_autofree char *spent = NULL;
    g_autofree char *text = change_format(change);
    bool due = lock != NULL;
    if (!take_own_operator(sharding, group, change, range, writes, error) ||
        !take_shared_operator(sharding, group, change, writes, &spent, error) ||
        (own && !begin_own_change(sharding, watch, own, &due, error)))
        return sharding_fail(sharding, &group->target, range->position, text, error);
    if (lock && !lock->begun)
        optimistic_unite_round(group, change);
    if (lock)
        lock->begun = lock->released = true;
    fault_point("shard-before-begin");
    if (!sharding_commit(sharding, NULL, writes, error))
        return false;
    fault_point("shard-after-begin");
    if (spent)
        shard_status_post_spent(sharding->merger->shard_status, spent);
    if (!due) {
        sharding->news = false;
        return true;
    }
    g_autoptr(Arena) arena = arena_new();
    return run_when_held(sharding, watch, message_copy(arena, change),
                         message_string(arena, range->position), own, error);
}

/* Sets *idle if the target has nothing to do for the source's next own change, which is then over.
 * A conflict or an operator is left for begin_change. */
static bool end_if_idle(Sharding *sharding, Group *group, bool *idle, GError **error)
{
    Pb__ShardDeferredRange *range = group_next_own_change(group, sharding->source);
    *idle = false;
    if (!range || *group->head->busy_source || *range->change->operator_id ||
        find_at_position(sharding, group, range->change, range))
        return true;
    g_autofree char *label = group_shard_label(range->source, range->schema, range->table);
    if (!sharding_accept_if_idle(sharding, group, range->change,
                                 (OwnChange){range->lineage, label, range->previous, NULL}, idle,
                                 error))
        return false;
    if (*idle)
        group_finish_own_change(group, range);
    return true;
}

/* Shards that were parked while the target made their change go on together. A catch-up for each
 * would read the relay as many times. Sets *any. */
static bool end_idle_changes(Sharding *sharding, const TableName *target, bool *any, GError **error)
{
    for (bool idle = true; idle; *any |= idle) {
        Group *group = sharding_begin_edit(sharding, target, error);
        g_autoptr(GError) cause = NULL;
        if (!group)
            return false;
        /* Any lasting failure is met again by begin_change, which reports its place. */
        if (!end_if_idle(sharding, group, &idle, &cause) && error_is_transient(cause))
            return error_move(error, &cause);
        if (!sharding_commit(sharding, NULL, NULL, error) ||
            !cancel_check(sharding->sync->run->stop, error))
            return false;
    }
    return true;
}

bool sharding_start_change(Sharding *sharding, WatchedGroup *watch, GError **error)
{
    const Pb__ShardRound *lock = group_ready_round(watch->group, sharding->source);
    if (!lock && !group_next_own_change(watch->group, sharding->source)) {
        watch->waiting_since_ms = 0;
        return hold_release(sharding, watch, error);
    }
    if (lock && !lock->released && lacks_a_peer(sharding, watch->group) &&
        !has_waited(watch, NEW_SHARD_GRACE_MS))
        return true;
    g_auto(TableName) target = {0};
    table_name_set(&target, watch->group->target.schema, watch->group->target.table);
    bool ended = false;
    if (!lock && !end_idle_changes(sharding, &target, &ended, error))
        return false;
    return ended ||
           (sharding_begin_edit(sharding, &target, error) && begin_change(sharding, watch, error));
}

static bool record_outcome(Sharding *sharding, const SideJob *job, GError **error)
{
    Group *group = sharding_begin_edit(sharding, &job->target, error);
    if (!group)
        return false;
    Pb__ShardDeferredRange *own = group_next_own_change(group, sharding->source);
    Pb__ShardRound *lock = group_lock(group);
    own = own && g_str_equal(own->change->id, job->id) ? own : NULL;
    lock = lock && g_str_equal(lock->change->id, job->id) ? lock : NULL;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    if (job->failure && (own || lock))
        change_set_operator(group->arena, own ? own->change : lock->change, NULL);
    else
        secondary_state_remove(job->meta, writes);
    if (!job->failure && own)
        group_finish_own_change(group, own);
    if (!job->failure && lock)
        group_finish_round(group);
    fault_point("shard-before-finish");
    return sharding_commit(sharding, NULL, writes, error);
}

/* False, with a transient error, if the change can now be tried again. */
static bool make_room_for_key(Sharding *sharding, const SideJob *job, GError **error)
{
    if (!duplicate_key_is_cause(job->failure))
        return true;
    g_autoptr(Group) group = group_store_load(&sharding->store, &job->target, error);
    bool removed = false;
    if (!group || !surplus_rows_remove(sharding->sync, group, job->change, &removed, error))
        return false;
    g_autofree char *name = table_name_format(&job->target);
    return !removed || error_set(error, ERROR_DB_BUSY,
                                 "%s had rows that an online schema change has dropped for its new "
                                 "key; they are removed, and the change is tried again",
                                 name);
}

/* Where the rows that are in the way of a shadow's new key could not be removed. */
static void advise_on_duplicates(Sharding *sharding, const SideJob *job, GError **error)
{
    SyncContext *sync = sharding->sync;
    g_autoptr(TableName) target = resync_watch_name(sync, &job->target);
    if (!duplicate_key_is_cause(*error) || !resync_list_find(sync->resyncs, target))
        return;
    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 0; i < job->change->n_texts; i += 2) {
        const char *text = job->change->texts[i];
        if (strstr(text, " UNIQUE") || strstr(text, " ADD PRIMARY KEY"))
            g_string_append_printf(keys, "\n%s;", text);
    }
    g_autofree char *first =
        *error_hint(*error) ? g_strconcat(error_hint(*error), ". Or ", NULL) : g_strdup("");
    if (keys->len > 0)
        error_set_hint(
            error,
            "%slet the table's resync remove the rows that the shards have dropped: skip "
            "the statement or, if it has other clauses, replace it by those. Once the "
            "task is synced, run on the target:%s",
            first, keys->str);
}

bool sharding_end_change(Sharding *sharding, const SideJob *job, GError **error)
{
    const char *task = sharding->sync->options->task->name;
    g_autofree char *text = change_format(job->change);
    bool for_good = job->failure && !error_is_transient(job->failure) &&
                    !error_is(job->failure, ERROR_CANCELLED);
    g_autofree char *lock = group_lock_id(task, &job->target);
    if (!job->failure && job->skipped_key_change)
        sync_status_warn(
            sharding->sync->status,
            "a change of the primary key was skipped for %s: give the table the new key, "
            "and run resync-table on it",
            lock);
    if ((!job->failure || (for_good && job->operator_failed)) &&
        !record_outcome(sharding, job, error))
        return false;
    if (job->failure) {
        if (!make_room_for_key(sharding, job, error))
            return false;
        g_propagate_error(error, g_error_copy(job->failure));
        advise_on_duplicates(sharding, job, error);
        return sharding_fail(sharding, &job->target, job->position, text, error);
    }
    fault_point("shard-after-finish");
    if (*job->change->operator_id || job->change->n_steps > 0)
        log_info("task %s, source %s: %s %s for %s", task, sharding->source,
                 change_is_replaced(job->change) ? "an operator has stood in for" : "ran", text,
                 lock);
    return true;
}
