#include "shard/status/group_status.h"

#include "lib/rpc/message.h"

typedef struct {
    TableName name; /* in the arena */
    bool arrived;
} ShardArrival;

struct GroupStatus {
    Arena *arena;
    char *target;
    char *lock_id;
    Pb__ShardLoss *loss;    /* or NULL */
    Pb__ShardPoint *parked; /* the start of the oldest deferred range, or NULL */
    /* The rest is set if a deferred range waits for a statement. */
    GPtrArray *ddls;
    Pb__ShardPoint *first;
    GArray *members; /* this source's */
    bool blocking;   /* the lock awaits none of them */
    char *owner;
    unsigned awaited; /* shards of any source */
    char *first_awaited;
};

static char *keep(GroupStatus *group_status, const char *text)
{
    return message_string(group_status->arena, text);
}

GPtrArray *group_status_list_ddls(const Pb__ShardChange *change)
{
    GPtrArray *ddls = g_ptr_array_new();
    for (size_t i = 1; i < change->n_texts; i += 2)
        g_ptr_array_add(ddls, change->texts[i]);
    return ddls;
}

static void take_change(GroupStatus *group_status, const Pb__ShardDeferredRange *first,
                        const Pb__ShardChange *change)
{
    group_status->first = message_copy(group_status->arena, first->start);
    group_status->members = g_array_new(false, false, sizeof(ShardArrival));
    group_status->ddls = group_status_list_ddls(change);
    for (guint i = 0; i < group_status->ddls->len; i++)
        group_status->ddls->pdata[i] = keep(group_status, group_status->ddls->pdata[i]);
}

static void add_member(GroupStatus *group_status, const char *schema, const char *table,
                       bool arrived)
{
    ShardArrival member = {{keep(group_status, schema), *table ? keep(group_status, table) : NULL},
                           arrived};
    g_array_append_val(group_status->members, member);
}

static void take_lock(GroupStatus *group_status, const Group *group,
                      const Pb__ShardDeferredRange *first)
{
    const Pb__ShardRound *lock = group_lock(group);
    take_change(group_status, first, lock->change);
    group_status->owner = keep(group_status, lock->owner);
    group_status->blocking = true;
    for (guint i = 0; i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        bool arrived = group_has_arrived(group, shard);
        bool awaited = !arrived && !lock->released && !lock->begun;
        if (g_str_equal(shard->source, first->source)) {
            add_member(group_status, shard->schema, shard->table, arrived);
            group_status->blocking &= !awaited;
        }
        if (awaited && group_status->awaited++ == 0)
            group_status->first_awaited =
                group_shard_label(shard->source, shard->schema, shard->table);
    }
}

static void take_wait(GroupStatus *group_status, const Group *group, const char *source)
{
    const Pb__ShardDeferredRange *own = NULL;
    for (guint i = 0; i < group->ranges->len; i++) {
        const Pb__ShardDeferredRange *range = group->ranges->pdata[i];
        if (!g_str_equal(range->source, source))
            continue;
        if (range->version > group->head->done && group_lock(group)) {
            take_lock(group_status, group, range);
            return;
        }
        if (range->change && !own)
            own = range;
    }
    if (own) {
        take_change(group_status, own, own->change);
        add_member(group_status, own->schema, own->table, true);
    }
}

static const Pb__ShardLoss *find_warnings(const Group *group, const char *source)
{
    for (guint i = 0; i < group->losses->len; i++) {
        const Pb__ShardLoss *loss = group->losses->pdata[i];
        if (loss->n_warnings > 0 && g_str_equal(loss->source, source))
            return loss;
    }
    return NULL;
}

GroupStatus *group_status_new(const Group *group, const char *task, const char *source)
{
    const Pb__ShardDeferredRange *oldest = group_oldest_range(group, source);
    const Pb__ShardLoss *loss = find_warnings(group, source);
    if (!oldest && !loss)
        return NULL;
    GroupStatus *group_status = g_new0(GroupStatus, 1);
    group_status->arena = arena_new();
    group_status->target = table_name_format(&group->target);
    group_status->lock_id = group_lock_id(task, &group->target);
    group_status->loss = loss ? message_copy(group_status->arena, loss) : NULL;
    group_status->parked = oldest ? message_copy(group_status->arena, oldest->start) : NULL;
    take_wait(group_status, group, source);
    return group_status;
}

