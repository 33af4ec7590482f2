#include "master/task/sharding_operator.h"

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "syncer/operator/operator_message.h"

void sharding_operator_log(const GPtrArray *records, const char *what)
{
    FOR_EACH (const Pb__ShardingOperator, record, records) {
        g_autoptr(Operator) op = operator_from_json(record->id, record->request, NULL);
        if (op)
            operator_log(op, record->task, what);
    }
}

typedef struct {
    const char *task;
    const char *pattern; /* of the operator that goes, in that task */
    char *const *ids;    /* of others that go; of any task if there is none */
    size_t id_count;
    const Operator *added;
    GPtrArray *removed;
} OperatorEdit;

static bool goes(const OperatorEdit *change, const Pb__ShardingOperator *record)
{
    if (change->task && !g_str_equal(record->task, change->task))
        return false;
    for (size_t i = 0; i < change->id_count; i++)
        if (g_str_equal(record->id, change->ids[i]))
            return true;
    return g_strcmp0(record->pattern, change->pattern) == 0;
}

static bool add(Cluster *cluster, const OperatorEdit *change, GError **error)
{
    g_autoptr(GPtrArray) subtasks = jobs_select(cluster, change->task, NULL, 0, error);
    if (!subtasks)
        return false;
    g_autofree char *request = operator_to_json(change->added);
    if (!request)
        return error_set(error, ERROR_SQL_OPERATION, "the pattern is not UTF-8");
    Pb__ShardingOperator *record = message_new(cluster->arena, &pb__sharding_operator__descriptor);
    record->task = message_string(cluster->arena, change->task);
    record->id = message_string(cluster->arena, change->added->id);
    record->pattern = message_string(cluster->arena, change->added->pattern);
    record->request = message_string(cluster->arena, request);
    record->revision = cluster->head->revision;
    g_ptr_array_add(cluster->operators, record);
    return true;
}

static bool edit(Cluster *cluster, void *data, GError **error)
{
    const OperatorEdit *change = data;
    g_ptr_array_set_size(change->removed, 0);
    for (guint i = cluster->operators->len; i > 0; i--)
        if (goes(change, cluster->operators->pdata[i - 1]))
            g_ptr_array_add(change->removed, g_ptr_array_remove_index(cluster->operators, i - 1));
    return !change->added || add(cluster, change, error);
}

/* why is for the log. Sets *found, which may be NULL, to whether any has gone. */
static Cluster *apply(Store *store, OperatorEdit change, const char *why, bool *found,
                      GError **error)
{
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    change.removed = removed;
    Cluster *cluster = cluster_update(store, edit, &change, error);
    if (cluster)
        sharding_operator_log(removed, why);
    if (found)
        *found = removed->len > 0;
    return cluster;
}

static bool push_one(Job *job, const void *cluster, GError **error)
{
    return job_push(job, cluster, error);
}

static bool push(const ShardingScope *scope, const Cluster *cluster, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, scope->task, NULL, 0, error);
    if (!jobs)
        return false;
    jobs_run(jobs, push_one, cluster, scope->cancel);
    FOR_EACH (const Job, job, jobs)
        if (job->error)
            g_string_append_printf(scope->warnings,
                                   "\nthe worker of source %s learns of it when it is back: %s",
                                   job->subject->source, job->error->message);
    return true;
}

bool sharding_operator_put(const ShardingScope *scope, const Pb__OperatorRequest *request,
                           GError **error)
{
    OperatorRequest wanted = operator_read_message(request);
    g_autoptr(Operator) op = operator_new(&wanted, error);
    if (!op)
        return false;
    OperatorEdit change = {.task = scope->task, .pattern = op->pattern, .added = op};
    g_autoptr(Cluster) cluster = apply(scope->store, change, "removed (replaced)", NULL, error);
    if (!cluster)
        return false;
    operator_log(op, scope->task, "set (sharding)");
    return push(scope, cluster, error);
}

bool sharding_operator_forget(Store *store, char *const *ids, size_t count, GError **error)
{
    if (count == 0)
        return true;
    OperatorEdit change = {.ids = ids, .id_count = count};
    g_autoptr(Cluster) cluster = apply(store, change, "removed (matched)", NULL, error);
    return cluster != NULL;
}

static bool has_operators(const Cluster *cluster, const char *task)
{
    FOR_EACH (const Pb__ShardingOperator, operator, cluster->operators)
        if (g_str_equal(operator->task, task))
            return true;
    return false;
}

static bool collect_spent(Job *job, const void *store, GError **error)
{
    if (!job_call(job, "ListSpent", &(Pb__Nothing)PB__NOTHING__INIT, JOB_QUICK_MS, error))
        return false;
    const Pb__SpentOperators *spent = job->reply;
    return sharding_operator_forget((Store *)store, spent->ids, spent->n_ids, error);
}

/* The store without the used operators that the next heartbeats would report. A silent worker
 * reports later. */
static Cluster *load_pending(const ShardingScope *scope, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(scope->store, error);
    if (!cluster || !has_operators(cluster, scope->task))
        return g_steal_pointer(&cluster);
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, scope->task, NULL, 0, error);
    if (!jobs)
        return NULL;
    jobs_run(jobs, collect_spent, scope->store, scope->cancel);
    return cluster_load(scope->store, error);
}

bool sharding_operator_revert(const ShardingScope *scope, const Pb__OperatorRequest *request,
                              bool *found, GError **error)
{
    g_autoptr(Cluster) before = load_pending(scope, error);
    OperatorEdit change = {
        .task = scope->task, .pattern = request->pattern, .ids = &request->id, .id_count = 1};
    g_autoptr(Cluster) after =
        before ? apply(scope->store, change, "removed (reverted)", found, error) : NULL;
    return after && (!*found || push(scope, after, error));
}

GPtrArray *sharding_operator_list(const ShardingScope *scope, Arena *arena, GError **error)
{
    g_autoptr(Cluster) cluster = load_pending(scope, error);
    if (!cluster)
        return NULL;
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    FOR_EACH (const Pb__ShardingOperator, record, cluster->operators) {
        if (!g_str_equal(record->task, scope->task))
            continue;
        g_autoptr(Operator) op = operator_from_json(record->id, record->request, error);
        if (!op)
            return NULL;
        Pb__PendingOperator *entry = operator_describe(op, arena);
        entry->sharding = true;
        g_ptr_array_add(list, entry);
    }
    return g_steal_pointer(&list);
}

void sharding_operator_drop_orphans(Cluster *cluster, GPtrArray *dropped)
{
    g_ptr_array_set_size(dropped, 0);
    for (guint i = cluster->operators->len; i > 0; i--) {
        const Pb__ShardingOperator *record = cluster->operators->pdata[i - 1];
        if (!cluster_task(cluster, record->task))
            g_ptr_array_add(dropped, g_ptr_array_remove_index(cluster->operators, i - 1));
    }
}
