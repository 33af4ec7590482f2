/* Which worker is which, and which one gets a source. No I/O. */
#pragma once
#include "lib/base/clock.h"
#include "master/schedule/liveness.h"
#include "master/store/cluster.h"

/* Records a worker that has announced itself. It is the one with that name, else the one at that
 * address, and so keeps its sources; else it is new. */
Pb__WorkerRecord *scheduler_admit(Cluster *cluster, const char *name, const char *address);

/* NULL if there is none. */
Pb__WorkerRecord *scheduler_worker_at(const Cluster *cluster, const char *address);
/* Whether selector is the worker's address or its name. */
bool scheduler_worker_is(const Pb__WorkerRecord *worker, const char *selector);
/* NULL if selector is no worker's. */
Pb__WorkerRecord *scheduler_find_worker(const Cluster *cluster, const char *selector);
unsigned scheduler_load(const Cluster *cluster, const Pb__WorkerRecord *worker);
/* Of the workers whose IDs, as strings, are in candidates: the one with the fewest sources, and of
 * those the first by address. NULL if there is none. */
Pb__WorkerRecord *scheduler_pick(const Cluster *cluster, GPtrArray *candidates);

/* A moment on both clocks. */
typedef struct {
    int64_t monotonic_ms;
    int64_t unix_us;
} SchedulerTime;

static inline SchedulerTime scheduler_now(void)
{
    return (SchedulerTime){clock_now_ms(), g_get_real_time()};
}

/* A number above all that the cluster has given out. It is the Unix time where that is higher, so
 * that it is also above those of an earlier cluster, or of a store that was lost. */
uint64_t scheduler_next_generation(Cluster *cluster, SchedulerTime now);
/* Gives the source to that worker, with a new generation. */
void scheduler_bind(Cluster *cluster, Pb__SourceSpec *source, const Pb__WorkerRecord *worker,
                    SchedulerTime now);

/* For a worker that has started, or has a new address, and so may have a frozen process before it:
 * raises the generations of its work. moved says that it is on another host. */
void scheduler_supersede(Cluster *cluster, const Pb__WorkerRecord *worker, bool moved,
                         SchedulerTime now);

WorkerHealth scheduler_health(const Pb__WorkerRecord *worker, Liveness *liveness,
                              SchedulerTime now);
/* Marks lost workers offline, and returns those that were not yet. */
GPtrArray *scheduler_mark_lost(Cluster *cluster, Liveness *liveness, SchedulerTime now);
/* Spreads the sources of offline workers, but for pinned ones, over the live workers, if there are
 * any. Returns the sources that it has moved. */
GPtrArray *scheduler_rescue(Cluster *cluster, Liveness *liveness, SchedulerTime now);
