#include "master/task/throttles.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/daemon/throttle_message.h"
#include "lib/rpc/message.h"
#include "lib/throttle/shares.h"

enum {
    FIRST_REPORTS_MS = 1500, /* by then each of a task's sources has been heard of */
    SILENCE_MS = 5000,
};

/* A source, or else a job of the master's. */
typedef struct {
    char *source_id;
    ThrottleUse use;
    Throttle *throttle;
    int64_t since_ms; /* its last report, or when the job joined */
    double share;
} Party;

typedef struct {
    GArray *parties;
    int64_t made_ms;
} TaskParties;

struct Throttles {
    Store *store;
    pthread_mutex_t refresh_lock; /* so that older limits never replace newer ones; taken first */
    pthread_mutex_t lock;
    GHashTable *tasks; /* a name to its TaskParties */
};

static void party_clear(void *party)
{
    g_free(((Party *)party)->source_id);
}

static void task_parties_free(void *task)
{
    g_array_unref(((TaskParties *)task)->parties);
    g_free(task);
}

Throttles *throttles_new(Store *store)
{
    Throttles *throttles = g_new(Throttles, 1);
    *throttles = (Throttles){.store = store, .tasks = string_map_new(task_parties_free)};
    pthread_mutex_init(&throttles->refresh_lock, NULL);
    pthread_mutex_init(&throttles->lock, NULL);
    return throttles;
}

void throttles_free(Throttles *throttles)
{
    g_hash_table_unref(throttles->tasks);
    pthread_mutex_destroy(&throttles->lock);
    pthread_mutex_destroy(&throttles->refresh_lock);
    g_free(throttles);
}

Throttle *throttles_make(const StoredTask *task)
{
    Throttle *throttle = throttle_new(&task->config->throttle.limits);
    FOR_EACH (const SourceConfig, source, task->sources)
        if (source)
            throttle_watch_source(throttle, source->source_id, &source->from);
    throttle_watch_target(throttle, &task->config->target);
    throttle_watch_replicas(throttle, task->config->throttle.replicas);
    return throttle;
}

/* The functions from here to add_job need the lock. */

static TaskParties *task_named(Throttles *throttles, const char *name)
{
    TaskParties *task = g_hash_table_lookup(throttles->tasks, name);
    if (task)
        return task;
    task = g_new(TaskParties, 1);
    *task = (TaskParties){ARRAY_OF(Party), clock_now_ms()};
    g_array_set_clear_func(task->parties, party_clear);
    g_hash_table_insert(throttles->tasks, g_strdup(name), task);
    return task;
}

static Party *party_at(const TaskParties *task, guint index)
{
    return &g_array_index(task->parties, Party, index);
}

static Party *source_named(TaskParties *task, const char *id)
{
    for (guint i = 0; i < task->parties->len; i++)
        if (g_strcmp0(party_at(task, i)->source_id, id) == 0)
            return party_at(task, i);
    g_array_append_vals(task->parties, &(Party){.source_id = g_strdup(id)}, 1);
    return party_at(task, task->parties->len - 1);
}

static gboolean drop_silent(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused)
{
    TaskParties *task = data;
    for (guint i = task->parties->len; i-- > 0;)
        if (party_at(task, i)->source_id &&
            clock_now_ms() - party_at(task, i)->since_ms > SILENCE_MS)
            g_array_remove_index(task->parties, i);
    return task->parties->len == 0;
}

static void divide(TaskParties *task)
{
    g_autofree Claimant *claimants = g_new0(Claimant, task->parties->len);
    for (guint i = 0; i < task->parties->len; i++) {
        const Party *party = party_at(task, i);
        claimants[i].use = party->throttle ? throttle_use(party->throttle) : party->use;
        claimants[i].gives_way = party->throttle != NULL;
    }
    shares_divide(claimants, task->parties->len);
    for (guint i = 0; i < task->parties->len; i++) {
        Party *party = party_at(task, i);
        party->share = claimants[i].share;
        if (party->throttle)
            throttle_set_share(party->throttle, party->share);
    }
}

