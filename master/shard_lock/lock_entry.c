#include "master/shard_lock/lock_entry.h"

#include "lib/base/shell_word.h"
#include "lib/rpc/message.h"
#include "shard/model/features.h"
#include "shard/status/group_status.h"

static char *label_of(const LockView *view, const char *source, const char *schema,
                      const char *table)
{
    g_autofree char *label = group_shard_label(source, schema, table);
    return message_string(view->arena, label);
}

static char *name_source(const LockView *view, const char *id)
{
    const Pb__SourceSpec *source = view->by_source ? NULL : cluster_source(view->cluster, id);
    return message_string(view->arena,
                          source ? cluster_worker_of(view->cluster, source)->address : id);
}

static bool is_optimistic(const LockView *view)
{
    return view->task->shard_mode == SHARD_MODE_OPTIMISTIC;
}

static Pb__DDLLock *begin_entry(const LockView *view, const Group *group)
{
    Pb__DDLLock *entry = message_new(view->arena, &pb__ddllock__descriptor);
    g_autofree char *id = group_lock_id(view->task->name, &group->target);
    entry->id = message_string(view->arena, id);
    entry->task = message_string(view->arena, view->task->name);
    entry->mode = is_optimistic(view) ? "optimistic" : "pessimistic";
    return entry;
}

static Pb__DDLLock *end_entry(Pb__DDLLock *entry)
{
    message_sort_strings(entry->synced, entry->n_synced);
    message_sort_strings(entry->unsynced, entry->n_unsynced);
    message_sort_strings(entry->awaitedtables, entry->n_awaitedtables);
    return entry;
}

static void add_member(const LockView *view, Pb__DDLLock *entry, char *name, bool synced)
{
    if (synced)
        MESSAGE_APPEND(view->arena, entry, synced, name);
    else
        MESSAGE_APPEND(view->arena, entry, unsynced, name);
}

static void add_ddls(const LockView *view, Pb__DDLLock *entry, const Pb__ShardChange *change,
                     bool queued)
{
    g_autoptr(GPtrArray) ddls = group_status_list_ddls(change);
    for (guint i = 0; i < ddls->len; i++) {
        char *ddl = message_string(view->arena, ddls->pdata[i]);
        if (queued)
            MESSAGE_APPEND(view->arena, entry, queuedddls, ddl);
        else
            MESSAGE_APPEND(view->arena, entry, ddls, ddl);
    }
}

/* They are sources in pessimistic mode, and shards in optimistic mode. */
static void add_members(const LockView *view, const Group *group, Pb__DDLLock *entry)
{
    const Pb__ShardRound *lock = group_lock(group);
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) behind = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Pb__Shard, shard, group->shards) {
        char *label = label_of(view, shard->source, shard->schema, shard->table);
        bool arrived = group_has_arrived(group, shard);
        if (!arrived && !lock->released && !lock->begun)
            MESSAGE_APPEND(view->arena, entry, awaitedtables, label);
        if (is_optimistic(view))
            add_member(view, entry, label, arrived);
        else
            g_hash_table_add(sources, shard->source);
        if (!arrived)
            g_hash_table_add(behind, shard->source);
    }
    FOR_EACH_KEY (void, source, sources)
        add_member(view, entry, name_source(view, source), !g_hash_table_contains(behind, source));
}

const char *lock_entry_awaited_source(const Group *group)
{
    const Pb__ShardRound *lock = group_lock(group);
    for (guint i = 0; i < group->ranges->len && !lock->begun; i++) {
        const Pb__ShardDeferredRange *range = group->ranges->pdata[i];
        if (range->version <= lock->version)
            return range->source;
    }
    return lock->owner;
}

/* In the texts below a command has a line of its own. It is never the last, as the web page ends
 * them with a full stop. */

static const char *word_of(const LockView *view, const char *text)
{
    g_autofree char *word = shell_word(text);
    return message_string(view->arena, word);
}

/* What to do about a source that the lock waits for. */
static char *advise_on(const LockView *view, const char *source)
{
    if (cluster_subtask(view->cluster, source, view->task->name))
        return message_printf(view->arena, "`query-status %s` shows whether it is paused",
                              word_of(view, view->task->name));
    return message_printf(view->arena,
                          "the task is not started on source %s: start-task there goes on, and "
                          "with --remove-meta forgets its parked rows",
                          source);
}

/* A source that waits at the lock, or NULL. */
static const char *find_waiting_source(const Group *group)
{
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges)
        if (group_last_arrival(group, range->source))
            return range->source;
    return NULL;
}

static char *describe_awaited(const LockView *view, const Group *group, const Pb__DDLLock *entry)
{
    size_t awaited = entry->n_awaitedtables;
    char *wait = message_printf(view->arena, "%zu of %u shard tables to run what %s ran", awaited,
                                group->shards->len, group_lock(group)->opener);
    const char *waiting = find_waiting_source(group);
    if (awaited == group->shards->len && waiting)
        return message_printf(view->arena,
                              "%s. Every shard that ran it has been dropped. To give it up:\n"
                              "break-ddl-lock --source=%s --remove-id=%s --skip %s\n"
                              "Do that only if the others are not to follow",
                              wait, word_of(view, waiting), word_of(view, entry->id),
                              word_of(view, view->task->name));
    return message_printf(view->arena,
                          "%s. If they never will, or it is filtered for them:\n"
                          "unlock-ddl-lock %s\n"
                          "For one that is gone, run DROP TABLE IF EXISTS on its source",
                          wait, word_of(view, entry->id));
}

