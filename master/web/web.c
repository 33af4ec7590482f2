#include "master/web/web.h"

#include "lib/daemon/metrics.h"
#include "lib/daemon/vitals.h"
#include "lib/rpc/access.h"
#include "master/web/assets.h"
#include "master/web/poller.h"
#include "master/web/quality.h"
#include "master/web/trend.h"
#include "master/web/view.h"

enum {
    WATCHED_PAUSE_MS = 2000,
    IDLE_PAUSE_MS = 10000,
};

struct Web {
    Viewer viewer;
    Identity identity;
    Trends *trends;
    Poller *cluster; /* its results are view_cluster's */
    HttpServer *server;
};

static json_t *sample_cluster(void *data, Cancel *stop)
{
    Web *web = data;
    json_t *snapshot = view_cluster(&web->viewer, stop);
    const json_t *sources = json_object_get(snapshot, "sources");
    if (sources)
        trends_add(web->trends, vitals_number(snapshot, "time"), sources);
    return snapshot;
}

static json_t *describe(const Web *web)
{
    json_t *status = identity_to_json(&web->identity);
    json_object_set_new(status, "leads", json_boolean(master_leads(web->viewer.master)));
    return status;
}

static json_t *overview(const Web *web)
{
    bool insecure = !access_tls() && !access_is_loopback(web->identity.address);
    return json_pack("{s:o, s:I, s:b, s:b, s:b, s:o, s:o}", "master", describe(web), "time",
                     (json_int_t)(g_get_real_time() / G_USEC_PER_SEC), "showsValues",
                     web->viewer.shows_values, "tls", access_tls() != NULL, "insecure", insecure,
                     "snapshot", poller_read(web->cluster), "trends", trends_to_json(web->trends));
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

static bool serve_metrics(const Web *web, HttpCall *call)
{
    bool leads = master_leads(web->viewer.master);
    metrics_begin(call, &web->identity);
    metrics_add_single(call->body, "sluice_master_leader", "Whether this master leads.", leads);
    if (!leads)
        return true;
    g_autoptr(json_t) snapshot = poller_read(web->cluster);
    const json_t *sources = json_object_get(snapshot, "sources");
    metrics_add_single(call->body, "sluice_sample_timestamp_seconds",
                       "When the workers were last asked, as Unix time; 0 if that failed.",
                       sources ? (double)vitals_number(snapshot, "time") : 0);
    add_worker_metrics(call->body, json_object_get(snapshot, "workers"));
    metrics_add_vitals(call->body, sources);
    return true;
}

static bool serve_asset(HttpCall *call, GError **error)
{
    static const char *const TYPES[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *path = g_str_equal(call->path, "/") ? "/index.html" : call->path;
    const Asset *asset = ASSETS;
    while (asset->name && !g_str_equal(asset->name, path))
        asset++;
    if (!asset->name)
        return http_report_no_such_page(error);
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (g_str_has_suffix(path, TYPES[i][0]))
            call->type = TYPES[i][1];
    g_string_append(call->body, asset->text);
    return true;
}

static bool serve(HttpCall *call, void *data, GError **error)
{
    const Web *web = data;
    const char *task = http_parameter(call, "task");
    if (g_str_equal(call->path, "/metrics"))
        return serve_metrics(web, call);
    if (g_str_equal(call->path, "/status"))
        return http_reply_json(call, describe(web));
    if (web->viewer.shows_values && !http_check_user(call, error))
        return false;
    if (g_str_equal(call->path, "/data/overview"))
        return http_reply_json(call, overview(web));
    if (g_str_equal(call->path, "/data/details") && *task)
        return http_reply_json(call, view_task(&web->viewer, task, call->cancel));
    if (g_str_equal(call->path, "/data/checks") && *task)
        return http_reply_json(call, quality_of_task(&web->viewer, task, call->cancel, error));
    if (g_str_equal(call->path, "/data/check") && *task)
        return http_reply_json(
            call,
            quality_of_check(&web->viewer, task, http_parameter(call, "id"), call->cancel, error));
    return serve_asset(call, error);
}

Web *web_start(Master *master, const char *address, bool shows_values, GError **error)
{
    g_autoptr(Web) web = g_new(Web, 1);
    *web = (Web){
        .viewer = {master, shows_values},
        .identity = {"dm-master", master->name, master->address,
                     g_get_real_time() / G_USEC_PER_SEC},
        .trends = trends_new(),
    };
    web->cluster =
        poller_start((PollerOptions){sample_cluster, web, WATCHED_PAUSE_MS, IDLE_PAUSE_MS}, error);
    web->server = web->cluster ? http_server_start(address, serve, web, error) : NULL;
    return web->server ? g_steal_pointer(&web) : NULL;
}

void web_free(Web *web)
{
    if (!web)
        return;
    http_server_free(web->server);
    poller_free(web->cluster);
    trends_free(web->trends);
    g_free(web);
}
