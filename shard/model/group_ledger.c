#include "shard/model/group_ledger.h"

#include <xxhash.h>

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "meta/records/shard_records.h"

typedef struct {
    const char *name;
    const ProtobufCMessageDescriptor *type;
    size_t records; /* the array's offset in a Group */
    /* Offsets in a record; 0 if it has no such field. */
    size_t source, number, change;
} Kind;

static const Kind KINDS[] = {
    {"round", &pb__shard_round__descriptor, offsetof(Group, rounds), 0,
     offsetof(Pb__ShardRound, version), offsetof(Pb__ShardRound, change)},
    {"shard", &pb__shard__descriptor, offsetof(Group, shards), offsetof(Pb__Shard, source),
     offsetof(Pb__Shard, lineage), 0},
    {"stretch", &pb__shard_deferred_range__descriptor, offsetof(Group, ranges),
     offsetof(Pb__ShardDeferredRange, source), offsetof(Pb__ShardDeferredRange, id),
     offsetof(Pb__ShardDeferredRange, change)},
    {"loss", &pb__shard_loss__descriptor, offsetof(Group, losses), offsetof(Pb__ShardLoss, source),
     0, 0},
    {"note", &pb__shard_note__descriptor, offsetof(Group, notes), 0, offsetof(Pb__ShardNote, id),
     0},
};

/* Lives in the group's arena. */
typedef struct {
    RecordKey key;
    void *record;
    uint64_t digest;
    bool seen;
    /* The bytes of the record's struct, then of its change's. While they stay, so does digest. */
    uint8_t fields[];
} GroupEntry;

static guint key_hash(gconstpointer data)
{
    const RecordKey *key = data;
    return (guint)key->number * 31U + (guint)strlen(key->kind);
}

static gboolean key_equal(gconstpointer a, gconstpointer b)
{
    const RecordKey *x = a, *y = b;
    return x->number == y->number && g_str_equal(x->kind, y->kind) &&
           g_str_equal(x->source, y->source);
}

static GHashTable *entries_of(Group *group)
{
    if (!group->stored)
        group->stored = g_hash_table_new(key_hash, key_equal);
    return group->stored;
}

static const Kind *find_kind(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (g_str_equal(KINDS[i].name, name))
            return &KINDS[i];
    return NULL;
}

static GPtrArray *records_of(Group *group, const Kind *kind)
{
    return G_STRUCT_MEMBER(GPtrArray *, group, kind->records);
}

static RecordKey key_of(const Kind *kind, void *record)
{
    return (RecordKey){kind->source ? G_STRUCT_MEMBER(char *, record, kind->source) : "",
                       kind->name,
                       kind->number ? G_STRUCT_MEMBER(uint64_t, record, kind->number) : 0};
}

static uint64_t digest_of(Slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

static GroupEntry *add_entry(Group *group, const Kind *kind, void *record)
{
    GroupEntry *entry =
        arena_alloc0(group->arena, sizeof(GroupEntry) + kind->type->sizeof_message +
                                       (kind->change ? sizeof(Pb__ShardChange) : 0));
    entry->key = key_of(kind, record);
    entry->record = record;
    g_hash_table_insert(entries_of(group), &entry->key, entry);
    return entry;
}

static bool copy_if_different(uint8_t *copy, const void *original, size_t size)
{
    bool differs = memcmp(copy, original, size) != 0;
    if (differs)
        memcpy(copy, original, size);
    return differs;
}

/* Returns whether any has been assigned since the last call. */
static bool note_fields(GroupEntry *entry, const Kind *kind)
{
    size_t size = kind->type->sizeof_message;
    const void *change = kind->change ? G_STRUCT_MEMBER(void *, entry->record, kind->change) : NULL;
    bool assigned = copy_if_different(entry->fields, entry->record, size);
    return (change && copy_if_different(entry->fields + size, change, sizeof(Pb__ShardChange))) ||
           assigned;
}

bool group_ledger_put(Group *group, const RecordKey *key, Slice bytes, GError **error)
{
    const Kind *kind = find_kind(key->kind);
    bool is_head = g_str_equal(key->kind, SHARD_KIND_HEAD);
    void *record = kind || is_head ? message_unpack(group->arena,
                                                    kind ? kind->type : &pb__shard_head__descriptor,
                                                    bytes, NULL)
                                   : NULL;
    if (!record)
        return error_set(error, ERROR_META_CORRUPT, "a stored %s of the shards cannot be read",
                         key->kind);
    if (!kind) {
        group->head = record;
        group->head_digest = digest_of(bytes);
        return true;
    }
    GroupEntry *entry = g_hash_table_lookup(entries_of(group), key);
    if (entry) {
        memcpy(entry->record, record, kind->type->sizeof_message);
    } else {
        entry = add_entry(group, kind, record);
        g_ptr_array_add(records_of(group, kind), record);
    }
    entry->digest = digest_of(bytes);
    note_fields(entry, kind);
    return true;
}

void group_ledger_remove(Group *group, const RecordKey *key)
{
    const GroupEntry *entry = g_hash_table_lookup(entries_of(group), key);
    if (!entry)
        return;
    g_ptr_array_remove(records_of(group, find_kind(key->kind)), entry->record);
    g_hash_table_remove(group->stored, key);
}

static void compare_record(Group *group, const Kind *kind, void *record, Arena *arena,
                           GArray *changes)
{
    RecordKey key = key_of(kind, record);
    GroupEntry *known = g_hash_table_lookup(entries_of(group), &key);
    GroupEntry *entry = known ? known : add_entry(group, kind, record);
    entry->record = record;
    entry->seen = true;
    if (!note_fields(entry, kind))
        return;
    RecordChange change = {key, false, message_pack(arena, record)};
    uint64_t digest = digest_of(change.bytes);
    if (!known || digest != entry->digest)
        g_array_append_val(changes, change);
    entry->digest = digest;
}

GArray *group_ledger_take_changes(Group *group, Arena *arena)
{
    GArray *changes = ARRAY_OF(RecordChange);
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        const GPtrArray *records = records_of(group, &KINDS[i]);
        for (guint k = 0; k < records->len; k++)
            compare_record(group, &KINDS[i], records->pdata[k], arena, changes);
    }
    GHashTableIter each;
    gpointer value;
    for (g_hash_table_iter_init(&each, entries_of(group));
         g_hash_table_iter_next(&each, NULL, &value);) {
        GroupEntry *entry = value;
        if (!entry->seen) {
            RecordChange change = {.key = entry->key, .gone = true};
            g_array_append_val(changes, change);
            g_hash_table_iter_remove(&each);
        }
        entry->seen = false;
    }
    return changes;
}

bool group_ledger_take_head(Group *group, Arena *arena, RecordChange *head)
{
    *head = (RecordChange){{"", SHARD_KIND_HEAD, 0}, false, message_pack(arena, group->head)};
    uint64_t before = group->head_digest;
    group->head_digest = digest_of(head->bytes);
    return group->head_digest != before;
}

unsigned group_ledger_count(const Group *group)
{
    return group->stored ? g_hash_table_size(group->stored) : 0;
}
