#include "master/store/cluster.h"

#include "lib/base/error.h"
#include "lib/daemon/assignment.h"
#include "lib/rpc/message.h"

enum {
    RECORD_FORMAT = 1,
};

/* The head sorts first, so that its format is known before any other record is read. */
#define ROSTER "roster/"
#define HEAD_KEY ROSTER "head"
#define WORKER_PREFIX ROSTER "worker/"
#define SOURCE_PREFIX "source/"
#define SUBTASK_PREFIX "subtask/"
#define OPERATOR_PREFIX "sharding-operator/"
#define SWITCH_PREFIX "switch/"

static bool read_head(Cluster *cluster, Slice bytes, GError **error)
{
    cluster->head = message_unpack(cluster->arena, &pb__cluster_head__descriptor, bytes, error);
    if (cluster->head && cluster->head->format > RECORD_FORMAT)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "it has format version %u, and this program reads version %d",
                         cluster->head->format, RECORD_FORMAT);
    return cluster->head != NULL;
}

static bool read_entry(Cluster *cluster, const StoreEntry *entry, GError **error)
{
    const struct {
        const char *prefix;
        const ProtobufCMessageDescriptor *type;
        GPtrArray *list;
    } kinds[] = {
        {WORKER_PREFIX, &pb__worker_record__descriptor, cluster->workers},
        {SOURCE_PREFIX, &pb__source_spec__descriptor, cluster->sources},
        {SUBTASK_PREFIX, &pb__subtask_spec__descriptor, cluster->subtasks},
        {OPERATOR_PREFIX, &pb__sharding_operator__descriptor, cluster->operators},
        {SWITCH_PREFIX, &pb__switch_record__descriptor, cluster->switches},
    };
    if (g_str_equal(entry->key, HEAD_KEY))
        return read_head(cluster, entry->value, error);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_has_prefix(entry->key, kinds[i].prefix)) {
            void *record = message_unpack(cluster->arena, kinds[i].type, entry->value, error);
            g_ptr_array_add(kinds[i].list, record);
            return record != NULL;
        }
    }
    return error_set(error, ERROR_STORE, "this program knows no such record");
}

static bool check_references(const Cluster *cluster, GError **error)
{
    FOR_EACH (const Pb__SourceSpec, source, cluster->sources)
        if (!cluster_worker_of(cluster, source))
            return error_set(error, ERROR_STORE, "the store lacks the worker of source %s",
                             source->id);
    return true;
}

static int compare_operators(const void *left, const void *right)
{
    const Pb__ShardingOperator *a = *(Pb__ShardingOperator *const *)left;
    const Pb__ShardingOperator *b = *(Pb__ShardingOperator *const *)right;
    return (a->revision > b->revision) - (a->revision < b->revision);
}

static Cluster *load(Store *store, const char *prefix, GError **error)
{
    g_autoptr(Cluster) cluster = g_new0(Cluster, 1);
    cluster->arena = arena_new();
    cluster->head = message_new(cluster->arena, &pb__cluster_head__descriptor);
    cluster->workers = g_ptr_array_new();
    cluster->sources = g_ptr_array_new();
    cluster->subtasks = g_ptr_array_new();
    cluster->operators = g_ptr_array_new();
    cluster->switches = g_ptr_array_new();
    cluster->entries = store_read(store, prefix, cluster->arena, error);
    if (!cluster->entries)
        return NULL;
    FOR_EACH_ELEMENT (const StoreEntry, entry, cluster->entries) {
        if (!read_entry(cluster, entry, error)) {
            g_prefix_error(error, "read %s from the store: ", entry->key);
            return NULL;
        }
    }
    g_ptr_array_sort(cluster->operators, compare_operators);
    return check_references(cluster, error) ? g_steal_pointer(&cluster) : NULL;
}

Cluster *cluster_load(Store *store, GError **error)
{
    return load(store, "", error);
}

Cluster *cluster_load_roster(Store *store, GError **error)
{
    return load(store, ROSTER, error);
}

void cluster_free(Cluster *cluster)
{
    if (!cluster)
        return;
    g_ptr_array_unref(cluster->workers);
    g_ptr_array_unref(cluster->sources);
    g_ptr_array_unref(cluster->subtasks);
    g_ptr_array_unref(cluster->operators);
    g_ptr_array_unref(cluster->switches);
    g_clear_pointer(&cluster->entries, g_array_unref);
    arena_free(cluster->arena);
    g_free(cluster);
}

typedef struct {
    Arena *arena;
    GHashTable *unseen; /* key to StoreEntry: what was read, and has not been met since */
    GArray *changes;
} Difference;

static void compare_record(Difference *difference, const char *key, const void *record)
{
    StoreEntry entry = {key, message_pack(difference->arena, record)};
    const StoreEntry *before = g_hash_table_lookup(difference->unseen, key);
    if (!before || !slice_equal(before->value, entry.value))
        g_array_append_val(difference->changes, entry);
    g_hash_table_remove(difference->unseen, key);
}

static void compare_records(Difference *difference, const Cluster *cluster)
{
    Arena *arena = difference->arena;
    FOR_EACH (const Pb__WorkerRecord, worker, cluster->workers)
        compare_record(difference, message_printf(arena, WORKER_PREFIX "%s", worker->id), worker);
    FOR_EACH (const Pb__SourceSpec, source, cluster->sources)
        compare_record(difference, message_printf(arena, SOURCE_PREFIX "%s", source->id), source);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        g_autofree char *source = g_uri_escape_string(subtask->source, NULL, true);
        compare_record(difference,
                       message_printf(arena, SUBTASK_PREFIX "%s/%s", source, subtask->task),
                       subtask);
    }
    FOR_EACH (const Pb__ShardingOperator, op, cluster->operators)
        compare_record(difference, message_printf(arena, OPERATOR_PREFIX "%s", op->id), op);
    FOR_EACH (const Pb__SwitchRecord, record, cluster->switches)
        compare_record(difference, message_printf(arena, SWITCH_PREFIX "%s", record->state->task),
                       record);
    FOR_EACH_KEY (void, key, difference->unseen)
        g_array_append_val(difference->changes, (StoreEntry){.key = key});
}

