#include "tests/sim/scenario/scenario.h"

#include <inttypes.h>

#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/scenario/judge.h"
#include "tests/sim/seams/thresholds.h"
#include "tests/sim/server/network.h"

enum {
    SEEDS_PER_MERGE = 3,   /* every third seed merges shards */
    SEEDS_PER_CLUSTER = 5, /* the target of every fifth has no named locks of its own */
};

typedef struct {
    const RunOptions *options;
    FaultCounts *counts;
    Server *target;
    Workload *workload;
} Scenario;

static Server *add_server(const char *host, unsigned number)
{
    Server *server = server_new(host, pool_format("%08x-0000-1000-8000-000000000000", number + 1));
    network_add(server);
    return server;
}

static TaskShape choose_shape(const Scenario *scenario)
{
    TaskShape shape = {scenario->target, .lanes = random_between(1, 4)};
    unsigned sources = 1;
    if (scenario->options->seed % SEEDS_PER_MERGE == 0) {
        sources = random_one_in(4) ? 3 : 2;
        shape.shard_mode = random_one_in(2) ? "optimistic" : "pessimistic";
    }
    bool has_gtids = random_one_in(2);
    for (unsigned i = 1; i <= sources; i++)
        list_push(&shape.binlogs, binlog_new(add_server(pool_format("s%u", i), i), has_gtids));
    thresholds_set((Thresholds){shape.lanes, .byte_weight = 1U << random_between(5, 9)});
    trace("%u sources, %u lanes, %s, shard mode %s", sources, shape.lanes,
          has_gtids ? "GTIDs" : "no GTIDs", shape.shard_mode ? shape.shard_mode : "none");
    return shape;
}

static void judge_step(void *data)
{
    const Scenario *scenario = data;
    judge_rows(scenario->workload, scenario->target);
}

static void await_synced(const Scenario *scenario, Cluster *cluster)
{
    const List *binlogs = &scenario->workload->binlogs;
    for (unsigned i = 0; i < binlogs->count; i++) {
        cluster_await_synced(cluster, binlogs->items[i]);
        judge_synced(scenario->workload, scenario->target, binlogs->items[i]);
    }
}

static void *play(void *data)
{
    Scenario *scenario = data;
    Server *target = scenario->target = add_server("target", 0);
    TaskShape shape = choose_shape(scenario);
    scenario->workload = workload_new(target, shape.binlogs);
    target->is_cluster = scenario->options->seed % SEEDS_PER_CLUSTER == 0;
    target->waives_proof = scenario->options->without_proof;
    target->on_change = judge_step;
    target->on_change_data = scenario;

    Cluster *cluster = cluster_start(&shape);
    Faults *faults = faults_start(target, cluster, scenario->options->crash_step, scenario->counts);
    workload_run(scenario->workload);
    fiber_sleep(random_between(100, 600) * MILLISECOND);
    faults_stop(faults);

    await_synced(scenario, cluster);
    cluster_await_old_workers(cluster);
    cluster_stop(cluster);
    return NULL;
}

void scenario_run(const char *program, const RunOptions *options, FaultCounts *counts)
{
    pool_reset();
    network_reset();
    random_seed(options->seed);
    trace_begin(
        options->seed,
        pool_format("%s --seed %" PRIu64 "%s%s", program, options->seed,
                    options->without_proof ? " --without-proof" : "",
                    options->crash_step ? pool_format(" --crash-at %u", options->crash_step) : ""),
        options->traces);
    Scenario scenario = {.options = options, .counts = counts};
    fibers_run(play, &scenario);
    /* By now even the slowest statement of a dead worker has run. */
    for (unsigned i = 0; i < scenario.workload->binlogs.count; i++)
        judge_synced(scenario.workload, scenario.target, scenario.workload->binlogs.items[i]);
    judge_definitions(scenario.workload, scenario.target);
}
