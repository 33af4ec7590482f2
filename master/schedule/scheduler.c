#include "master/schedule/scheduler.h"

#include "lib/rpc/message.h"

Pb__WorkerRecord *scheduler_worker_at(const Cluster *cluster, const char *address)
{
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers)
        if (g_str_equal(worker->address, address))
            return worker;
    return NULL;
}

Pb__WorkerRecord *scheduler_admit(Cluster *cluster, const char *name, const char *address)
{
    Pb__WorkerRecord *worker = cluster_worker_named(cluster, name);
    if (!worker)
        worker = scheduler_worker_at(cluster, address);
    if (!worker) {
        g_autofree char *id = g_uuid_string_random();
        worker = message_new(cluster->arena, &pb__worker_record__descriptor);
        worker->id = message_string(cluster->arena, id);
        g_ptr_array_add(cluster->workers, worker);
    }
    worker->name = message_string(cluster->arena, name);
    worker->address = message_string(cluster->arena, address);
    worker->offline = false;
    return worker;
}

bool scheduler_worker_is(const Pb__WorkerRecord *worker, const char *selector)
{
    return g_str_equal(worker->address, selector) || g_str_equal(worker->name, selector);
}

Pb__WorkerRecord *scheduler_find_worker(const Cluster *cluster, const char *selector)
{
    Pb__WorkerRecord *named = cluster_worker_named(cluster, selector);
    return named ? named : scheduler_worker_at(cluster, selector);
}

unsigned scheduler_load(const Cluster *cluster, const Pb__WorkerRecord *worker)
{
    unsigned load = 0;
    FOR_EACH (const Pb__SourceSpec, source, cluster->sources)
        load += g_str_equal(source->worker_id, worker->id);
    return load;
}

Pb__WorkerRecord *scheduler_pick(const Cluster *cluster, GPtrArray *candidates)
{
    Pb__WorkerRecord *best = NULL;
    unsigned best_load = 0;
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers) {
        if (!g_ptr_array_find_with_equal_func(candidates, worker->id, g_str_equal, NULL))
            continue;
        unsigned load = scheduler_load(cluster, worker);
        if (!best || load < best_load ||
            (load == best_load && strcmp(worker->address, best->address) < 0)) {
            best = worker;
            best_load = load;
        }
    }
    return best;
}

uint64_t scheduler_next_generation(Cluster *cluster, SchedulerTime now)
{
    cluster->head->generation = MAX(cluster->head->generation + 1, (uint64_t)MAX(now.unix_us, 0));
    return cluster->head->generation;
}

void scheduler_bind(Cluster *cluster, Pb__SourceSpec *source, const Pb__WorkerRecord *worker,
                    SchedulerTime now)
{
    source->worker_id = worker->id;
    source->generation = scheduler_next_generation(cluster, now);
}

void scheduler_supersede(Cluster *cluster, const Pb__WorkerRecord *worker, bool moved,
                         SchedulerTime now)
{
    /* A source's own generation makes the worker verify its relay, which needs the source. */
    for (guint i = 0; moved && i < cluster->sources->len; i++) {
        Pb__SourceSpec *source = g_ptr_array_index(cluster->sources, i);
        if (g_str_equal(source->worker_id, worker->id))
            scheduler_bind(cluster, source, worker, now);
    }
    FOR_EACH (Pb__SubtaskSpec, subtask, cluster->subtasks) {
        const Pb__SourceSpec *source = cluster_source(cluster, subtask->source);
        if (!g_str_equal(source->worker_id, worker->id))
            continue;
        /* Not by the clock: a restart must not take the task back from a cluster that imported it.
         */
        subtask->generation = MAX(subtask->generation, source->generation) + 1;
        cluster->head->generation = MAX(cluster->head->generation, subtask->generation);
    }
}

WorkerHealth scheduler_health(const Pb__WorkerRecord *worker, Liveness *liveness, SchedulerTime now)
{
    return liveness_judge(liveness, worker->id, worker->keepalive_seconds, now.monotonic_ms);
}

GPtrArray *scheduler_mark_lost(Cluster *cluster, Liveness *liveness, SchedulerTime now)
{
    GPtrArray *lost = g_ptr_array_new();
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers) {
        if (!worker->offline && scheduler_health(worker, liveness, now) == WORKER_LOST) {
            worker->offline = true;
            g_ptr_array_add(lost, worker);
        }
    }
    return lost;
}

GPtrArray *scheduler_rescue(Cluster *cluster, Liveness *liveness, SchedulerTime now)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    FOR_EACH (Pb__WorkerRecord, worker, cluster->workers)
        if (!worker->offline && scheduler_health(worker, liveness, now) == WORKER_ALIVE)
            g_ptr_array_add(candidates, worker->id);
    GPtrArray *moved = g_ptr_array_new();
    for (guint i = 0; candidates->len > 0 && i < cluster->sources->len; i++) {
        Pb__SourceSpec *source = g_ptr_array_index(cluster->sources, i);
        if (source->pinned || !cluster_worker_of(cluster, source)->offline)
            continue;
        scheduler_bind(cluster, source, scheduler_pick(cluster, candidates), now);
        g_ptr_array_add(moved, source);
    }
    return moved;
}
