#include "shard/status/group_status.h"

#include "lib/rpc/message.h"

typedef struct {
    TableName name; /* in the arena */
    bool arrived;
} Member;

struct Notice {
    Arena *arena;
    char *target;
    char *lock_id;
    Pb__ShardLoss *loss;    /* or NULL */
    Pb__ShardPoint *parked; /* the start of the oldest stretch, or NULL */
    /* The rest is set if a stretch waits for a statement. */
    GPtrArray *ddls;
    Pb__ShardPoint *first;
    GArray *members; /* this source's */
    bool blocking;   /* the lock awaits none of them */
    char *owner;
    unsigned awaited; /* shards of any source */
    char *first_awaited;
};

static char *keep(Notice *notice, const char *text)
{
    return message_string(notice->arena, text);
}

GPtrArray *notice_list_ddls(const Pb__ShardChange *change)
{
    GPtrArray *ddls = g_ptr_array_new();
    for (size_t i = 1; i < change->n_texts; i += 2)
        g_ptr_array_add(ddls, change->texts[i]);
    return ddls;
}

static void take_change(Notice *notice, const Pb__ShardStretch *first,
                        const Pb__ShardChange *change)
{
    notice->first = message_copy(notice->arena, first->start);
    notice->members = g_array_new(false, false, sizeof(Member));
    notice->ddls = notice_list_ddls(change);
    for (guint i = 0; i < notice->ddls->len; i++)
        notice->ddls->pdata[i] = keep(notice, notice->ddls->pdata[i]);
}

static void add_member(Notice *notice, const char *schema, const char *table, bool arrived)
{
    Member member = {{keep(notice, schema), *table ? keep(notice, table) : NULL}, arrived};
    g_array_append_val(notice->members, member);
}

static void take_lock(Notice *notice, const Group *group, const Pb__ShardStretch *first)
{
    const Pb__ShardRound *lock = group_lock(group);
    take_change(notice, first, lock->change);
    notice->owner = keep(notice, lock->owner);
    notice->blocking = true;
    for (guint i = 0; i < group->shards->len; i++) {
        const Pb__Shard *shard = group->shards->pdata[i];
        bool arrived = group_has_arrived(group, shard);
        bool awaited = !arrived && !lock->released && !lock->begun;
        if (g_str_equal(shard->source, first->source)) {
            add_member(notice, shard->schema, shard->table, arrived);
            notice->blocking &= !awaited;
        }
        if (awaited && notice->awaited++ == 0)
            notice->first_awaited = group_shard_label(shard->source, shard->schema, shard->table);
    }
}

static void take_wait(Notice *notice, const Group *group, const char *source)
{
    const Pb__ShardStretch *own = NULL;
    for (guint i = 0; i < group->stretches->len; i++) {
        const Pb__ShardStretch *stretch = group->stretches->pdata[i];
        if (!g_str_equal(stretch->source, source))
            continue;
        if (stretch->level > group->head->done && group_lock(group)) {
            take_lock(notice, group, stretch);
            return;
        }
        if (stretch->change && !own)
            own = stretch;
    }
    if (own) {
        take_change(notice, own, own->change);
        add_member(notice, own->schema, own->table, true);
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

Notice *notice_new(const Group *group, const char *task, const char *source)
{
    const Pb__ShardStretch *oldest = group_oldest_stretch(group, source);
    const Pb__ShardLoss *loss = find_warnings(group, source);
    if (!oldest && !loss)
        return NULL;
    Notice *notice = g_new0(Notice, 1);
    notice->arena = arena_new();
    notice->target = table_name_format(&group->target);
    notice->lock_id = group_lock_id(task, &group->target);
    notice->loss = loss ? message_copy(notice->arena, loss) : NULL;
    notice->parked = oldest ? message_copy(notice->arena, oldest->start) : NULL;
    take_wait(notice, group, source);
    return notice;
}

void notice_free(Notice *notice)
{
    g_clear_pointer(&notice->ddls, g_ptr_array_unref);
    g_clear_pointer(&notice->members, g_array_unref);
    g_free(notice->first_awaited);
    g_free(notice->target);
    g_free(notice->lock_id);
    arena_free(notice->arena);
    g_free(notice);
}

bool notice_is_parked(const Notice *notice)
{
    return notice->parked != NULL;
}

static bool is_surely_at_or_after(const Pb__ShardPoint *point, const BinlogPoint *end)
{
    BinlogPos pos = {.offset = point->offset};
    return g_str_equal(point->server_uuid, end->server_uuid) &&
           binlog_pos_set_name(&pos, point->name, NULL) && binlog_pos_compare(&pos, &end->pos) >= 0;
}

char *notice_find_obstacle(const Notice *notice, const BinlogPoint *end)
{
    if (!notice->parked || is_surely_at_or_after(notice->parked, end))
        return NULL;
    if (notice->awaited == 1)
        return g_strdup_printf("DDL lock %s awaits %s; show-ddl-locks gives the ways out",
                               notice->lock_id, notice->first_awaited);
    if (notice->awaited > 1)
        return g_strdup_printf(
            "DDL lock %s awaits %s and %u more; show-ddl-locks lists them, and the ways out",
            notice->lock_id, notice->first_awaited, notice->awaited - 1);
    if (notice->owner && *notice->owner)
        return g_strdup_printf("DDL lock %s waits for its owner, source %s, to run the statement; "
                               "see show-ddl-locks",
                               notice->lock_id, notice->owner);
    return g_strdup_printf("rows for %s are parked%s", notice->target,
                           notice->ddls ? " behind a schema change" : ", and catching up");
}

static Pb__ShardingGroup *report_group(const Notice *notice, Arena *arena)
{
    Pb__ShardingGroup *group = message_new(arena, &pb__sharding_group__descriptor);
    group->target = message_string(arena, notice->target);
    group->firstpos = message_printf(arena, "(%s, %" G_GUINT64_FORMAT ")", notice->first->name,
                                     notice->first->offset);
    for (guint i = 0; i < notice->ddls->len; i++)
        MESSAGE_APPEND(arena, group, ddls, message_string(arena, notice->ddls->pdata[i]));
    for (guint i = 0; i < notice->members->len; i++) {
        const Member *member = &g_array_index(notice->members, Member, i);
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

void notice_report(const Notice *notice, Arena *arena, Pb__SubTaskStatus *status)
{
    Pb__SyncStatus *sync = status->sync;
    for (size_t i = 0; notice->loss && i < notice->loss->n_warnings; i++)
        MESSAGE_APPEND(arena, sync, warnings, message_string(arena, notice->loss->warnings[i]));
    for (size_t i = 0; notice->loss && i < notice->loss->n_overflows; i++)
        MESSAGE_APPEND(arena, sync, warnings, format_overflow(notice->loss->overflows[i], arena));
    if (notice->parked)
        sync->synced = false;
    if (!notice->ddls)
        return;
    Pb__ShardingGroup *group = report_group(notice, arena);
    MESSAGE_APPEND(arena, sync, unresolvedgroups, group);
    if (!notice->blocking)
        return;
    for (size_t i = 0; i < group->n_ddls; i++)
        MESSAGE_APPEND(arena, sync, blockingddls, group->ddls[i]);
    if (!*status->unresolvedddllockid)
        status->unresolvedddllockid = message_string(arena, notice->lock_id);
}
