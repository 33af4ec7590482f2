#include "tests/sim/scenario/cluster.h"

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "lib/db/affinity.h"
#include "shard/driver/merger.h"
#include "syncer/session/syncer.h"
#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/scenario/workload.h"
#include "worker/subtask/target_monitor.h"

#define RUN_ID "run"
#define RECOVERY_US (200 * SECOND)
#define STOP_US (3 * SECOND) /* from a stop to the abort */

typedef struct SimWorker SimWorker;

/* One source's part of the task. */
typedef struct {
    Cluster *cluster;
    Binlog *binlog;
    SourceConfig *config;
    SimWorker *latest;
    unsigned workers_so_far;
    bool has_started;
} SimSubtask;

struct SimWorker {
    Process process; /* first, so that it leads to its worker */
    SimSubtask *subtask;
    uint64_t generation;
    Cancel *stop;
    Cancel *abort;
    Syncer *syncer;
    TargetMonitor *monitor; /* NULL unless it is running */
    bool ended;
};

struct Cluster {
    TaskConfig *task;
    List subtasks;
    List workers;
    List signals; /* the fibers that stop workers */
};

static void note_started(void *subtask)
{
    ((SimSubtask *)subtask)->has_started = true;
}

/* The monitor acts on a loss by itself during an attempt. */
static void ignore_loss(G_GNUC_UNUSED void *data)
{
}

/* NULL if it was stopped. */
static GError *run_attempt(SimWorker *worker)
{
    g_autoptr(Cancel) stop = cancel_new();
    g_autoptr(Cancel) abort = cancel_new();
    cancel_watch(worker->stop, thread_pass_signal, stop);
    cancel_watch(worker->abort, thread_pass_signal, abort);
    target_monitor_begin_attempt(worker->monitor, stop, abort);
    GError *cause = NULL;
    SyncerRun run = {stop, abort, .on_started = note_started, .data = worker->subtask};
    syncer_run(worker->syncer, &run, &cause);
    g_autoptr(GError) interruption = target_monitor_end_attempt(worker->monitor);
    cancel_unwatch(worker->stop, stop);
    cancel_unwatch(worker->abort, abort);
    if (!interruption || error_is(cause, ERROR_TARGET_WENT_BACK))
        return cause;
    g_clear_error(&cause);
    return g_steal_pointer(&interruption);
}

static void run_with_retries(SimWorker *worker)
{
    for (Backoff backoff = {.min_ms = 10, .max_ms = 1000}; !cancel_fired(worker->stop);) {
        g_autoptr(GError) fault = run_attempt(worker);
        if (!fault || worker->process.crashed || error_is(fault, ERROR_CANCELLED))
            return;
        trace("its attempt ends: %s", fault->message);
        if (error_is(fault, ERROR_FENCED) && worker != worker->subtask->latest)
            return;
        if (!error_is_transient(fault))
            fail("%s pauses the task: %s", worker->process.name, fault->message);
        if (error_is(fault, ERROR_TARGET_WENT_BACK))
            syncer_forget(worker->syncer);
        else
            cancel_sleep(worker->stop, backoff_next_ms(&backoff), NULL);
    }
}

/* The master's heartbeat names the task's sources. No DDL runs until all have listed their shards.
 */
static void announce_sources(const SimWorker *worker)
{
    const Cluster *cluster = worker->subtask->cluster;
    Pb__Assignment assignment = PB__ASSIGNMENT__INIT;
    assignment.peers = pool_new(Pb__Peer *, cluster->subtasks.count);
    for (unsigned i = 0; i < cluster->subtasks.count; i++) {
        Pb__Peer peer = PB__PEER__INIT;
        peer.task = cluster->task->name;
        peer.source = ((SimSubtask *)cluster->subtasks.items[i])->config->source_id;
        peer.run_id = RUN_ID;
        assignment.peers[assignment.n_peers++] = pool_copy(&peer, sizeof peer);
    }
    shard_status_post_assignment(syncer_merger(worker->syncer)->shard_status, &assignment);
}

