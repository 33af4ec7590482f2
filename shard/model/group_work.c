#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "shard/model/group.h"

static Pb__ShardDeferredRange *range_at(const Group *group, guint index)
{
    return group->ranges->pdata[index];
}

/* The source's ranges that the target is ready for, in order. A change of a shard's own holds back
 * all that follow it: a new shard may have been made in its image. */
static GPtrArray *list_ready(const Group *group, const char *source)
{
    GPtrArray *ready = g_ptr_array_new();
    for (guint i = 0; i < group->ranges->len; i++) {
        Pb__ShardDeferredRange *range = range_at(group, i);
        if (range->version > group->head->done || !g_str_equal(range->source, source))
            continue;
        if (range->change)
            break;
        g_ptr_array_add(ready, range);
    }
    return ready;
}

/* A begun catch-up's ranges need not be among the ready ones: a round that is dropped by hand can
 * put an older change ahead of them. */
static const char *find_catchup(const Group *group, const char *source)
{
    for (guint i = 0; i < group->ranges->len; i++)
        if (*range_at(group, i)->catchup && g_str_equal(range_at(group, i)->source, source))
            return range_at(group, i)->catchup;
    return NULL;
}

bool group_can_catch_up(const Group *group, const char *source)
{
    g_autoptr(GPtrArray) ready = list_ready(group, source);
    return ready->len > 0 || find_catchup(group, source);
}

const char *group_take_catchup(Group *group, const char *source, const char *fresh_id)
{
    /* A catch-up may be anywhere by now, so it takes no more ranges. */
    const char *begun = find_catchup(group, source);
    if (begun)
        return begun;
    g_autoptr(GPtrArray) ready = list_ready(group, source);
    char *catchup = ready->len > 0 ? message_string(group->arena, fresh_id) : NULL;
    for (guint i = 0; i < ready->len; i++)
        ((Pb__ShardDeferredRange *)ready->pdata[i])->catchup = catchup;
    return catchup;
}

void group_finish_catchup(Group *group, const char *catchup)
{
    guint kept = 0;
    for (guint i = 0; i < group->ranges->len; i++)
        if (!g_str_equal(range_at(group, i)->catchup, catchup))
            group->ranges->pdata[kept++] = range_at(group, i);
    g_ptr_array_set_size(group->ranges, (gint)kept);
}

Pb__ShardDeferredRange *group_next_own_change(const Group *group, const char *source)
{
    const Pb__ShardHead *head = group->head;
    const Pb__ShardRound *lock = group_lock(group);
    for (guint i = 0; i < group->ranges->len; i++) {
        Pb__ShardDeferredRange *range = range_at(group, i);
        if (!range->change || range->version > head->done || !g_str_equal(range->source, source))
            continue;
        if (g_str_equal(range->change->id, head->busy_change))
            return range;
        /* The one that is running may come later, as in find_catchup. */
        if (*head->busy_source)
            continue;
        bool free = !(lock && lock->begun);
        return free && group_first_range(group, range->lineage) == range ? range : NULL;
    }
    return NULL;
}

void group_begin_own_change(Group *group, const Pb__ShardDeferredRange *range)
{
    group->head->busy_source = range->source;
    group->head->busy_change = range->change->id;
}

void group_finish_own_change(Group *group, Pb__ShardDeferredRange *range)
{
    group->head->busy_source = group->head->busy_change = "";
    range->change = NULL;
}

Pb__ShardRound *group_ready_round(const Group *group, const char *source)
{
    Pb__ShardRound *lock = group_lock(group);
    if (!lock || !g_str_equal(lock->owner, source))
        return NULL;
    if (lock->begun)
        return lock;
    for (guint i = 0; i < group->ranges->len; i++)
        if (range_at(group, i)->version <= lock->version)
            return NULL;
    for (guint i = 0; i < group->shards->len && !lock->released; i++)
        if (!group_has_arrived(group, group->shards->pdata[i]))
            return NULL;
    return lock;
}

void group_finish_round(Group *group)
{
    /* Only what recognises a late shard's repeat is needed from now on. */
    Pb__ShardChange *change = group_lock(group)->change;
    change->n_steps = change->n_texts = 0;
    change->operator_id = change->operator_ = "";
    group->head->done++;
}

bool group_has_work(const Group *group, const char *source)
{
    return group_can_catch_up(group, source) || group_next_own_change(group, source) ||
           group_ready_round(group, source);
}

bool group_release(Group *group, const char *owner, bool skip, GError **error)
{
    Pb__ShardRound *lock = group_lock(group);
    if (!lock)
        return error_set(error, ERROR_NOT_FOUND, "no DDL lock is open on that table");
    if (owner && !group_last_arrival(group, owner)) {
        error_report(error, ERROR_ARGUMENT, "no shard of source %s has reached the lock", owner);
        return error_set_hint(error, "choose as the owner a source that is listed as synced");
    }
    lock->released = true;
    if (owner)
        lock->owner = message_string(group->arena, owner);
    if (skip) {
        lock->begun = true;
        lock->change->n_steps = 0;
        lock->change->operator_id = lock->change->operator_ = "";
    }
    group_tidy(group);
    return true;
}
