/* tests/sim/scenario/faults.h: what goes wrong, and when. A fault strikes at a step, which is just
 * before or after the target runs a statement, or else at a random time. */
#pragma once
#include "tests/sim/scenario/cluster.h"

typedef enum {
    FAULT_CRASH,    /* of a worker */
    FAULT_FREEZE,   /* of a worker, which is usually replaced before it wakes */
    FAULT_MOVE,     /* a worker is told to stop, and its successor does not wait for that */
    FAULT_CUT,      /* of one connection, so that a request or its reply is lost, or comes late */
    FAULT_FAILOVER, /* to a replica that lacks the last commits; every connection is lost */
    /* The last commits and DDL go, but idle connections and their named locks stay, so that only
     * the fence can tell. Merging relies on those locks, and is not put through this. */
    FAULT_REWIND,
    FAULT_KINDS,
} FaultKind;

typedef struct {
    unsigned steps;
    unsigned struck[FAULT_KINDS];
} FaultCounts;

typedef struct Faults Faults;

/* With a crash_step above 0, the only fault is a crash at that step. Both add to *counts. */
Faults *faults_start(Server *target, Cluster *cluster, unsigned crash_step, FaultCounts *counts);
void faults_stop(Faults *faults);
const char *fault_name(FaultKind kind);
