#include "tests/sim/scenario/faults.h"

#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/scenario/workload.h"
#include "tests/sim/server/network.h"

enum {
    MOST_FAULTS = 5,
    MOST_LOST_COMMITS = 12,
    RARER_OFF_AIM = 10,
};

/* One step in so many has a fault, if it is of the kind that the run aims at. */
static const unsigned ODDS[] = {
    [STEP_PLAIN] = 300, [STEP_NAMED_LOCK] = 20, [STEP_COMMIT] = 15, [STEP_DDL] = 3};

struct Faults {
    Server *target;
    Cluster *cluster;
    FaultCounts *counts;
    unsigned crash_step;
    unsigned steps;
    unsigned left;
    StepKind aim;
    unsigned kinds;        /* a bit for each that this run has */
    unsigned safe_commits; /* no fault takes these back; 0 while that is all of them */
};

const char *fault_name(FaultKind kind)
{
    static const char *const NAMES[] = {"crash", "freeze", "move", "cut", "failover", "rewind"};
    return NAMES[kind];
}

/* A server learns at once that a process has died, but late that its machine or network has. */
static int64_t random_linger_us(void)
{
    return random_duration_us(random_one_in(2) ? MILLISECOND : 8 * SECOND);
}

static void crash(Process *process)
{
    trace("FAULT: %s crashes", process->name);
    process->crashed = true;
    network_cut_process(process, random_linger_us());
    cluster_stop_worker(process);
    cluster_replace(process, random_one_in(2));
}

static void freeze(Process *process)
{
    int64_t duration_us = random_duration_us(4 * SECOND);
    trace("FAULT: %s freezes for %" G_GINT64_FORMAT " ms", process->name,
          duration_us / MILLISECOND);
    process->frozen_until_us = fiber_now_us() + duration_us;
    if (!random_one_in(4))
        cluster_replace(process, true);
}

static void move(Process *process)
{
    trace("FAULT: %s is told to stop", process->name);
    cluster_stop_worker(process);
    cluster_replace(process, true);
}

static void cut(Connection *connection)
{
    trace("FAULT: connection %u is cut", connection->id);
    network_cut(connection, random_linger_us());
    if (random_one_in(3))
        connection_end(connection);
}

static void go_back(Faults *faults, FaultKind kind)
{
    Server *target = faults->target;
    unsigned losable = faults->safe_commits ? target->commits.count - faults->safe_commits : 0;
    unsigned lost = random_between(1, random_one_in(2) ? 3 : MOST_LOST_COMMITS);
    lost = MIN(lost, losable);
    trace("FAULT: a %s takes back the target's last %u commits", fault_name(kind), lost);
    while (kind == FAULT_FAILOVER && target->connections.count > 0)
        connection_end(target->connections.items[0]);
    server_go_back(target, target->commits.count - lost);
}

/* connection is NULL outside a step. */
static void strike(Faults *faults, FaultKind kind, Process *process, Connection *connection)
{
    if (process->crashed || (kind == FAULT_CUT && !connection))
        return;
    faults->left--;
    faults->counts->struck[kind]++;
    if (kind == FAULT_CRASH)
        crash(process);
    else if (kind == FAULT_FREEZE)
        freeze(process);
    else if (kind == FAULT_MOVE)
        move(process);
    else if (kind == FAULT_CUT)
        cut(connection);
    else
        go_back(faults, kind);
}

static FaultKind pick_kind(const Faults *faults)
{
    for (;;) {
        FaultKind kind = random_between(0, FAULT_KINDS - 1);
        if (faults->kinds >> kind & 1)
            return kind;
    }
}

static void on_step(void *data, Step step)
{
    Faults *faults = data;
    faults->counts->steps++;
    /* A task whose first checkpoint is gone stops and asks, as it should. */
    if (!faults->safe_commits && cluster_has_started(faults->cluster))
        faults->safe_commits = faults->target->commits.count;
    bool is_due =
        faults->crash_step ? ++faults->steps == faults->crash_step : random_one_in(ODDS[step.kind]);
    if (!is_due || faults->left == 0)
        return;
    strike(faults, pick_kind(faults), step.connection->client, step.connection);
    /* The statement was slow to arrive, and runs when its sender may have a successor. */
    if (!step.has_run && random_one_in(2))
        fiber_sleep(random_duration_us(2 * SECOND));
}

/* These also reach a task that is idle. */
static void *strike_at_random_times(void *data)
{
    Faults *faults = data;
    while (faults->left > 0)
        if (!fiber_wait(faults, fiber_now_us() + random_between(0, SECOND)) && faults->left > 0)
            strike(faults, pick_kind(faults), cluster_pick_worker(faults->cluster), NULL);
    return NULL;
}

Faults *faults_start(Server *target, Cluster *cluster, unsigned crash_step, FaultCounts *counts)
{
    Faults *faults = pool_new(Faults, 1);
    *faults = (Faults){target, cluster, counts, crash_step, .left = 1, .kinds = 1U << FAULT_CRASH};
    target->on_step = on_step;
    target->on_step_data = faults;
    if (crash_step)
        return faults;
    /* A run with only some kinds reaches states that the others would keep it from. */
    FaultKind last = cluster_merges(cluster) ? FAULT_FAILOVER : FAULT_REWIND;
    faults->kinds = random_between(1, (2U << last) - 1);
    faults->aim = random_between(0, STEP_KINDS - 1);
    faults->left = random_between(1, MOST_FAULTS);
    fiber_start(NULL, "simulator", strike_at_random_times, faults);
    return faults;
}

void faults_stop(Faults *faults)
{
    trace("no more faults");
    faults->left = 0;
    fiber_wake(faults);
}
