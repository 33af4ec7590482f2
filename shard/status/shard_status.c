#include "shard/status/shard_status.h"

#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/rpc/message.h"
#include "shard/status/group_status.h"
#include "syncer/operator/operator.h"

struct Bulletin {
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

Bulletin *bulletin_new(const char *task, const char *source)
{
    Bulletin *bulletin = g_new0(Bulletin, 1);
    bulletin->task = g_strdup(task);
    bulletin->source = g_strdup(source);
    pthread_mutex_init(&bulletin->mutex, NULL);
    bulletin->notices = g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)notice_free);
    bulletin->spent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bulletin->arena = arena_new();
    bulletin->peers = g_ptr_array_new();
    bulletin->operators = g_ptr_array_new();
    return bulletin;
}

void bulletin_free(Bulletin *bulletin)
{
    g_tree_unref(bulletin->notices);
    g_hash_table_unref(bulletin->spent);
    g_ptr_array_unref(bulletin->peers);
    g_ptr_array_unref(bulletin->operators);
    arena_free(bulletin->arena);
    pthread_mutex_destroy(&bulletin->mutex);
    g_free(bulletin->task);
    g_free(bulletin->source);
    g_free(bulletin);
}

void bulletin_post_assignment(Bulletin *bulletin, const Pb__Assignment *assignment)
{
    LOCK_SCOPE(&bulletin->mutex);
    g_ptr_array_set_size(bulletin->peers, 0);
    g_ptr_array_set_size(bulletin->operators, 0);
    arena_reset(bulletin->arena);
    for (size_t i = 0; i < assignment->n_peers; i++)
        if (g_str_equal(assignment->peers[i]->task, bulletin->task))
            g_ptr_array_add(bulletin->peers, message_copy(bulletin->arena, assignment->peers[i]));
    for (size_t i = 0; i < assignment->n_operators; i++)
        if (g_str_equal(assignment->operators[i]->task, bulletin->task))
            g_ptr_array_add(bulletin->operators,
                            message_copy(bulletin->arena, assignment->operators[i]));
}

GHashTable *bulletin_copy_peers(Bulletin *bulletin)
{
    GHashTable *peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    LOCK_SCOPE(&bulletin->mutex);
    for (guint i = 0; i < bulletin->peers->len; i++) {
        const Pb__Peer *peer = bulletin->peers->pdata[i];
        g_hash_table_insert(peers, g_strdup(peer->source), g_strdup(peer->run_id));
    }
    return peers;
}

GPtrArray *bulletin_copy_operators(Bulletin *bulletin)
{
    GPtrArray *operators = g_ptr_array_new_with_free_func((GDestroyNotify)operator_free);
    LOCK_SCOPE(&bulletin->mutex);
    for (guint i = 0; i < bulletin->operators->len; i++) {
        const Pb__ShardingOperator *record = bulletin->operators->pdata[i];
        if (g_hash_table_contains(bulletin->spent, record->id))
            continue;
        g_autoptr(GError) damage = NULL;
        Operator *op = operator_from_json(record->id, record->request, &damage);
        if (op)
            g_ptr_array_add(operators, op);
        else
            log_error("[sql-operator] task %s: %s", bulletin->task, damage->message);
    }
    return operators;
}

void bulletin_post_spent(Bulletin *bulletin, const char *operator_id)
{
    LOCK_SCOPE(&bulletin->mutex);
    g_hash_table_add(bulletin->spent, g_strdup(operator_id));
}

GPtrArray *bulletin_copy_spent(Bulletin *bulletin)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    LOCK_SCOPE(&bulletin->mutex);
    for (guint i = 0; i < bulletin->operators->len; i++) {
        const Pb__ShardingOperator *record = bulletin->operators->pdata[i];
        if (g_hash_table_contains(bulletin->spent, record->id))
            g_ptr_array_add(ids, g_strdup(record->id));
    }
    return ids;
}

void bulletin_post_group(Bulletin *bulletin, const Group *group)
{
    g_autofree char *target = table_name_format(&group->target);
    Notice *notice = notice_new(group, bulletin->task, bulletin->source);
    LOCK_SCOPE(&bulletin->mutex);
    if (notice)
        g_tree_insert(bulletin->notices, g_steal_pointer(&target), notice);
    else
        g_tree_remove(bulletin->notices, target);
}

void bulletin_forget_groups(Bulletin *bulletin)
{
    LOCK_SCOPE(&bulletin->mutex);
    g_tree_remove_all(bulletin->notices);
}

bool bulletin_is_parked(Bulletin *bulletin, const TableName *target)
{
    LOCK_SCOPE(&bulletin->mutex);
    if (target) {
        g_autofree char *name = table_name_format(target);
        const Notice *notice = g_tree_lookup(bulletin->notices, name);
        return notice && notice_is_parked(notice);
    }
    for (GTreeNode *at = g_tree_node_first(bulletin->notices); at; at = g_tree_node_next(at))
        if (notice_is_parked(g_tree_node_value(at)))
            return true;
    return false;
}

char *bulletin_find_obstacle(Bulletin *bulletin, const BinlogPoint *end)
{
    char *obstacle = NULL;
    LOCK_SCOPE(&bulletin->mutex);
    for (GTreeNode *at = g_tree_node_first(bulletin->notices); at && !obstacle;
         at = g_tree_node_next(at))
        obstacle = notice_find_obstacle(g_tree_node_value(at), end);
    return obstacle;
}

void bulletin_report(Bulletin *bulletin, Arena *arena, Pb__SubTaskStatus *status)
{
    LOCK_SCOPE(&bulletin->mutex);
    for (GTreeNode *at = g_tree_node_first(bulletin->notices); at; at = g_tree_node_next(at))
        notice_report(g_tree_node_value(at), arena, status);
}