static bool save(Store *store, Cluster *cluster, GError **error)
{
    g_autoptr(GHashTable) unseen = g_hash_table_new(g_str_hash, g_str_equal);
    StoreEntry old_head = {.key = HEAD_KEY};
    FOR_EACH_ELEMENT (StoreEntry, entry, cluster->entries) {
        if (g_str_equal(entry->key, HEAD_KEY))
            old_head = *entry;
        else
            g_hash_table_insert(unseen, (char *)entry->key, entry);
    }
    g_autoptr(GArray) changes = ARRAY_OF(StoreEntry);
    compare_records(&(Difference){cluster->arena, unseen, changes}, cluster);
    if (changes->len == 0 && *cluster->head->id)
        return true;

    if (!*cluster->head->id) {
        g_autofree char *id = g_uuid_string_random();
        cluster->head->id = message_string(cluster->arena, id);
    }
    cluster->head->format = RECORD_FORMAT;
    cluster->head->revision++;
    StoreEntry new_head = {HEAD_KEY, message_pack(cluster->arena, cluster->head)};
    g_array_append_val(changes, new_head);
    return store_write(store, old_head, changes, error);
}

Cluster *cluster_update(Store *store, ClusterEdit edit, void *data, GError **error)
{
    for (;;) {
        g_autoptr(Cluster) cluster = cluster_load(store, error);
        if (!cluster || !edit(cluster, data, error))
            return NULL;
        g_autoptr(GError) failure = NULL;
        if (save(store, cluster, &failure))
            return g_steal_pointer(&cluster);
        if (!error_is(failure, ERROR_STORE_CONFLICT)) {
            error_move(error, &failure);
            return NULL;
        }
    }
}

Pb__WorkerRecord *cluster_worker_named(const Cluster *cluster, const char *name)
{
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers)
        if (g_str_equal(worker->name, name))
            return worker;
    return NULL;
}

Pb__WorkerRecord *cluster_worker(const Cluster *cluster, const char *id)
{
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers)
        if (g_str_equal(worker->id, id))
            return worker;
    return NULL;
}

Pb__WorkerRecord *cluster_worker_of(const Cluster *cluster, const Pb__SourceSpec *source)
{
    return cluster_worker(cluster, source->worker_id);
}

Pb__SourceSpec *cluster_source(const Cluster *cluster, const char *id)
{
    FOR_EACH (Pb__SourceSpec, source, cluster->sources)
        if (g_str_equal(source->id, id))
            return source;
    return NULL;
}

Pb__SubtaskSpec *cluster_subtask(const Cluster *cluster, const char *source, const char *task)
{
    FOR_EACH (Pb__SubtaskSpec, subtask, cluster->subtasks)
        if (g_str_equal(subtask->source, source) && (!task || g_str_equal(subtask->task, task)))
            return subtask;
    return NULL;
}

Pb__SubtaskSpec *cluster_task(const Cluster *cluster, const char *task)
{
    FOR_EACH (Pb__SubtaskSpec, subtask, cluster->subtasks)
        if (g_str_equal(subtask->task, task))
            return subtask;
    return NULL;
}

Pb__SwitchRecord *cluster_switch(const Cluster *cluster, const char *task)
{
    FOR_EACH (Pb__SwitchRecord, record, cluster->switches)
        if (g_str_equal(record->state->task, task))
            return record;
    return NULL;
}

/* What the assigned subtasks share with those of the same tasks elsewhere. */
static void add_shared(const Cluster *cluster, Pb__Assignment *assignment, Arena *arena)
{
    g_autoptr(GHashTable) tasks = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < assignment->n_subtasks; i++)
        g_hash_table_add(tasks, assignment->subtasks[i]->task);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        if (!g_hash_table_contains(tasks, subtask->task))
            continue;
        Pb__Peer *peer = message_new(arena, &pb__peer__descriptor);
        peer->task = subtask->task;
        peer->source = subtask->source;
        peer->run_id = subtask->run_id;
        MESSAGE_APPEND(arena, assignment, peers, peer);
    }
    FOR_EACH (Pb__ShardingOperator, op, cluster->operators)
        if (g_hash_table_contains(tasks, op->task))
            MESSAGE_APPEND(arena, assignment, operators, op);
}

Pb__Assignment *cluster_assignment(const Cluster *cluster, const Pb__WorkerRecord *worker,
                                   Arena *arena)
{
    Pb__Assignment *assignment = message_new(arena, &pb__assignment__descriptor);
    assignment->cluster_id = cluster->head->id;
    assignment->revision = cluster->head->revision;
    assignment->worker_name = worker->name;
    FOR_EACH (Pb__SourceSpec, source, cluster->sources)
        if (g_str_equal(source->worker_id, worker->id))
            MESSAGE_APPEND(arena, assignment, sources, source);
    FOR_EACH (Pb__SubtaskSpec, subtask, cluster->subtasks)
        if (assignment_source(assignment, subtask->source))
            MESSAGE_APPEND(arena, assignment, subtasks, subtask);
    add_shared(cluster, assignment, arena);
    return assignment;
}
