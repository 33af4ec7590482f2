#include "master/web/web.h"

#include "lib/daemon/metrics.h"
#include "lib/rpc/access.h"
#include "master/web/assets.h"
#include "master/web/monitor.h"
#include "master/web/quality.h"

struct Web {
    Viewer viewer;
    Identity identity;
    Monitor *monitor;
    HttpServer *server;
};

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
                     "snapshot", monitor_snapshot(web->monitor), "trends",
                     monitor_trends(web->monitor));
}

static bool serve_metrics(const Web *web, HttpCall *call)
{
    bool leads = master_leads(web->viewer.master);
    metrics_begin(call, &web->identity);
    metrics_add_single(call->body, "sluice_master_leader", "Whether this master leads.", leads);
    if (leads)
        monitor_add_metrics(web->monitor, call->body);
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
    };
    web->monitor = monitor_start(&web->viewer, error);
    web->server = web->monitor ? http_server_start(address, serve, web, error) : NULL;
    return web->server ? g_steal_pointer(&web) : NULL;
}

void web_free(Web *web)
{
    if (!web)
        return;
    http_server_free(web->server);
    monitor_free(web->monitor);
    g_free(web);
}
