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
    ShardStatus *shard_status = g_new0(ShardStatus, 1);
    shard_status->task = g_strdup(task);
    shard_status->source = g_strdup(source);
    pthread_mutex_init(&shard_status->mutex, NULL);
    shard_status->notices =
        g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)group_status_free);
    shard_status->spent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    shard_status->arena = arena_new();
    shard_status->peers = g_ptr_array_new();
    shard_status->operators = g_ptr_array_new();
    return shard_status;
}

void shard_status_free(ShardStatus *shard_status)
{
    g_tree_unref(shard_status->notices);
    g_hash_table_unref(shard_status->spent);
    g_ptr_array_unref(shard_status->peers);
    g_ptr_array_unref(shard_status->operators);
    arena_free(shard_status->arena);
    pthread_mutex_destroy(&shard_status->mutex);
    g_free(shard_status->task);
    g_free(shard_status->source);
    g_free(shard_status);
}

void shard_status_post_assignment(ShardStatus *shard_status, const Pb__Assignment *assignment)
{
    LOCK_SCOPE(&shard_status->mutex);
    g_ptr_array_set_size(shard_status->peers, 0);
    g_ptr_array_set_size(shard_status->operators, 0);
    arena_reset(shard_status->arena);
    for (size_t i = 0; i < assignment->n_peers; i++)
        if (g_str_equal(assignment->peers[i]->task, shard_status->task))
            g_ptr_array_add(shard_status->peers,
                            message_copy(shard_status->arena, assignment->peers[i]));
    for (size_t i = 0; i < assignment->n_operators; i++)
        if (g_str_equal(assignment->operators[i]->task, shard_status->task))
            g_ptr_array_add(shard_status->operators,
                            message_copy(shard_status->arena, assignment->operators[i]));
}

GHashTable *shard_status_copy_peers(ShardStatus *shard_status)
{
    GHashTable *peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    LOCK_SCOPE(&shard_status->mutex);
    for (guint i = 0; i < shard_status->peers->len; i++) {
        const Pb__Peer *peer = shard_status->peers->pdata[i];
        g_hash_table_insert(peers, g_strdup(peer->source), g_strdup(peer->run_id));
    }
    return peers;
}

GPtrArray *shard_status_copy_operators(ShardStatus *shard_status)
{
    GPtrArray *operators = g_ptr_array_new_with_free_func((GDestroyNotify)operator_free);
    LOCK_SCOPE(&shard_status->mutex);
    for (guint i = 0; i < shard_status->operators->len; i++) {
        const Pb__ShardingOperator *record = shard_status->operators->pdata[i];
        if (g_hash_table_contains(shard_status->spent, record->id))
            continue;
        g_autoptr(GError) damage = NULL;
        Operator *op = operator_from_json(record->id, record->request, &damage);
        if (op)
            g_ptr_array_add(operators, op);
        else
            log_error("[sql-operator] task %s: %s", shard_status->task, damage->message);
    }
    return operators;
}

void shard_status_post_spent(ShardStatus *shard_status, const char *operator_id)
{
    LOCK_SCOPE(&shard_status->mutex);
    g_hash_table_add(shard_status->spent, g_strdup(operator_id));
}

GPtrArray *shard_status_copy_spent(ShardStatus *shard_status)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    LOCK_SCOPE(&shard_status->mutex);
    for (guint i = 0; i < shard_status->operators->len; i++) {
        const Pb__ShardingOperator *record = shard_status->operators->pdata[i];
        if (g_hash_table_contains(shard_status->spent, record->id))
            g_ptr_array_add(ids, g_strdup(record->id));
    }
    return ids;
}

void shard_status_post_group(ShardStatus *shard_status, const Group *group)
{
    g_autofree char *target = table_name_format(&group->target);
    GroupStatus *group_status = group_status_new(group, shard_status->task, shard_status->source);
    LOCK_SCOPE(&shard_status->mutex);
    if (group_status)
        g_tree_insert(shard_status->notices, g_steal_pointer(&target), group_status);
    else
        g_tree_remove(shard_status->notices, target);
}

void shard_status_forget_groups(ShardStatus *shard_status)
{
    LOCK_SCOPE(&shard_status->mutex);
    g_tree_remove_all(shard_status->notices);
}

bool shard_status_is_parked(ShardStatus *shard_status, const TableName *target)
{
    LOCK_SCOPE(&shard_status->mutex);
    if (target) {
        g_autofree char *name = table_name_format(target);
        const GroupStatus *group_status = g_tree_lookup(shard_status->notices, name);
        return group_status && group_status_is_parked(group_status);
    }
    for (GTreeNode *at = g_tree_node_first(shard_status->notices); at; at = g_tree_node_next(at))
        if (group_status_is_parked(g_tree_node_value(at)))
            return true;
    return false;
}

char *shard_status_find_obstacle(ShardStatus *shard_status, const BinlogPoint *end)
{
    char *obstacle = NULL;
    LOCK_SCOPE(&shard_status->mutex);
    for (GTreeNode *at = g_tree_node_first(shard_status->notices); at && !obstacle;
         at = g_tree_node_next(at))
        obstacle = group_status_find_obstacle(g_tree_node_value(at), end);
    return obstacle;
}

void shard_status_report(ShardStatus *shard_status, Arena *arena, Pb__SubTaskStatus *status)
{
    LOCK_SCOPE(&shard_status->mutex);
    for (GTreeNode *at = g_tree_node_first(shard_status->notices); at; at = g_tree_node_next(at))
        group_status_report(g_tree_node_value(at), arena, status);
}
