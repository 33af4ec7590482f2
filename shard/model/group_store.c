#include "shard/model/group_store.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rpc/message.h"
#include "shard/model/group_ledger.h"

#define TOMBSTONE "gone" /* a kind of row, named by the kind and the number of a record */

enum {
    LISTED_SPENT = 100,
    RECORDS_PER_TOMBSTONE = 4,
    /* A group is changed in place and frees nothing, so now and then it is read afresh. */
    SPARE_BYTES = 4 * 1024 * 1024,
};

static void remove_record(Group *group, const char *source, const char *tombstone)
{
    g_autofree char *kind = g_strndup(tombstone, strcspn(tombstone, " "));
    group_ledger_remove(
        group, &(RecordKey){source, kind, g_ascii_strtoull(tombstone + strlen(kind), NULL, 10)});
}

static bool take_record(void *data, const ShardRecord *record, GError **error)
{
    Group *group = data;
    RecordKey key = {record->source, record->kind, g_ascii_strtoull(record->name, NULL, 10)};
    if (g_str_equal(key.kind, SHARD_KIND_HEAD))
        group->revision = record->revision;
    if (!g_str_equal(key.kind, TOMBSTONE))
        return group_ledger_put(group, &key, record->bytes, error);
    group->tombstones++;
    if (group->is_loaded)
        remove_record(group, key.source, record->name);
    return true;
}

/* Takes in the records of the group's era that are newer than it, or else all. */
static bool read_rows(const GroupStore *store, Group *group, GError **error)
{
    group->is_loaded = group->revision != 0;
    ShardRecord newer = {&group->target, .revision = group->revision};
    bool read = shard_records_read(store->meta, store->db, &newer, 0, take_record, group, error);
    group_tidy(group);
    return read;
}

Group *group_store_load(const GroupStore *store, const TableName *target, GError **error)
{
    g_autoptr(Group) group = group_new(target);
    if (!read_rows(store, group, error))
        return NULL;
    group->loaded_bytes = arena_used(group->arena);
    return g_steal_pointer(&group);
}

/* Whether it is as it was stored, so that later changes can be laid over it. */
static bool is_untouched(Group *group)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) changes = group_ledger_take_changes(group, arena);
    return changes->len == 0 && !group_ledger_take_head(group, arena, &(RecordChange){0});
}

static bool take_revision(void *revision, const ShardRecord *record, G_GNUC_UNUSED GError **error)
{
    *(uint64_t *)revision = record->revision;
    return true;
}

bool group_store_refresh(const GroupStore *store, Group **group, GError **error)
{
    uint64_t known = (*group)->revision, stored = 0;
    ShardRecord head = {&(*group)->target, "", .kind = SHARD_KIND_HEAD};
    if (!shard_records_read(store->meta, store->db, &head, 0, take_revision, &stored, error))
        return false;
    bool bloated = arena_used((*group)->arena) > 2 * (*group)->loaded_bytes + SPARE_BYTES;
    if (stored == known && !bloated)
        return true;
    if (!bloated && stored >> SHARD_ERA_SHIFT == known >> SHARD_ERA_SHIFT && is_untouched(*group)) {
        if (!read_rows(store, *group, error))
            return false;
        /* Otherwise the era has ended meanwhile. */
        if ((*group)->revision != known)
            return true;
    }
    Group *fresh = group_store_load(store, &(*group)->target, error);
    if (!fresh)
        return false;
    group_free(*group);
    *group = fresh;
    return true;
}

static void write_change(const GroupStore *store, const Group *group, const RecordChange *change,
                         MetaWrites *writes)
{
    const RecordKey *key = &change->key;
    g_autofree char *number = sql_format("%u", key->number);
    g_autofree char *name = g_strconcat(key->kind, " ", number, NULL);
    ShardRecord record = {&group->target, key->source, key->kind, .name = number};
    if (change->gone)
        shard_records_delete(store->meta, &record, writes);
    if (change->gone && group->tombstones == 0)
        return;
    if (change->gone)
        record = (ShardRecord){&group->target, key->source, TOMBSTONE, .name = name};
    record.revision = group->revision;
    record.bytes = change->gone ? slice_of_string("") : change->bytes;
    shard_records_put(store->meta, &record, writes);
}

/* Random, so that a group which is dropped and made again is not taken for the old one. */
static void begin_era(Group *group)
{
    group->revision = (uint64_t)g_random_int_range(1, INT32_MAX) << SHARD_ERA_SHIFT;
    group->tombstones = 0;
}

