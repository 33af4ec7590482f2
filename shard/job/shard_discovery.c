#include "shard/job/shard_discovery.h"

#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/rpc/message.h"
#include "meta/records/definitions.h"
#include "relay/source/source.h"
#include "shard/model/group_store.h"
#include "shard/model/point.h"

enum {
    TARGETS_PER_COMMIT = 200 /* other sources wait meanwhile */
};

typedef struct {
    const ShardDiscovery *discovery;
    GroupStore store;
    const char *source;
    GHashTable *targets; /* TableName to a table from a shard's name to whether it is there now */
} ShardListingRun;

static GHashTable *shards_of(ShardListingRun *listing, const TableName *target)
{
    GHashTable *shards = g_hash_table_lookup(listing->targets, target);
    if (!shards) {
        shards = table_name_map_new(NULL);
        g_hash_table_insert(listing->targets, table_name_copy(target), shards);
    }
    return shards;
}

/* Sets *target, which is zeroed, if the table is replicated. */
static bool find_target(const ShardListingRun *listing, const TableName *name, TableName *target,
                        GError **error)
{
    const SyncerOptions *options = listing->discovery->options;
    return task_route(options->instance->rules, options->task->meta_schema, name, target, error);
}

/* A name that the rules cannot place stops the stream if it ever comes up there. */
static void add_names(ShardListingRun *listing, const GPtrArray *names, bool present)
{
    const SyncerOptions *options = listing->discovery->options;
    TaskTables tables = {options->instance->rules, options->task->meta_schema, NULL,
                         &(TableSet){0}};
    FOR_EACH (const TableName, name, names) {
        g_auto(TableName) target = {0};
        if (task_tables_route(&tables, name, &target, NULL, NULL) && target.schema)
            g_hash_table_replace(shards_of(listing, &target), table_name_copy(name),
                                 GINT_TO_POINTER(present));
    }
}

static bool list(ShardListingRun *listing, GError **error)
{
    g_autoptr(GPtrArray) tracked =
        definitions_list(listing->store.meta, listing->store.db, NULL, error);
    g_autoptr(GPtrArray) earlier =
        tracked ? group_store_list(&listing->store, GROUPS_WITH_SHARDS, listing->source, error)
                : NULL;
    if (!earlier)
        return false;
    g_autoptr(Db) source =
        db_connect(&listing->discovery->options->source->from, listing->discovery->cancel, error);
    g_autoptr(GPtrArray) present =
        source ? server_list(source, LIST_TABLES | LIST_SCHEMAS, NULL, error) : NULL;
    if (!present) {
        g_prefix_error(error, "source: ");
        return false;
    }
    for (guint i = 0; i < earlier->len; i++)
        shards_of(listing, earlier->pdata[i]);
    add_names(listing, tracked, false);
    add_names(listing, present, true);
    return true;
}

/* Those that the rules no longer send here, or that were only ever listed and are gone. */
static void drop_strangers(const ShardListingRun *listing, Group *group, GHashTable *names)
{
    for (guint i = group->shards->len; i > 0; i--) {
        Pb__Shard *shard = group->shards->pdata[i - 1];
        TableName name = {shard->schema, *shard->table ? shard->table : NULL};
        g_auto(TableName) target = {0};
        if (!g_str_equal(shard->source, listing->source))
            continue;
        shard->listed = false;
        bool belongs = find_target(listing, &name, &target, NULL) && target.schema &&
                       table_name_equal(&target, &group->target);
        if (group_first_range(group, shard->lineage) || g_hash_table_contains(names, &name) ||
            (belongs && shard->placed))
            continue;
        if (group_is_merged(group))
            group_note_loss(group, listing->source);
        g_ptr_array_remove_index(group->shards, i - 1);
    }
}

/* No source runs DDL before all have listed their tables, so the target still shows how shards
 * began. */
static bool seed_definition(const ShardListingRun *listing, Group *group, Pb__Shard *shard,
                            const TableName *name, GError **error)
{
    SchemaTracker *tracker = listing->discovery->tracker;
    if (!tracker || !name->table ||
        listing->discovery->options->task->shard_mode != SHARD_MODE_OPTIMISTIC)
        return true;
    if (!schema_tracker_adopt(tracker, name, error))
        return false;
    shard->definition = message_string(group->arena, schema_tracker_record(tracker, name).text);
    return true;
}

static bool enter(const ShardListingRun *listing, const TableName *target, GHashTable *names,
                  MetaWrites *writes, GError **error)
{
    g_autoptr(Group) group = group_store_load(&listing->store, target, error);
    if (!group)
        return false;
    drop_strangers(listing, group, names);
    FOR_EACH_ENTRY (name, present, names) {
        Pb__Shard *shard = group_list(group, listing->source, name);
        shard->listed = present != NULL;
        if (!seed_definition(listing, group, shard, name, error))
            return false;
    }
    group_store_take_changes(&listing->store, group, writes);
    return true;
}

static bool enter_all(const ShardListingRun *listing, const Pb__ShardListing *record,
                      GError **error)
{
    const ShardDiscovery *discovery = listing->discovery;
    GHashTableIter each;
    gpointer target;
    gpointer names;
    g_hash_table_iter_init(&each, listing->targets);
    for (bool more = true; more;) {
        g_autoptr(MetaWrites) writes = meta_writes_new();
        if (!shard_records_lock(listing->store.meta, listing->store.db, error))
            return false;
        for (unsigned count = 0;
             count < TARGETS_PER_COMMIT && (more = g_hash_table_iter_next(&each, &target, &names));
             count++)
            if (!enter(listing, target, names, writes, error))
                return false;
        if (discovery->tracker)
            definitions_write_changes(listing->store.meta, discovery->tracker, writes);
        if (!more)
            group_store_write_listing(&listing->store, listing->source, record, writes);
        if (!checkpoint_commit(discovery->checkpoint, NULL, NULL, writes, error) ||
            !shard_records_unlock(listing->store.meta, listing->store.db, error))
            return false;
    }
    return true;
}

bool shard_discovery_run(const ShardDiscovery *discovery, BinlogPoint *end, GError **error)
{
    const SyncerOptions *options = discovery->options;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) targets = table_name_map_new((GDestroyNotify)g_hash_table_unref);
    ShardListingRun listing = {discovery,
                               {discovery->checkpoint->meta, discovery->checkpoint->db},
                               options->source->source_id,
                               targets};
    Pb__ShardListing *stored = NULL;
    Pb__ShardListing record = PB__SHARD_LISTING__INIT;
    record.run_id = message_string(arena, options->run_id);
    record.file_digest = message_string(arena, options->file_digest);
    record.final = discovery->tracker != NULL;
    if (!group_store_read_listing(&listing.store, listing.source, arena, &stored, error))
        return false;
    if (stored && stored->end && g_str_equal(stored->run_id, record.run_id) &&
        g_str_equal(stored->file_digest, record.file_digest) && stored->final >= record.final)
        return shard_point_read(stored->end, end, error);
    if (!relay_source_end(options->source, discovery->cancel, end, error))
        return false;
    record.end = shard_point_new(arena, end);
    return list(&listing, error) && enter_all(&listing, &record, error);
}
