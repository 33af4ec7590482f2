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

static char *keep(GroupStatus *shown, const char *text)
{
    return message_string(shown->arena, text);
}

GPtrArray *group_status_list_ddls(const Pb__ShardChange *change)
{
    GPtrArray *ddls = g_ptr_array_new();
    for (size_t i = 1; i < change->n_texts; i += 2)
        g_ptr_array_add(ddls, change->texts[i]);
    return ddls;
}

static void take_change(GroupStatus *shown, const Pb__ShardDeferredRange *first,
                        const Pb__ShardChange *change)
{
    shown->first = message_copy(shown->arena, first->start);
    shown->members = ARRAY_OF(ShardArrival);
    shown->ddls = group_status_list_ddls(change);
    for (guint i = 0; i < shown->ddls->len; i++)
        shown->ddls->pdata[i] = keep(shown, shown->ddls->pdata[i]);
}

static void add_member(GroupStatus *shown, const char *schema, const char *table, bool arrived)
{
    ShardArrival member = {{keep(shown, schema), *table ? keep(shown, table) : NULL}, arrived};
    g_array_append_val(shown->members, member);
}

static void take_lock(GroupStatus *shown, const Group *group, const Pb__ShardDeferredRange *first)
{
    const Pb__ShardRound *lock = group_lock(group);
    take_change(shown, first, lock->change);
    shown->owner = keep(shown, lock->owner);
    shown->blocking = true;
    FOR_EACH (const Pb__Shard, shard, group->shards) {
        bool arrived = group_has_arrived(group, shard);
        bool awaited = !arrived && !lock->released && !lock->begun;
        if (g_str_equal(shard->source, first->source)) {
            add_member(shown, shard->schema, shard->table, arrived);
            shown->blocking &= !awaited;
        }
        if (awaited && shown->awaited++ == 0)
            shown->first_awaited = group_shard_label(shard->source, shard->schema, shard->table);
    }
}

static void take_wait(GroupStatus *shown, const Group *group, const char *source)
{
    const Pb__ShardDeferredRange *own = NULL;
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges) {
        if (!g_str_equal(range->source, source))
            continue;
        if (range->version > group->head->done && group_lock(group)) {
            take_lock(shown, group, range);
            return;
        }
        if (range->change && !own)
            own = range;
    }
    if (own) {
        take_change(shown, own, own->change);
        add_member(shown, own->schema, own->table, true);
    }
}

static const Pb__ShardLoss *find_warnings(const Group *group, const char *source)
{
    FOR_EACH (const Pb__ShardLoss, loss, group->losses)
        if (loss->n_warnings > 0 && g_str_equal(loss->source, source))
            return loss;
    return NULL;
}

GroupStatus *group_status_new(const Group *group, const char *task, const char *source)
{
    const Pb__ShardDeferredRange *oldest = group_oldest_range(group, source);
    const Pb__ShardLoss *loss = find_warnings(group, source);
    if (!oldest && !loss)
        return NULL;
    GroupStatus *shown = g_new0(GroupStatus, 1);
    shown->arena = arena_new();
    shown->target = table_name_format(&group->target);
    shown->lock_id = group_lock_id(task, &group->target);
    shown->loss = loss ? message_copy(shown->arena, loss) : NULL;
    shown->parked = oldest ? message_copy(shown->arena, oldest->start) : NULL;
    take_wait(shown, group, source);
    return shown;
}

void group_status_free(GroupStatus *shown)
{
    g_clear_pointer(&shown->ddls, g_ptr_array_unref);
    g_clear_pointer(&shown->members, g_array_unref);
    g_free(shown->first_awaited);
    g_free(shown->target);
    g_free(shown->lock_id);
    arena_free(shown->arena);
    g_free(shown);
}

bool group_status_is_parked(const GroupStatus *shown)
{
    return shown->parked != NULL;
}

static bool is_surely_at_or_after(const Pb__ShardPoint *point, const BinlogPoint *end)
{
    BinlogPos pos = {.offset = point->offset};
    return g_str_equal(point->server_uuid, end->server_uuid) &&
           binlog_pos_set_name(&pos, point->name, NULL) && binlog_pos_compare(&pos, &end->pos) >= 0;
}

char *group_status_find_obstacle(const GroupStatus *shown, const BinlogPoint *end)
{
    if (!shown->parked || is_surely_at_or_after(shown->parked, end))
        return NULL;
    if (shown->awaited == 1)
        return g_strdup_printf("DDL lock %s awaits %s; show-ddl-locks gives the ways out",
                               shown->lock_id, shown->first_awaited);
    if (shown->awaited > 1)
        return g_strdup_printf(
            "DDL lock %s awaits %s and %u more; show-ddl-locks lists them, and the ways out",
            shown->lock_id, shown->first_awaited, shown->awaited - 1);
    if (shown->owner && *shown->owner)
        return g_strdup_printf("DDL lock %s waits for its owner, source %s, to run the statement; "
                               "see show-ddl-locks",
                               shown->lock_id, shown->owner);
    return g_strdup_printf("rows for %s are parked%s", shown->target,
                           shown->ddls ? " behind a schema change" : ", and catching up");
}

static Pb__ShardingGroup *report_group(const GroupStatus *shown, Arena *arena)
{
    Pb__ShardingGroup *group = message_new(arena, &pb__sharding_group__descriptor);
    group->target = message_string(arena, shown->target);
    group->firstpos = message_printf(arena, "(%s, %" G_GUINT64_FORMAT ")", shown->first->name,
                                     shown->first->offset);
    for (guint i = 0; i < shown->ddls->len; i++)
        MESSAGE_APPEND(arena, group, ddls, message_string(arena, shown->ddls->pdata[i]));
    FOR_EACH_ELEMENT (const ShardArrival, member, shown->members) {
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

void group_status_report(const GroupStatus *shown, Arena *arena, Pb__SubTaskStatus *status)
{
    Pb__SyncStatus *sync = status->sync;
    for (size_t i = 0; shown->loss && i < shown->loss->n_warnings; i++)
        MESSAGE_APPEND(arena, sync, warnings, message_string(arena, shown->loss->warnings[i]));
    for (size_t i = 0; shown->loss && i < shown->loss->n_overflows; i++)
        MESSAGE_APPEND(arena, sync, warnings, format_overflow(shown->loss->overflows[i], arena));
    if (shown->parked)
        sync->synced = false;
    if (!shown->ddls)
        return;
    Pb__ShardingGroup *group = report_group(shown, arena);
    MESSAGE_APPEND(arena, sync, unresolvedgroups, group);
    if (!shown->blocking)
        return;
    for (size_t i = 0; i < group->n_ddls; i++)
        MESSAGE_APPEND(arena, sync, blockingddls, group->ddls[i]);
    if (!*status->unresolvedddllockid)
        status->unresolvedddllockid = message_string(arena, shown->lock_id);
}
