#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "shard/model/group.h"

static Pb__ShardStretch *stretch_at(const Group *group, guint index)
{
    return group->stretches->pdata[index];
}

/* The source's stretches that the target is ready for, in order. A change of a shard's own holds
 * back all that follow it: a new shard may have been made in its image. */
static GPtrArray *list_ready(const Group *group, const char *source)
{
    GPtrArray *ready = g_ptr_array_new();
    for (guint i = 0; i < group->stretches->len; i++) {
        Pb__ShardStretch *stretch = stretch_at(group, i);
        if (stretch->level > group->head->done || !g_str_equal(stretch->source, source))
            continue;
        if (stretch->change)
            break;
        g_ptr_array_add(ready, stretch);
    }
    return ready;
}

/* Its stretches need not be among the ready ones: a round that is dropped by hand can put an older
 * change ahead of them. */
static const char *find_pass(const Group *group, const char *source)
{
    for (guint i = 0; i < group->stretches->len; i++)
        if (*stretch_at(group, i)->pass && g_str_equal(stretch_at(group, i)->source, source))
            return stretch_at(group, i)->pass;
    return NULL;
}

bool group_can_catch_up(const Group *group, const char *source)
{
    g_autoptr(GPtrArray) ready = list_ready(group, source);
    return ready->len > 0 || find_pass(group, source);
}

const char *group_take_pass(Group *group, const char *source, const char *fresh_id)
{
    /* A pass may be anywhere by now, so it takes no more stretches. */
    const char *begun = find_pass(group, source);
    if (begun)
        return begun;
    g_autoptr(GPtrArray) ready = list_ready(group, source);
    char *pass = ready->len > 0 ? message_string(group->arena, fresh_id) : NULL;
    for (guint i = 0; i < ready->len; i++)
        ((Pb__ShardStretch *)ready->pdata[i])->pass = pass;
    return pass;
}

void group_finish_pass(Group *group, const char *pass)
{
    guint kept = 0;
    for (guint i = 0; i < group->stretches->len; i++)
        if (!g_str_equal(stretch_at(group, i)->pass, pass))
            group->stretches->pdata[kept++] = stretch_at(group, i);
    g_ptr_array_set_size(group->stretches, (gint)kept);
}

Pb__ShardStretch *group_next_own_change(const Group *group, const char *source)
{
    const Pb__ShardHead *head = group->head;
    const Pb__ShardRound *lock = group_lock(group);
    for (guint i = 0; i < group->stretches->len; i++) {
        Pb__ShardStretch *stretch = stretch_at(group, i);
        if (!stretch->change || stretch->level > head->done ||
            !g_str_equal(stretch->source, source))
            continue;
        if (g_str_equal(stretch->change->id, head->busy_change))
            return stretch;
        /* The one that is running may come later, as in find_pass. */
        if (*head->busy_source)
            continue;
        bool free = !(lock && lock->begun);
        return free && group_first_stretch(group, stretch->lineage) == stretch ? stretch : NULL;
    }
    return NULL;
}

void group_begin_own_change(Group *group, const Pb__ShardStretch *stretch)
{
    group->head->busy_source = stretch->source;
    group->head->busy_change = stretch->change->id;
}

void group_finish_own_change(Group *group, Pb__ShardStretch *stretch)
{
    group->head->busy_source = group->head->busy_change = "";
    stretch->change = NULL;
}

Pb__ShardRound *group_ready_round(const Group *group, const char *source)
{
    Pb__ShardRound *lock = group_lock(group);
    if (!lock || !g_str_equal(lock->owner, source))
        return NULL;
    if (lock->begun)
        return lock;
    for (guint i = 0; i < group->stretches->len; i++)
        if (stretch_at(group, i)->level <= lock->level)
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
