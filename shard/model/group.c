#include "shard/model/group.h"

#include "lib/rpc/message.h"

enum {
    KEPT_ROUNDS = 16 /* that have run; a shard further behind is not recognised */
};

Group *group_new(const TableName *target)
{
    Group *group = g_new0(Group, 1);
    group->arena = arena_new();
    table_name_set(&group->target, target->schema, target->table);
    group->head = message_new(group->arena, &pb__shard_head__descriptor);
    group->rounds = g_ptr_array_new();
    group->shards = g_ptr_array_new();
    group->ranges = g_ptr_array_new();
    group->losses = g_ptr_array_new();
    group->notes = g_ptr_array_new();
    return group;
}

void group_free(Group *group)
{
    if (!group)
        return;
    g_ptr_array_unref(group->rounds);
    g_ptr_array_unref(group->shards);
    g_ptr_array_unref(group->ranges);
    g_ptr_array_unref(group->losses);
    g_ptr_array_unref(group->notes);
    g_clear_pointer(&group->stored, g_hash_table_unref);
    table_name_clear(&group->target);
    arena_free(group->arena);
    g_free(group);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_rounds(gconstpointer a, gconstpointer b)
{
    return compare_numbers((*(Pb__ShardRound *const *)a)->version,
                           (*(Pb__ShardRound *const *)b)->version);
}

static int compare_ranges(gconstpointer a, gconstpointer b)
{
    return compare_numbers((*(Pb__ShardDeferredRange *const *)a)->id,
                           (*(Pb__ShardDeferredRange *const *)b)->id);
}

/* --remove-meta takes a source's shards and ranges away, and leaves the rest to this. */
static void drop_forgotten(Group *group)
{
    Pb__ShardHead *head = group->head;
    uint64_t top = head->done;
    bool remembered = group->ranges->len > 0;
    bool busy = false;
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges) {
        top = MAX(top, range->version);
        busy |= range->change && g_str_equal(range->change->id, head->busy_change);
    }
    FOR_EACH (Pb__Shard, shard, group->shards) {
        /* A shard that flows may be ahead of a round that is dropped below. */
        shard->version = MIN(shard->version, top);
        shard->surely = MIN(shard->surely, top);
        remembered |= shard->placed || shard->altered || shard->version < head->done;
        busy |= !*head->busy_change && g_str_equal(shard->source, head->busy_source);
    }
    for (guint i = group->rounds->len; i > 0; i--) {
        uint64_t version = ((const Pb__ShardRound *)group->rounds->pdata[i - 1])->version;
        if (!remembered || version >= top || version + KEPT_ROUNDS < head->done)
            g_ptr_array_remove_index(group->rounds, i - 1);
    }
    if (!remembered)
        g_ptr_array_set_size(group->notes, 0);
    if (!busy)
        head->busy_source = head->busy_change = "";
}

static bool awaits_a_shard_of(const Group *group, const char *source)
{
    FOR_EACH (const Pb__Shard, shard, group->shards)
        if (!group_has_arrived(group, shard) && g_str_equal(shard->source, source))
            return true;
    return false;
}

static void choose_owner(Group *group, Pb__ShardRound *lock)
{
    if (*lock->owner && group_last_arrival(group, lock->owner))
        return;
    lock->owner = "";
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < group->ranges->len && !*lock->owner; i++) {
        const Pb__ShardDeferredRange *range = group->ranges->pdata[i];
        if (range->version > lock->version && g_hash_table_add(seen, range->source) &&
            group_last_arrival(group, range->source) &&
            (lock->released || !awaits_a_shard_of(group, range->source)))
            lock->owner = range->source;
    }
}

/* If the shards that ran the statement have left the lock, one that was created with the change
 * stands for them. Otherwise nobody could own it. */
static void ensure_arrival(Group *group)
{
    Pb__ShardDeferredRange *first = NULL;
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges) {
        if (range->version != group->head->done + 1)
            continue;
        if (range->arrival)
            return;
        first = first ? first : range;
    }
    if (first)
        first->arrival = true;
}

void group_tidy(Group *group)
{
    g_ptr_array_sort(group->rounds, compare_rounds);
    g_ptr_array_sort(group->ranges, compare_ranges);
    drop_forgotten(group);
    Pb__ShardRound *lock = group_lock(group);
    if (!lock)
        return;
    ensure_arrival(group);
    choose_owner(group, lock);
}

bool group_is_merged(const Group *group)
{
    return group->shards->len > 1 || group->losses->len > 0 || group->ranges->len > 0;
}

Pb__Shard *group_find_shard(const Group *group, const char *source, const TableName *name)
{
    FOR_EACH (Pb__Shard, shard, group->shards)
        if (g_str_equal(shard->table, name->table ? name->table : "") &&
            g_str_equal(shard->schema, name->schema) && g_str_equal(shard->source, source))
            return shard;
    return NULL;
}

Pb__ShardRound *group_round(const Group *group, uint64_t version)
{
    for (guint i = 0; i < group->rounds->len; i++)
        if (((Pb__ShardRound *)group->rounds->pdata[i])->version == version)
            return group->rounds->pdata[i];
    return NULL;
}

Pb__ShardRound *group_lock(const Group *group)
{
    return group_round(group, group->head->done);
}

Pb__ShardDeferredRange *group_first_range(const Group *group, uint64_t lineage)
{
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges)
        if (range->lineage == lineage)
            return range;
    return NULL;
}

Pb__ShardDeferredRange *group_open_range(const Group *group, uint64_t lineage)
{
    for (guint i = group->ranges->len; i > 0; i--) {
        Pb__ShardDeferredRange *range = group->ranges->pdata[i - 1];
        if (range->lineage == lineage)
            return range->closed ? NULL : range;
    }
    return NULL;
}

Pb__ShardDeferredRange *group_oldest_range(const Group *group, const char *source)
{
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges)
        if (g_str_equal(range->source, source))
            return range;
    return NULL;
}

Pb__ShardDeferredRange *group_last_arrival(const Group *group, const char *source)
{
    for (guint i = group->ranges->len; i > 0; i--) {
        Pb__ShardDeferredRange *range = group->ranges->pdata[i - 1];
        if (range->arrival && range->version == group->head->done + 1 &&
            g_str_equal(range->source, source))
            return range;
    }
    return NULL;
}

bool group_has_arrived(const Group *group, const Pb__Shard *shard)
{
    return shard->version > group->head->done;
}

char *group_lock_id(const char *task, const TableName *target)
{
    g_autofree char *name = table_name_format(target);
    return g_strconcat(task, "-", name, NULL);
}

char *group_shard_label(const char *source, const char *schema, const char *table)
{
    return group_lock_id(source, &(TableName){(char *)schema, *table ? (char *)table : NULL});
}