void group_status_free(GroupStatus *group_status)
{
    g_clear_pointer(&group_status->ddls, g_ptr_array_unref);
    g_clear_pointer(&group_status->members, g_array_unref);
    g_free(group_status->first_awaited);
    g_free(group_status->target);
    g_free(group_status->lock_id);
    arena_free(group_status->arena);
    g_free(group_status);
}

bool group_status_is_parked(const GroupStatus *group_status)
{
    return group_status->parked != NULL;
}

static bool is_surely_at_or_after(const Pb__ShardPoint *point, const BinlogPoint *end)
{
    BinlogPos pos = {.offset = point->offset};
    return g_str_equal(point->server_uuid, end->server_uuid) &&
           binlog_pos_set_name(&pos, point->name, NULL) && binlog_pos_compare(&pos, &end->pos) >= 0;
}

char *group_status_find_obstacle(const GroupStatus *group_status, const BinlogPoint *end)
{
    if (!group_status->parked || is_surely_at_or_after(group_status->parked, end))
        return NULL;
    if (group_status->awaited == 1)
        return g_strdup_printf("DDL lock %s awaits %s; show-ddl-locks gives the ways out",
                               group_status->lock_id, group_status->first_awaited);
    if (group_status->awaited > 1)
        return g_strdup_printf(
            "DDL lock %s awaits %s and %u more; show-ddl-locks lists them, and the ways out",
            group_status->lock_id, group_status->first_awaited, group_status->awaited - 1);
    if (group_status->owner && *group_status->owner)
        return g_strdup_printf("DDL lock %s waits for its owner, source %s, to run the statement; "
                               "see show-ddl-locks",
                               group_status->lock_id, group_status->owner);
    return g_strdup_printf("rows for %s are parked%s", group_status->target,
                           group_status->ddls ? " behind a schema change" : ", and catching up");
}

static Pb__ShardingGroup *report_group(const GroupStatus *group_status, Arena *arena)
{
    Pb__ShardingGroup *group = message_new(arena, &pb__sharding_group__descriptor);
    group->target = message_string(arena, group_status->target);
    group->firstpos = message_printf(arena, "(%s, %" G_GUINT64_FORMAT ")",
                                     group_status->first->name, group_status->first->offset);
    for (guint i = 0; i < group_status->ddls->len; i++)
        MESSAGE_APPEND(arena, group, ddls, message_string(arena, group_status->ddls->pdata[i]));
    for (guint i = 0; i < group_status->members->len; i++) {
        const ShardArrival *member = &g_array_index(group_status->members, ShardArrival, i);
        g_autofree char *name = table_name_format(&member->name);
        if (member->arrived)
            MESSAGE_APPEND(arena, group, synced, message_string(arena, name));
        else
            MESSAGE_APPEND(arena, group, unsynced, message_string(arena, name));
    }
    message_sort_strings(group->synced, group->n_synced);
    message_sort_strings(group->unsynced, group->n_unsynced);
    return group;
}

static char *format_overflow(const Pb__ShardOverflow *overflow, Arena *arena)
{
    if (overflow->count == 1)
        return message_string(arena, overflow->latest);
    return message_printf(arena, "%s (and %" G_GUINT64_FORMAT " more like it, in the worker's log)",
                          overflow->latest, overflow->count - 1);
}

void group_status_report(const GroupStatus *group_status, Arena *arena, Pb__SubTaskStatus *status)
{
    Pb__SyncStatus *sync = status->sync;
    for (size_t i = 0; group_status->loss && i < group_status->loss->n_warnings; i++)
        MESSAGE_APPEND(arena, sync, warnings,
                       message_string(arena, group_status->loss->warnings[i]));
    for (size_t i = 0; group_status->loss && i < group_status->loss->n_overflows; i++)
        MESSAGE_APPEND(arena, sync, warnings,
                       format_overflow(group_status->loss->overflows[i], arena));
    if (group_status->parked)
        sync->synced = false;
    if (!group_status->ddls)
        return;
    Pb__ShardingGroup *group = report_group(group_status, arena);
    MESSAGE_APPEND(arena, sync, unresolvedgroups, group);
    if (!group_status->blocking)
        return;
    for (size_t i = 0; i < group->n_ddls; i++)
        MESSAGE_APPEND(arena, sync, blockingddls, group->ddls[i]);
    if (!*status->unresolvedddllockid)
        status->unresolvedddllockid = message_string(arena, group_status->lock_id);
}
