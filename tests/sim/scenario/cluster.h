/* tests/sim/scenario/cluster.h: stands in for the master and the workers of one task. Each worker
 * is a Process that runs the product's syncer and target monitor for one source, and retries as
 * worker/subtask/run.c does. An error that would pause the task fails the run. */
#pragma once
#include "tests/sim/server/binlog.h"

typedef struct Cluster Cluster;

typedef struct {
    const Server *target;
    List binlogs;
    unsigned lanes;
    const char *shard_mode; /* NULL if nothing is merged */
} TaskShape;

/* Starts a worker for each source. */
Cluster *cluster_start(const TaskShape *shape);
/* Stops the workers, waits for them, and frees what the product allocated. */
void cluster_stop(Cluster *cluster);

bool cluster_merges(const Cluster *cluster);
/* Whether every source has stored its first checkpoint. */
bool cluster_has_started(const Cluster *cluster);
/* The worker that the master has last given one of the sources to. */
Process *cluster_pick_worker(const Cluster *cluster);
/* Starts another worker for that one's source after a delay, unless it has been replaced already.
 * A move raises the generation, and a restart in place does not. */
void cluster_replace(Process *process, bool moves);
/* Asks it to finish its batch and end. One that has crashed only frees its memory. */
void cluster_stop_worker(Process *process);

/* As wait-synced. It fails the run if that takes too long. */
void cluster_await_synced(Cluster *cluster, const Binlog *binlog);
/* Thaws the workers that have been replaced, and waits until each has noticed. */
void cluster_await_old_workers(Cluster *cluster);