static void add_job(Throttles *throttles, const char *name, Throttle *throttle)
{
    LOCK_SCOPE(&throttles->lock);
    TaskParties *task = task_named(throttles, name);
    g_array_append_vals(task->parties, &(Party){.throttle = throttle, .since_ms = clock_now_ms()},
                        1);
    divide(task);
}

bool throttles_join(Throttles *throttles, const char *task, Throttle *throttle, GError **error)
{
    add_job(throttles, task, throttle);
    return throttles_refresh(throttles, task, error);
}

void throttles_leave(Throttles *throttles, const char *name, Throttle *throttle)
{
    LOCK_SCOPE(&throttles->lock);
    TaskParties *task = task_named(throttles, name);
    for (guint i = task->parties->len; i-- > 0;)
        if (party_at(task, i)->throttle == throttle)
            g_array_remove_index(task->parties, i);
}

bool throttles_refresh(Throttles *throttles, const char *name, GError **error)
{
    LOCK_SCOPE(&throttles->refresh_lock);
    g_autoptr(Cluster) cluster = cluster_load(throttles->store, error);
    const Pb__SubtaskSpec *spec = cluster ? cluster_task(cluster, name) : NULL;
    if (!spec)
        return cluster != NULL;
    g_autoptr(TaskConfig) config = task_config_parse(slice_of_string(spec->config), name, error);
    if (!config)
        return false;
    ThrottleLimits limits = throttle_limits_with(&config->throttle, spec->throttle);
    LOCK_SCOPE(&throttles->lock);
    const TaskParties *task = task_named(throttles, name);
    for (guint i = 0; i < task->parties->len; i++)
        if (party_at(task, i)->throttle)
            throttle_set_limits(party_at(task, i)->throttle, &limits);
    return true;
}

ThrottleHold throttles_hold(Throttles *throttles, const char *name)
{
    LOCK_SCOPE(&throttles->lock);
    const TaskParties *task = g_hash_table_lookup(throttles->tasks, name);
    ThrottleHold hold = {0};
    for (guint i = 0; task && i < task->parties->len && hold.reason == HOLD_NONE; i++)
        hold = throttle_hold(party_at(task, i)->throttle);
    return hold;
}

static uint64_t seconds_of_oldest_job(const TaskParties *task)
{
    for (guint i = 0; i < task->parties->len; i++)
        if (party_at(task, i)->throttle)
            return (uint64_t)(clock_now_ms() - party_at(task, i)->since_ms) / 1000;
    return 0;
}

void throttles_share(Throttles *throttles, const Pb__HeartbeatRequest *request, Arena *arena,
                     Pb__HeartbeatResponse *reply)
{
    LOCK_SCOPE(&throttles->lock);
    g_hash_table_foreach_remove(throttles->tasks, drop_silent, NULL);
    for (size_t i = 0; i < request->n_rateuses; i++) {
        const Pb__RateUse *use = request->rateuses[i];
        Party *party = source_named(task_named(throttles, use->task), use->source);
        party->use = (ThrottleUse){use->fraction, use->waits};
        party->since_ms = clock_now_ms();
    }
    for (size_t i = 0; i < request->n_rateuses; i++) {
        const Pb__RateUse *use = request->rateuses[i];
        TaskParties *task = task_named(throttles, use->task);
        uint64_t seconds = seconds_of_oldest_job(task);
        reply->checkseconds = MAX(reply->checkseconds, seconds);
        if (clock_now_ms() - task->made_ms < FIRST_REPORTS_MS)
            continue;
        divide(task);
        Pb__RateShare *entry = message_new(arena, &pb__rate_share__descriptor);
        entry->task = message_string(arena, use->task);
        entry->source = message_string(arena, use->source);
        entry->share = source_named(task, use->source)->share;
        MESSAGE_APPEND(arena, reply, rateshares, entry);
    }
}