static char *describe_wait(const LockView *view, const Group *group, const Pb__DDLLock *entry)
{
    const Pb__ShardRound *lock = group_lock(group);
    const char *source = lock_entry_awaited_source(group);
    if (entry->n_awaitedtables > 0)
        return describe_awaited(view, group, entry);
    if (!*source)
        return message_printf(view->arena,
                              "an owner, but no source waits with the statement. To drop the "
                              "lock:\nunlock-ddl-lock --force-remove %s\n"
                              "Run the statement on the target yourself first",
                              word_of(view, entry->id));
    if (!g_str_equal(source, lock->owner))
        return message_printf(view->arena, "source %s to apply its older rows; %s", source,
                              advise_on(view, source));
    return message_printf(view->arena,
                          "source %s, the owner, to run it on the target; %s; the --owner flag of "
                          "unlock-ddl-lock chooses another",
                          source, advise_on(view, source));
}

static Pb__DDLLock *describe_lock(const LockView *view, const Group *group)
{
    const Pb__ShardRound *lock = group_lock(group);
    Pb__DDLLock *entry = begin_entry(view, group);
    entry->owner = name_source(view, lock->owner);
    FOR_EACH (const Pb__ShardRound, round, group->rounds)
        if (round->version >= lock->version)
            add_ddls(view, entry, round->change, round != lock);
    add_members(view, group, entry);
    entry->awaitedseconds = MAX(view->now_ms - lock->opened_ms, 0) / 1000;
    entry->waitsfor = describe_wait(view, group, entry);
    return end_entry(entry);
}

static Pb__DDLLock *describe_own_change(const LockView *view, const Group *group,
                                        const Pb__ShardDeferredRange *range)
{
    Pb__DDLLock *entry = begin_entry(view, group);
    entry->owner = label_of(view, range->source, range->schema, range->table);
    add_ddls(view, entry, range->change, false);
    FOR_EACH (const Pb__Shard, shard, group->shards)
        add_member(view, entry, label_of(view, shard->source, shard->schema, shard->table),
                   shard->lineage != range->lineage);
    entry->waitsfor = message_printf(view->arena,
                                     "source %s to make this change; %s; `query-error %s` shows a "
                                     "conflict, and shard-ddl-lock unlock passes it",
                                     range->source, advise_on(view, range->source),
                                     word_of(view, view->task->name));
    return end_entry(entry);
}

Pb__DDLLock *lock_entry_new(const LockView *view, const Group *group)
{
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges) {
        const char *busy = group->head->busy_change; /* all others wait for that one */
        if (range->change && range->version <= group->head->done &&
            (!*busy || g_str_equal(range->change->id, busy)))
            return describe_own_change(view, group, range);
    }
    return group_lock(group) ? describe_lock(view, group) : NULL;
}

/* A definition starts with its table's name, which is no difference. */
static const char *body_of(const Pb__Shard *shard)
{
    const char *body = strchr(shard->definition, '(');
    return body ? body : "";
}

/* The features of each distinct definition that is known, by its body. */
static GHashTable *read_definitions(const Group *group)
{
    GHashTable *known =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    FOR_EACH (const Pb__Shard, shard, group->shards) {
        if (!*body_of(shard) || g_hash_table_contains(known, body_of(shard)))
            continue;
        g_autoptr(TableDef) def = table_def_parse(shard->definition, false, NULL);
        if (def)
            g_hash_table_insert(known, (gpointer)body_of(shard), features_of(def));
    }
    return known;
}

/* Whether another definition has a feature that own lacks, and that wanted has if it is given. */
static bool lacks_any(GHashTable *known, const GArray *own, const GArray *wanted)
{
    FOR_EACH_VALUE (void, other, known) {
        g_autoptr(GArray) lacking = features_minus(other, own);
        for (guint i = 0; i < lacking->len; i++)
            if (!wanted || features_have(wanted, g_array_index(lacking, uint64_t, i)))
                return true;
    }
    return false;
}

bool lock_entry_shards_differ(const Group *group)
{
    g_autoptr(GHashTable) known = read_definitions(group);
    FOR_EACH_VALUE (void, own, known)
        if (lacks_any(known, own, NULL))
            return true;
    return false;
}

Pb__DDLLock *lock_entry_of_differences(const LockView *view, const Group *group,
                                       const TableDef *target)
{
    g_autoptr(GHashTable) known = read_definitions(group);
    g_autoptr(GArray) wanted = features_of(target);
    Pb__DDLLock *entry = begin_entry(view, group);
    FOR_EACH (const Pb__Shard, shard, group->shards) {
        const GArray *own = g_hash_table_lookup(known, body_of(shard));
        add_member(view, entry, label_of(view, shard->source, shard->schema, shard->table),
                   own && !lacks_any(known, own, wanted));
    }
    entry->waitsfor = "nothing: rows flow while the shards' definitions differ";
    return end_entry(entry);
}
