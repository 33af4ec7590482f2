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
    group->stretches = g_ptr_array_new();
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
    g_ptr_array_unref(group->stretches);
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
    return compare_numbers((*(Pb__ShardRound *const *)a)->level,
                           (*(Pb__ShardRound *const *)b)->level);
}

static int compare_stretches(gconstpointer a, gconstpointer b)
{
    return compare_numbers((*(Pb__ShardStretch *const *)a)->id,
                           (*(Pb__ShardStretch *const *)b)->id);
}

/* --remove-meta takes a source's shards and stretches away, and leaves the rest to this. */
static void drop_forgotten(Group *group)
{
    Pb__ShardHead *head = group->head;
    uint64_t top = head->done;
    bool remembered = group->stretches->len > 0;
    bool busy = false;
    for (guint i = 0; i < group->stretches->len; i++) {
        const Pb__ShardStretch *stretch = group->stretches->pdata[i];
        top = MAX(top, stretch->level);
        busy |= stretch->change && g_str_equal(stretch->change->id, head->busy_change);
    }
    for (guint i = 0; i < group->shards->len; i++) {
        Pb__Shard *shard = group->shards->pdata[i];
        /* One that flows may be ahead, of a round that goes now. */
        shard->level = MIN(shard->level, top);
        shard->surely = MIN(shard->surely, top);
        remembered |= shard->placed || shard->altered || shard->level < head->done;
        busy |= !*head->busy_change && g_str_equal(shard->source, head->busy_source);
    }
    for (guint i = group->rounds->len; i > 0; i--) {
        uint64_t level = ((const Pb__ShardRound *)group->rounds->pdata[i - 1])->level;
        if (!remembered || level >= top || level + KEPT_ROUNDS < head->done)
            g_ptr_array_remove_index(group->rounds, i - 1);
    }
    if (!remembered)
        g_ptr_array_set_size(group->notes, 0);
    if (!busy)
        head->busy_source = head->busy_change = "";
}

static bool awaits_a_shard_of(const Group *group, const char *source)
{
    for (guint i = 0; i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        if (!group_has_arrived(group, shard) && g_str_equal(shard->source, source))
            return true;
    }
    return false;
}

static void choose_owner(Group *group, Pb__ShardRound *lock)
{
    if (*lock->owner && group_last_arrival(group, lock->owner))
        return;
    lock->owner = "";
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < group->stretches->len && !*lock->owner; i++) {
        const Pb__ShardStretch *stretch = group->stretches->pdata[i];
        if (stretch->level > lock->level && g_hash_table_add(seen, stretch->source) &&
            group_last_arrival(group, stretch->source) &&
            (lock->released || !awaits_a_shard_of(group, stretch->source)))
            lock->owner = stretch->source;
    }
}

/* If the shards that ran the statement have left the lock, one that was created with the change
 * stands for them. Otherwise nobody could own it. */
static void ensure_arrival(Group *group)
{
    Pb__ShardStretch *first = NULL;
    for (guint i = 0; i < group->stretches->len; i++) {
        Pb__ShardStretch *stretch = group->stretches->pdata[i];
        if (stretch->level != group->head->done + 1)
            continue;
        if (stretch->arrival)
            return;
        first = first ? first : stretch;
    }
    if (first)
        first->arrival = true;
}

void group_tidy(Group *group)
{
    g_ptr_array_sort(group->rounds, compare_rounds);
    g_ptr_array_sort(group->stretches, compare_stretches);
    drop_forgotten(group);
    Pb__ShardRound *lock = group_lock(group);
    if (!lock)
        return;
    ensure_arrival(group);
    choose_owner(group, lock);
}

bool group_is_merged(const Group *group)
{
    return group->shards->len > 1 || group->losses->len > 0 || group->stretches->len > 0;
}

Pb__Shard *group_find_shard(const Group *group, const char *source, const TableName *name)
{
    for (guint i = 0; i < group->shards->len; i++) {
        Pb__Shard *shard = group->shards->pdata[i];
        if (g_str_equal(shard->table, name->table ? name->table : "") &&
            g_str_equal(shard->schema, name->schema) && g_str_equal(shard->source, source))
            return shard;
    }
    return NULL;
}

Pb__ShardRound *group_round(const Group *group, uint64_t level)
{
    for (guint i = 0; i < group->rounds->len; i++)
        if (((Pb__ShardRound *)group->rounds->pdata[i])->level == level)
            return group->rounds->pdata[i];
    return NULL;
}

Pb__ShardRound *group_lock(const Group *group)
{
    return group_round(group, group->head->done);
}

Pb__ShardStretch *group_first_stretch(const Group *group, uint64_t lineage)
{
    for (guint i = 0; i < group->stretches->len; i++)
        if (((Pb__ShardStretch *)group->stretches->pdata[i])->lineage == lineage)
            return group->stretches->pdata[i];
    return NULL;
}

Pb__ShardStretch *group_open_stretch(const Group *group, uint64_t lineage)
{
    for (guint i = group->stretches->len; i > 0; i--) {
        Pb__ShardStretch *stretch = group->stretches->pdata[i - 1];
        if (stretch->lineage == lineage)
            return stretch->closed ? NULL : stretch;
    }
    return NULL;
}

Pb__ShardStretch *group_oldest_stretch(const Group *group, const char *source)
{
    for (guint i = 0; i < group->stretches->len; i++)
        if (g_str_equal(((Pb__ShardStretch *)group->stretches->pdata[i])->source, source))
            return group->stretches->pdata[i];
    return NULL;
}

Pb__ShardStretch *group_last_arrival(const Group *group, const char *source)
{
    for (guint i = group->stretches->len; i > 0; i--) {
        Pb__ShardStretch *stretch = group->stretches->pdata[i - 1];
        if (stretch->arrival && stretch->level == group->head->done + 1 &&
            g_str_equal(stretch->source, source))
            return stretch;
    }
    return NULL;
}

bool group_has_arrived(const Group *group, const Pb__Shard *shard)
{
    return shard->level > group->head->done;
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
