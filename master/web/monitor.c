#include "master/web/monitor.h"

#include "lib/daemon/metrics.h"
#include "lib/daemon/vitals.h"
#include "master/web/check_metrics.h"
#include "master/web/poller.h"
#include "master/web/trend.h"

enum {
    CLUSTER_FRESH_MS = 750,
    CLUSTER_IDLE_MS = 10000, /* for the charts */
    CHECKS_FRESH_MS = 5000,  /* each round connects to every task's target */
    CHECKS_VALID_MS = 120000,
    TREND_STEP_SECONDS = 2,

    PAGE_WAIT_MS = 1000,
    /* Together, less than the 10 s after which Prometheus gives up a scrape. */
    SCRAPE_WAIT_MS = JOB_QUICK_MS + 500,
    SCRAPE_CHECKS_WAIT_MS = 1500,
};

struct Monitor {
    const Viewer *viewer;
    Trends *trends;
    int64_t trend_time; /* of the last point; only the cluster's poller uses it */
    Poller *cluster;    /* its results are view_cluster's */
    Poller *checks;     /* and these are check_metrics_sample's */
};

static json_t *sample_cluster(void *data, Cancel *stop)
{
    Monitor *monitor = data;
    json_t *snapshot = view_cluster(monitor->viewer, stop);
    const json_t *sources = json_object_get(snapshot, "sources");
    int64_t time = vitals_number(snapshot, "time");
    if (sources && llabs(time - monitor->trend_time) >= TREND_STEP_SECONDS) {
        trends_add(monitor->trends, time, sources);
        monitor->trend_time = time;
    }
    return snapshot;
}

static json_t *read_cluster(Monitor *monitor, int64_t wait_ms)
{
    int64_t age_ms = 0;
    json_t *snapshot = poller_await(monitor->cluster, wait_ms, &age_ms);
    if (age_ms < VITALS_VALID_MS) {
        json_object_set_new(snapshot, "validMs", json_integer(VITALS_VALID_MS - age_ms));
        return snapshot;
    }
    const char *cause = vitals_text(snapshot, "problem");
    json_t *problem = json_pack(
        "{s:s}", "problem",
        *cause ? cause : "The master is still waiting for a worker, for etcd or for the leader.");
    json_decref(snapshot);
    return problem;
}

static json_t *sample_checks(void *data, Cancel *stop)
{
    Monitor *monitor = data;
    g_autoptr(json_t) snapshot = poller_read(monitor->cluster);
    return check_metrics_sample(monitor->viewer, json_object_get(snapshot, "sources"), stop);
}

Monitor *monitor_start(const Viewer *viewer, GError **error)
{
    Monitor *monitor = g_new(Monitor, 1);
    *monitor = (Monitor){.viewer = viewer, .trends = trends_new()};
    monitor->cluster = poller_start(
        (PollerOptions){sample_cluster, monitor, CLUSTER_FRESH_MS, CLUSTER_IDLE_MS}, error);
    if (monitor->cluster)
        monitor->checks =
            poller_start((PollerOptions){sample_checks, monitor, CHECKS_FRESH_MS, 0}, error);
    if (monitor->checks)
        return monitor;
    monitor_free(monitor);
    return NULL;
}

void monitor_free(Monitor *monitor)
{
    if (!monitor)
        return;
    poller_free(monitor->checks);
    poller_free(monitor->cluster);
    trends_free(monitor->trends);
    g_free(monitor);
}

json_t *monitor_snapshot(Monitor *monitor)
{
    return read_cluster(monitor, PAGE_WAIT_MS);
}

json_t *monitor_trends(Monitor *monitor)
{
    return trends_to_json(monitor->trends);
}

static void add_worker_metrics(GString *text, const json_t *workers)
{
    metrics_declare(text, "sluice_worker_up", "Whether the worker's heartbeats arrive.");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        metrics_add(text, "sluice_worker_up", !g_str_equal(vitals_text(worker, "stage"), "offline"),
                    "worker", vitals_text(worker, "name"), NULL);
    }
}

static void add_switch_metrics(GString *text, const json_t *switches)
{
    static const char NAME[] = "sluice_switch_needs_attention";
    metrics_declare(
        text, NAME,
        "Whether a switch has a source fenced or steps left, or its old server was written.");
    for (size_t i = 0; i < json_array_size(switches); i++) {
        const json_t *one = json_array_get(switches, i);
        metrics_add(text, NAME, *vitals_text(one, "notice") != '\0', "task",
                    vitals_text(one, "task"), NULL);
    }
}

void monitor_add_metrics(Monitor *monitor, GString *text)
{
    g_autoptr(json_t) snapshot = read_cluster(monitor, SCRAPE_WAIT_MS);
    const json_t *sources = json_object_get(snapshot, "sources");
    metrics_add_single(text, "sluice_sample_timestamp_seconds",
                       "When the workers were last asked, as Unix time; 0 if that failed.",
                       sources ? (double)vitals_number(snapshot, "time") : 0);
    add_worker_metrics(text, json_object_get(snapshot, "workers"));
    add_switch_metrics(text, json_object_get(snapshot, "switches"));
    metrics_add_vitals(text, sources);

    int64_t age_ms = 0;
    g_autoptr(json_t) checks = poller_await(monitor->checks, SCRAPE_CHECKS_WAIT_MS, &age_ms);
    check_metrics_add(text, age_ms < CHECKS_VALID_MS ? checks : NULL);
}
