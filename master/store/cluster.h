/* All that the operator asked for, as of one moment: workers, the sources bound to them, and
 * subtasks. The master keeps nothing between calls; each reads a Cluster of its own. Every change
 * also rewrites one head record, on condition that it is as it was read, so changes are serial and
 * the head's revision orders them. */
#pragma once
#include "master/store/store.h"
#include "proto/store.pb-c.h"
#include "proto/worker.pb-c.h"

typedef struct {
    Arena *arena; /* holds the records, and whatever else should live as long */
    Pb__ClusterHead *head;
    GPtrArray *workers;   /* Pb__WorkerRecord */
    GPtrArray *sources;   /* Pb__SourceSpec, each bound to one of workers */
    GPtrArray *subtasks;  /* Pb__SubtaskSpec, each on one of sources */
    GPtrArray *operators; /* Pb__ShardingOperator, oldest first, each for a task in subtasks */
    GPtrArray *switches;  /* Pb__SwitchRecord */
    GArray *entries;      /* what was read */
} Cluster;

Cluster *cluster_load(Store *store, GError **error);
/* Only the head and the workers, which is cheap. */
Cluster *cluster_load_roster(Store *store, GError **error);
void cluster_free(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* Changes, adds and removes records, or refuses. Does no I/O, and may be called more than once. */
typedef bool (*ClusterEdit)(Cluster *cluster, void *data, GError **error);
/* Loads, edits and saves what differs, again if another change came first. Returns the result. */
Cluster *cluster_update(Store *store, ClusterEdit edit, void *data, GError **error);

/* These six return NULL if there is none. */
Pb__WorkerRecord *cluster_worker(const Cluster *cluster, const char *id);
Pb__WorkerRecord *cluster_worker_named(const Cluster *cluster, const char *name);
Pb__WorkerRecord *cluster_worker_of(const Cluster *cluster, const Pb__SourceSpec *source);
Pb__SourceSpec *cluster_source(const Cluster *cluster, const char *id);
/* With a NULL task, any of the source's. */
Pb__SubtaskSpec *cluster_subtask(const Cluster *cluster, const char *source, const char *task);

/* Any of the task's subtasks, or NULL. */
Pb__SubtaskSpec *cluster_task(const Cluster *cluster, const char *task);
Pb__SwitchRecord *cluster_switch(const Cluster *cluster, const char *task);

/* What that worker should be doing. It is in arena, and points into the cluster. */
Pb__Assignment *cluster_assignment(const Cluster *cluster, const Pb__WorkerRecord *worker,
                                   Arena *arena);
