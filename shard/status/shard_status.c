#include "shard/status/shard_status.h"

#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/rpc/message.h"
#include "shard/status/group_status.h"
#include "syncer/operator/operator.h"

struct ShardStatus {
    char *task;
    char *source;
    pthread_mutex_t mutex;
    GTree *notices; /* Notice, by the target's formatted name */
    GHashTable *spent;
    Arena *arena;         /* holds the records of the next two */
    GPtrArray *peers;     /* Pb__Peer */
    GPtrArray *operators; /* Pb__ShardingOperator */
};

static int compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

ShardStatus *shard_status_new(const char *task, const char *source)
{
    ShardStatus *shared = g_new0(ShardStatus, 1);
    shared->task = g_strdup(task);
    shared->source = g_strdup(source);
    pthread_mutex_init(&shared->mutex, NULL);
    shared->notices =
        g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)group_status_free);
    shared->spent = string_map_new(NULL);
    shared->arena = arena_new();
    shared->peers = g_ptr_array_new();
    shared->operators = g_ptr_array_new();
    return shared;
}

void shard_status_free(ShardStatus *shared)
{
    g_tree_unref(shared->notices);
    g_hash_table_unref(shared->spent);
    g_ptr_array_unref(shared->peers);
    g_ptr_array_unref(shared->operators);
    arena_free(shared->arena);
    pthread_mutex_destroy(&shared->mutex);
    g_free(shared->task);
    g_free(shared->source);
    g_free(shared);
}

void shard_status_post_assignment(ShardStatus *shared, const Pb__Assignment *assignment)
{
    LOCK_SCOPE(&shared->mutex);
    g_ptr_array_set_size(shared->peers, 0);
    g_ptr_array_set_size(shared->operators, 0);
    arena_reset(shared->arena);
    for (size_t i = 0; i < assignment->n_peers; i++)
        if (g_str_equal(assignment->peers[i]->task, shared->task))
            g_ptr_array_add(shared->peers, message_copy(shared->arena, assignment->peers[i]));
    for (size_t i = 0; i < assignment->n_operators; i++)
        if (g_str_equal(assignment->operators[i]->task, shared->task))
            g_ptr_array_add(shared->operators,
                            message_copy(shared->arena, assignment->operators[i]));
}

GHashTable *shard_status_copy_peers(ShardStatus *shared)
{
    GHashTable *peers = string_map_new(g_free);
    LOCK_SCOPE(&shared->mutex);
    FOR_EACH (const Pb__Peer, peer, shared->peers)
        g_hash_table_insert(peers, g_strdup(peer->source), g_strdup(peer->run_id));
    return peers;
}

GPtrArray *shard_status_copy_operators(ShardStatus *shared)
{
    GPtrArray *operators = POINTERS_FREED_BY(operator_free);
    LOCK_SCOPE(&shared->mutex);
    FOR_EACH (const Pb__ShardingOperator, record, shared->operators) {
        if (g_hash_table_contains(shared->spent, record->id))
            continue;
        g_autoptr(GError) damage = NULL;
        Operator *op = operator_from_json(record->id, record->request, &damage);
        if (op)
            g_ptr_array_add(operators, op);
        else
            log_error("[sql-operator] task %s: %s", shared->task, damage->message);
    }
    return operators;
}

void shard_status_post_spent(ShardStatus *shared, const char *operator_id)
{
    LOCK_SCOPE(&shared->mutex);
    g_hash_table_add(shared->spent, g_strdup(operator_id));
}

GPtrArray *shard_status_copy_spent(ShardStatus *shared)
{
    GPtrArray *ids = strings_new();
    LOCK_SCOPE(&shared->mutex);
    FOR_EACH (const Pb__ShardingOperator, record, shared->operators)
        if (g_hash_table_contains(shared->spent, record->id))
            g_ptr_array_add(ids, g_strdup(record->id));
    return ids;
}

void shard_status_post_group(ShardStatus *shared, const Group *group)
{
    g_autofree char *target = table_name_format(&group->target);
    GroupStatus *shown = group_status_new(group, shared->task, shared->source);
    LOCK_SCOPE(&shared->mutex);
    if (shown)
        g_tree_insert(shared->notices, g_steal_pointer(&target), shown);
    else
        g_tree_remove(shared->notices, target);
}

void shard_status_forget_groups(ShardStatus *shared)
{
    LOCK_SCOPE(&shared->mutex);
    g_tree_remove_all(shared->notices);
}

bool shard_status_is_parked(ShardStatus *shared, const TableName *target)
{
    LOCK_SCOPE(&shared->mutex);
    if (target) {
        g_autofree char *name = table_name_format(target);
        const GroupStatus *shown = g_tree_lookup(shared->notices, name);
        return shown && group_status_is_parked(shown);
    }
    for (GTreeNode *at = g_tree_node_first(shared->notices); at; at = g_tree_node_next(at))
        if (group_status_is_parked(g_tree_node_value(at)))
            return true;
    return false;
}

char *shard_status_find_obstacle(ShardStatus *shared, const BinlogPoint *end)
{
    char *obstacle = NULL;
    LOCK_SCOPE(&shared->mutex);
    for (GTreeNode *at = g_tree_node_first(shared->notices); at && !obstacle;
         at = g_tree_node_next(at))
        obstacle = group_status_find_obstacle(g_tree_node_value(at), end);
    return obstacle;
}

void shard_status_report(ShardStatus *shared, Arena *arena, Pb__SubTaskStatus *status)
{
    LOCK_SCOPE(&shared->mutex);
    for (GTreeNode *at = g_tree_node_first(shared->notices); at; at = g_tree_node_next(at))
        group_status_report(g_tree_node_value(at), arena, status);
}