static void *run_worker(void *data)
{
    SimWorker *worker = data;
    SimSubtask *subtask = worker->subtask;
    const TaskConfig *task = subtask->cluster->task;
    trace("starts, with generation %" G_GUINT64_FORMAT, worker->generation);
    SyncerOptions options = {.task = task,
                             .target = &task->target,
                             .merge_hooks = &SHARD_MERGE_HOOKS,
                             .instance = task_config_instance(task, subtask->config->source_id),
                             .source = subtask->config,
                             .relay = (Relay *)subtask->binlog,
                             .run_id = RUN_ID,
                             .file_digest = "file",
                             .generation = worker->generation,
                             .ownership = ownership_new(subtask->has_started),
                             .worker = worker->process.name};
    worker->syncer = syncer_new(&options);
    announce_sources(worker);
    worker->monitor =
        target_monitor_new(&(TargetMonitorOptions){worker->syncer, .on_loss = ignore_loss}, NULL);
    run_with_retries(worker);
    target_monitor_free(g_steal_pointer(&worker->monitor));
    syncer_free(worker->syncer);
    ownership_free(options.ownership);
    worker->ended = true;
    fiber_wake(worker);
    return NULL;
}

static void start_worker(SimSubtask *subtask, uint64_t generation, int64_t delay_us)
{
    SimWorker *worker = pool_new(SimWorker, 1);
    const char *name = pool_format("%s/w%u", subtask->config->source_id, ++subtask->workers_so_far);
    *worker = (SimWorker){.process = {name, .frozen_until_us = fiber_now_us() + delay_us},
                          .subtask = subtask,
                          .generation = generation,
                          .stop = cancel_new(),
                          .abort = cancel_new()};
    fiber_start(&worker->process, name, run_worker, worker);
    subtask->latest = worker;
    list_push(&subtask->cluster->workers, worker);
}

static TaskConfig *parse_task(const TaskShape *shape)
{
    g_autoptr(GString) text = g_string_new("name: sim\ntask-mode: incremental\n");
    g_string_append_printf(text, "target-database: {host: %s, port: 3306, user: sim}\n",
                           shape->target->host);
    g_string_append_printf(text, "syncers: {all: {worker-count: %u}}\n", shape->lanes);
    if (shape->shard_mode)
        g_string_append_printf(text,
                               "shard-mode: %s\nroutes: {shards: {schema-pattern: " SCHEMA
                               ", table-pattern: 'shard_*', target-schema: " SCHEMA
                               ", target-table: " MERGED_TABLE "}}\n",
                               shape->shard_mode);
    g_string_append(text, "mysql-instances:\n");
    for (unsigned i = 0; i < shape->binlogs.count; i++)
        g_string_append_printf(text,
                               "- {source-id: %s, syncer-config-name: all, route-rules: [%s],\n"
                               "   meta: {binlog-name: " BINLOG_FILE ", binlog-pos: 4}}\n",
                               ((Binlog *)shape->binlogs.items[i])->server->host,
                               shape->shard_mode ? "shards" : "");
    GError *error = NULL;
    TaskConfig *task = task_config_parse(slice_of(text->str, text->len), "task", &error);
    if (!task)
        fail("the task file is refused: %s", error->message);
    return task;
}

static SourceConfig *parse_source(const Binlog *binlog)
{
    const char *host = binlog->server->host;
    const char *text =
        pool_format("source-id: %s\nenable-gtid: %s\nfrom: {host: %s, port: 3306, user: sim}\n",
                    host, binlog->has_gtids ? "true" : "false", host);
    GError *error = NULL;
    SourceConfig *source = source_config_parse(slice_of_string(text), "source", &error);
    if (!source)
        fail("the source file is refused: %s", error->message);
    /* It would ask each source whether it is a replica behind a balancer. */
    g_clear_pointer(&source->from.affinity, db_affinity_free);
    return source;
}