void group_store_take_changes(const GroupStore *store, Group *group, MetaWrites *writes)
{
    g_autoptr(Arena) arena = arena_new();
    group_tidy(group);
    g_autoptr(GArray) changes = group_ledger_take_changes(group, arena);
    RecordChange head = {0};
    bool head_changed = group_ledger_take_head(group, arena, &head);
    if (group_ledger_count(group) == 0) {
        if (group->revision == 0)
            return;
        shard_records_delete(store->meta, &(ShardRecord){.target = &group->target}, writes);
        begin_era(group);
        return;
    }
    if (changes->len == 0 && !head_changed)
        return;
    for (guint i = 0; i < changes->len; i++)
        group->tombstones += g_array_index(changes, RecordChange, i).gone;
    bool cluttered = group->tombstones * RECORDS_PER_TOMBSTONE > group_ledger_count(group);
    if (cluttered)
        shard_records_delete(store->meta, &(ShardRecord){&group->target, .kind = TOMBSTONE},
                             writes);
    if (cluttered || group->revision == 0)
        begin_era(group);
    group->revision++;
    g_array_append_val(changes, head);
    FOR_EACH_ELEMENT (RecordChange, change, changes)
        write_change(store, group, change, writes);
}

bool group_store_save(const GroupStore *store, Group *group, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    group_store_take_changes(store, group, writes);
    return meta_writes_commit(writes, store->db, error);
}

GPtrArray *group_store_list(const GroupStore *store, GroupChoice choice, const char *source,
                            GError **error)
{
    static const char *const KINDS[] = {[GROUPS_WITH_SHARDS] = "shard",
                                        [GROUPS_WITH_RANGES] = "stretch",
                                        [GROUPS_WITH_LOSSES] = "loss"};
    ShardRecord pattern = {.source = source, .kind = KINDS[choice]};
    return shard_records_list_targets(store->meta, store->db, &pattern, error);
}

/* A shard's record starts with its source and its schema, as fields are packed by number. */
static ShardRecord shards_in(Arena *arena, const char *source, const char *schema)
{
    Pb__Shard start = PB__SHARD__INIT;
    start.source = message_string(arena, source);
    start.schema = message_string(arena, schema);
    return (ShardRecord){.source = source, .kind = "shard", .bytes = message_pack(arena, &start)};
}

GPtrArray *group_store_list_fed(const GroupStore *store, const char *source, const char *schema,
                                GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    ShardRecord own = shards_in(arena, source, schema);
    GPtrArray *targets = shard_records_list_targets(store->meta, store->db, &own, error);
    for (guint i = targets ? targets->len : 0; i > 0; i--)
        if (!((const TableName *)targets->pdata[i - 1])->table)
            g_ptr_array_remove_index(targets, i - 1);
    return targets;
}

bool group_store_find_others(const GroupStore *store, const char *source, const char *schema,
                             const char *target_schema, bool *found, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    ShardRecord own = shards_in(arena, source, schema);
    return shard_records_find_others(store->meta, store->db, &own, target_schema, found, error);
}

/* Records about no one target are kept under an empty name. */
static const TableName NO_TARGET = {"", NULL};

typedef struct {
    Arena *arena;
    Pb__ShardListing **listing;
} ListingRead;

static bool take_listing(void *data, const ShardRecord *record, GError **error)
{
    const ListingRead *into = data;
    *into->listing =
        message_unpack(into->arena, &pb__shard_listing__descriptor, record->bytes, NULL);
    return *into->listing ||
           error_set(error, ERROR_META_CORRUPT, "a stored list of shards cannot be read");
}

bool group_store_read_listing(const GroupStore *store, const char *source, Arena *arena,
                              Pb__ShardListing **listing, GError **error)
{
    *listing = NULL;
    return shard_records_read(store->meta, store->db,
                              &(ShardRecord){&NO_TARGET, source, .kind = "survey"}, 0, take_listing,
                              &(ListingRead){arena, listing}, error);
}

void group_store_write_listing(const GroupStore *store, const char *source,
                               const Pb__ShardListing *listing, MetaWrites *writes)
{
    g_autoptr(Arena) arena = arena_new();
    ShardRecord record = {&NO_TARGET, source, "survey", "", 0, message_pack(arena, listing)};
    shard_records_put(store->meta, &record, writes);
}

static bool take_name(void *names, const ShardRecord *record, G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(names, g_strdup(record->name));
    return true;
}

GPtrArray *group_store_list_spent(const GroupStore *store, GError **error)
{
    g_autoptr(GPtrArray) ids = strings_new();
    return shard_records_read(store->meta, store->db, &(ShardRecord){&NO_TARGET, .kind = "spent"},
                              LISTED_SPENT, take_name, ids, error)
               ? g_steal_pointer(&ids)
               : NULL;
}

void group_store_write_spent(const GroupStore *store, const char *source, const char *operator_id,
                             MetaWrites *writes)
{
    ShardRecord record = {
        &NO_TARGET, source, "spent", operator_id, (uint64_t)g_get_real_time(), slice_of_string("")};
    shard_records_put(store->meta, &record, writes);
}
