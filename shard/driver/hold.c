#include "shard/driver/hold.h"

#include "shard/model/change.h"
#include "shard/model/point.h"

enum {
    POLL_MS = 500,
    DIGEST_LENGTH = 24,
};

static char *lock_name(const Sharding *sharding, const TableName *target)
{
    g_autofree char *digest = table_name_digest(target);
    return g_strdup_printf("sluice:%s:%.*s", meta_task_id(sharding->store.meta), DIGEST_LENGTH,
                           digest);
}

static bool lets_writers_in(ClauseKind clause)
{
    return clause == CLAUSE_ADD_COLUMN || clause == CLAUSE_DROP_COLUMN ||
           clause == CLAUSE_COLUMN_DEFAULT || clause == CLAUSE_DROP_INDEX ||
           clause == CLAUSE_ALGORITHM || clause == CLAUSE_ADD_INDEX;
}

static bool may_block(const Sharding *sharding, const Group *group, const Pb__ShardChange *change)
{
    g_auto(ChangeScript) script = {0};
    if (!db_can(sharding->store.db, DDL_BLOCKS_OTHERS) ||
        !change_script_read(&script, change, sharding->sync->scope.rules, &group->target, NULL))
        return false;
    FOR_EACH (const DdlStep, step, script.steps) {
        if (!step->statement || statement_has_words(step->statement, "FULLTEXT|SPATIAL"))
            return true;
        for (unsigned k = 0; k < statement_part_count(step->statement); k++)
            if ((!step->keep || step->keep[k]) &&
                !lets_writers_in(statement_part(step->statement, k)->clause))
                return true;
    }
    return false;
}

/* A shard whose definition is not tracked has had no rows yet, and is left alone. */
static bool should_park(const Sharding *sharding, const Group *group, const Pb__Shard *shard)
{
    return g_str_equal(shard->source, sharding->source) &&
           !group_open_range(group, shard->lineage) &&
           schema_tracker_record(sharding->sync->scope.tracker,
                                 &(TableName){shard->schema, shard->table})
               .text;
}

static void park_shard(const Sharding *sharding, Group *group, const Pb__Shard *shard)
{
    const SyncContext *sync = sharding->sync;
    TableName name = {shard->schema, shard->table};
    TrackedRecord tracked = schema_tracker_record(sync->scope.tracker, &name);
    const Pb__ShardPoint *here = shard_point_new(group->arena, &sync->read);
    g_autofree char *position = binlog_pos_format(&sync->read.pos);
    group_hold(group, shard,
               &(ShardEvent){.name = &name,
                             .start = here,
                             .mark = here,
                             .position = position,
                             .definition = tracked.text,
                             .unconfirmed = tracked.unconfirmed});
}

static bool park(Sharding *sharding, const Group *seen, GError **error)
{
    SyncContext *sync = sharding->sync;
    bool any = false;
    for (guint i = 0; i < seen->shards->len && !any; i++)
        any = should_park(sharding, seen, seen->shards->pdata[i]);
    /* Until then, transactions ahead of the stream have gone in with these shards' rows. */
    if (!any || !checkpoint_is_past_recovery(&sync->checkpoint, &sync->read))
        return true;
    g_auto(TableName) target = {0};
    table_name_set(&target, seen->target.schema, seen->target.table);
    Group *group = session_drain(sharding->session, error)
                       ? sharding_begin_edit(sharding, &target, error)
                       : NULL;
    if (!group)
        return false;
    for (guint i = 0; i < group->shards->len; i++)
        if (should_park(sharding, group, group->shards->pdata[i]))
            park_shard(sharding, group, group->shards->pdata[i]);
    row_decoder_forget(sync->decoder);
    return sharding_commit(sharding, &sync->read, NULL, error);
}

static bool others_flow(const Sharding *sharding, const Group *group)
{
    FOR_EACH (const Pb__Shard, shard, group->shards)
        if (*shard->definition && !g_str_equal(shard->source, sharding->source) &&
            !group_open_range(group, shard->lineage))
            return true;
    return false;
}

bool hold_take(Sharding *sharding, WatchedGroup *watch, const Pb__ShardChange *change, bool *ready,
               GError **error)
{
    *ready = !may_block(sharding, watch->group, change);
    if (*ready)
        return true;
    g_autofree char *name = lock_name(sharding, &watch->group->target);
    if (!watch->holds && !db_exec(sharding->store.db, error, "DO GET_LOCK(%q, 0)", name))
        return false;
    watch->holds = true;
    if (!park(sharding, watch->group, error))
        return false;
    *ready = !others_flow(sharding, watch->group);
    return true;
}

bool hold_release(Sharding *sharding, WatchedGroup *watch, GError **error)
{
    if (!watch->holds)
        return true;
    watch->holds = false;
    g_autofree char *name = lock_name(sharding, &watch->group->target);
    return db_exec(sharding->store.db, error, "DO RELEASE_LOCK(%q)", name);
}

static bool is_locked(const Sharding *sharding, const TableName *target, bool *locked,
                      GError **error)
{
    *locked = false;
    if (!db_can(sharding->store.db, DDL_BLOCKS_OTHERS)) /* so nobody takes the lock */
        return true;
    g_autofree char *name = lock_name(sharding, target);
    g_autoptr(DbResult) row =
        db_query(sharding->store.db, error, "SELECT IS_USED_LOCK(%q)<>CONNECTION_ID()", name);
    *locked = row && db_result_next(row) && db_result_number(row, 0);
    return row != NULL;
}

bool hold_find(Sharding *sharding, const WatchedGroup *watch, bool *held, GError **error)
{
    *held = false;
    return !*watch->group->head->busy_change ||
           is_locked(sharding, &watch->group->target, held, error);
}

bool hold_heed(Sharding *sharding, GError **error)
{
    if (!sharding->heeds || clock_now_ms() < sharding->heed_at_ms)
        return true;
    sharding->heed_at_ms = clock_now_ms() + POLL_MS;
    g_autoptr(GPtrArray) targets =
        group_store_list(&sharding->store, GROUPS_WITH_RANGES, NULL, error);
    for (guint i = 0; targets && i < targets->len; i++) {
        bool locked = false;
        if (!is_locked(sharding, targets->pdata[i], &locked, error))
            return false;
        const WatchedGroup *watch =
            locked ? sharding_load_group(sharding, targets->pdata[i], error) : NULL;
        if (locked && (!watch || !park(sharding, watch->group, error)))
            return false;
    }
    return targets != NULL;
}