Cluster *cluster_start(const TaskShape *shape)
{
    Cluster *cluster = pool_new(Cluster, 1);
    cluster->task = parse_task(shape);
    for (unsigned i = 0; i < shape->binlogs.count; i++) {
        SimSubtask *subtask = pool_new(SimSubtask, 1);
        *subtask = (SimSubtask){cluster, shape->binlogs.items[i],
                                .config = parse_source(shape->binlogs.items[i])};
        list_push(&cluster->subtasks, subtask);
        start_worker(subtask, 1, 0);
    }
    return cluster;
}

bool cluster_merges(const Cluster *cluster)
{
    return cluster->subtasks.count > 1;
}

bool cluster_has_started(const Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->subtasks.count; i++)
        if (!((SimSubtask *)cluster->subtasks.items[i])->has_started)
            return false;
    return true;
}

Process *cluster_pick_worker(const Cluster *cluster)
{
    SimSubtask *subtask = cluster->subtasks.items[random_between(0, cluster->subtasks.count - 1)];
    return &subtask->latest->process;
}

void cluster_replace(Process *process, bool moves)
{
    SimWorker *worker = (SimWorker *)process;
    if (worker == worker->subtask->latest)
        start_worker(worker->subtask, worker->generation + moves,
                     random_duration_us(200 * MILLISECOND));
}

static bool await_end(const SimWorker *worker, int64_t timeout_us)
{
    int64_t deadline_us = fiber_now_us() + timeout_us;
    while (!worker->ended && fiber_wait(worker, deadline_us))
        continue;
    return worker->ended;
}

static void *signal_worker(void *data)
{
    SimWorker *worker = data;
    cancel_fire(worker->stop);
    if (!await_end(worker, worker->process.crashed ? 0 : STOP_US))
        cancel_fire(worker->abort);
    if (!await_end(worker, RECOVERY_US))
        fail("%s does not stop", worker->process.name);
    return NULL;
}

void cluster_stop_worker(Process *process)
{
    SimWorker *worker = (SimWorker *)process;
    list_push(&worker->subtask->cluster->signals,
              fiber_start(process, process->name, signal_worker, worker));
}

static bool is_synced(const SimWorker *worker, const BinlogPoint *end)
{
    TargetQuestion question = {.wait_ms = 5000, .applied = end};
    return worker->monitor && syncer_wait_applied(worker->syncer, end, 5000) &&
           target_monitor_confirms(worker->monitor, &question);
}

void cluster_await_synced(Cluster *cluster, const Binlog *binlog)
{
    const SimSubtask *subtask = NULL;
    for (unsigned i = 0; !subtask || subtask->binlog != binlog; i++)
        subtask = cluster->subtasks.items[i];
    BinlogPoint end = {.pos = {0, BINLOG_FILE, binlog->size}};
    g_strlcpy(end.server_uuid, binlog->server->uuid, sizeof end.server_uuid);
    int64_t deadline_us = fiber_now_us() + RECOVERY_US;
    while (!is_synced(subtask->latest, &end)) {
        if (fiber_now_us() > deadline_us)
            fail("%s is not synced, long after the last fault", binlog->server->host);
        fiber_sleep(200 * MILLISECOND);
    }
    trace("%s is synced", binlog->server->host);
}

void cluster_await_old_workers(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->workers.count; i++)
        ((SimWorker *)cluster->workers.items[i])->process.frozen_until_us = 0;
    for (unsigned i = 0; i < cluster->workers.count; i++) {
        const SimWorker *worker = cluster->workers.items[i];
        if (worker != worker->subtask->latest && !await_end(worker, RECOVERY_US))
            fail("%s goes on, long after it was replaced", worker->process.name);
    }
}

void cluster_stop(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->subtasks.count; i++)
        cluster_stop_worker(&((SimSubtask *)cluster->subtasks.items[i])->latest->process);
    for (unsigned i = 0; i < cluster->signals.count; i++)
        fiber_join(cluster->signals.items[i]);
    for (unsigned i = 0; i < cluster->workers.count; i++) {
        SimWorker *worker = cluster->workers.items[i];
        cancel_free(worker->stop);
        cancel_free(worker->abort);
    }
    for (unsigned i = 0; i < cluster->subtasks.count; i++)
        source_config_free(((SimSubtask *)cluster->subtasks.items[i])->config);
    task_config_free(cluster->task);
}
