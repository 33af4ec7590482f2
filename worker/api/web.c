#include "worker/api/web.h"

#include "lib/daemon/metrics.h"
#include "lib/daemon/vitals.h"
#include "lib/rpc/message.h"
#include "proto/master.pb-c.h"
#include "worker/report/report.h"

/* A source that is taken away meanwhile is left out. */
static json_t *read_vitals(Worker *worker, Arena *arena, Cancel *cancel)
{
    Pb__QueryStatusListResponse all = PB__QUERY_STATUS_LIST_RESPONSE__INIT;
    g_auto(GStrv) ids = worker_source_ids(worker);
    for (char **id = ids; *id; id++) {
        Pb__Subject subject = PB__SUBJECT__INIT;
        subject.source = *id;
        g_auto(Loan) loan = {0};
        if (!worker_lend(worker, &subject, cancel, &loan, NULL))
            continue;
        Pb__QueryStatusResponse *status =
            message_new(arena, &pb__query_status_response__descriptor);
        status->result = true;
        status->sourceid = *id;
        report_status(&loan, arena, status);
        MESSAGE_APPEND(arena, &all, workers, status);
    }
    return vitals_of_sources(all.workers, all.n_workers);
}

static json_t *describe(Worker *worker, const Identity *identity)
{
    json_t *status = identity_to_json(identity);
    json_t *sources = json_array();
    g_auto(GStrv) ids = worker_source_ids(worker);
    for (char **id = ids; *id; id++)
        json_array_append_new(sources, json_text(*id));
    json_object_set_new(status, "sources", sources);
    return status;
}

bool worker_web_serve(HttpCall *call, void *data, GError **error)
{
    const WorkerWeb *web = data;
    g_autoptr(Arena) arena = arena_new();
    const Pb__HeartbeatRequest *self = worker_describe(web->worker, arena);
    Identity identity = {"dm-worker", self->name, self->address, web->started};
    if (g_str_equal(call->path, "/status") || g_str_equal(call->path, "/"))
        return http_reply_json(call, describe(web->worker, &identity));
    if (!g_str_equal(call->path, "/metrics"))
        return http_report_no_such_page(error);
    g_autoptr(json_t) sources = read_vitals(web->worker, arena, call->cancel);
    metrics_begin(call, &identity);
    metrics_add_vitals(call->body, sources);
    return true;
}
