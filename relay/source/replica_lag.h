/* Up to what moment a source that is itself a replica holds all that its primaries had committed.
 * No single sample of its status proves that: Seconds_Behind_Source is 0 for a replica that has
 * applied the little it has received, and its positions never meet under load. So this compares
 * samples. A link that is silently dead looks idle, and only the lack of heartbeats tells the two
 * apart. Times are monotonic microseconds. No I/O; one thread uses a ReplicaLag. */
#pragma once
#include "lib/db/replica_status.h"

enum {
    /* A channel that has nothing to apply and receives nothing for this long has caught up. */
    REPLICA_QUIET_MS = 100
};

typedef struct {
    int64_t complete_us; /* it has all that was committed before then; 0 if that is never known */
    uint64_t seconds;    /* how far behind it is, as well as can be told */
    bool settling;       /* another sample after REPLICA_QUIET_MS may show that it has caught up */
    /* Every channel has received an event or a heartbeat since then; 0 if one was never seen to. */
    int64_t heard_us;
    /* By then some channel must receive one, if its link is alive; INT64_MAX if none is known to.
     */
    int64_t due_us;
    const ReplicaChannel *silent; /* one of the status's, whose heartbeat is overdue; or NULL */
} ReplicaProgress;

typedef struct ReplicaLag ReplicaLag;
ReplicaLag *replica_lag_new(void);
void replica_lag_free(ReplicaLag *lag);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReplicaLag, replica_lag_free)

/* status was asked for at sample_us. A Galera node is taken to have been waited for. */
ReplicaProgress replica_lag_update(ReplicaLag *lag, const ReplicaStatus *status, int64_t sample_us);

/* Fails with ERROR_NOT_READY if the source is not catching up at all, or cannot be seen to. */
bool replica_check_running(const ReplicaStatus *status, const ReplicaProgress *progress,
                           GError **error);
