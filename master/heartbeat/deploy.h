/* DM 1.0's way of making a cluster. The master's file binds each source to a worker, and the
 * worker's file describes the source. Such a worker joins no master, so the master visits it and
 * takes its answer as a heartbeat. */
#pragma once
#include "master/api/api.h"

/* The address that deployments, which are Deployment, give for a source; NULL if none. */
const char *deploy_worker_of(const GPtrArray *deployments, const char *source_id);
/* Adds or replaces the source that a worker's heartbeat offers, bound to that worker. Changes
 * nothing if the source is another worker's. No I/O. */
bool deploy_adopt_source(const GPtrArray *deployments, Cluster *cluster,
                         const Pb__WorkerRecord *worker, const Pb__HeartbeatRequest *offer,
                         GError **error);

/* A thread for each of the master's deployments. master outlives them. */
typedef struct Visits Visits;
Visits *visits_start(Master *master, GError **error);
void visits_free(Visits *visits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Visits, visits_free)
