#include "worker/core/heartbeat.h"

#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/rpc/access.h"
#include "lib/rpc/client.h"

enum {
    PERIOD_MS = 1000,
    RETRY_MS = 200,
    TIMEOUT_MS = 15000, /* the master calls back meanwhile */
};

struct Heartbeat {
    Worker *worker;
    char *joined;  /* the masters that it was started with */
    char *learned; /* those that the leader named last */
    RpcClient *master;
    void (*on_dismissed)(void);
    Cancel *stop;
    pthread_t thread;
    GError *dismissal;
};

/* Another machine's loopback address would mean a stranger here. */
static void learn_masters(Heartbeat *heartbeat, const char *masters)
{
    if (!*masters || g_strcmp0(masters, heartbeat->learned) == 0)
        return;
    g_free(heartbeat->learned);
    heartbeat->learned = g_strdup(masters);
    g_auto(GStrv) joined = g_strsplit(heartbeat->joined, ",", -1);
    g_auto(GStrv) learned = g_strsplit(masters, ",", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **address = learned; *address; address++)
        if (!access_is_loopback(*address) || access_is_loopback(joined[0]))
            g_strv_builder_add(builder, *address);
    for (char **address = joined; *address; address++)
        if (!g_strv_contains((const char *const *)learned, *address))
            g_strv_builder_add(builder, *address);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    g_autofree char *list = g_strjoinv(",", all);
    RpcClient *client = rpc_client_new(list, &pb__master__descriptor, NULL);
    if (client) {
        rpc_client_free(heartbeat->master);
        heartbeat->master = client;
    }
}

/* Fails with ERROR_EXISTS if the worker is dismissed. */
static bool beat(Heartbeat *heartbeat, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    RpcOptions options = {.timeout_ms = TIMEOUT_MS, .cancel = heartbeat->stop, .repeatable = true};
    const Pb__HeartbeatResponse *reply =
        rpc_client_call(heartbeat->master, "Heartbeat", worker_describe(heartbeat->worker, arena),
                        options, arena, error);
    if (reply)
        learn_masters(heartbeat, reply->masters);
    if (reply && reply->result)
        worker_take_reply(heartbeat->worker, reply);
    if (reply && !reply->result)
        return error_set(error, reply->nametaken ? ERROR_EXISTS : ERROR_RPC,
                         "the master refuses this worker: %s", reply->msg);
    return reply != NULL;
}

static void *keep_beating(void *data)
{
    Heartbeat *heartbeat = data;
    bool joined = false;
    int logged_code = 0; /* of the last failure, so that an outage is logged once */
    do {
        g_autoptr(GError) error = NULL;
        bool was_joined = joined;
        joined = beat(heartbeat, &error);
        if (cancel_fired(heartbeat->stop))
            break;
        if (error_is(error, ERROR_EXISTS)) {
            heartbeat->dismissal = g_steal_pointer(&error);
            heartbeat->on_dismissed();
            break;
        }
        if (joined && !was_joined)
            log_info("joined the master");
        if (!joined && error->code != logged_code)
            log_warn("carrying on without a master: %s", error->message);
        logged_code = joined ? 0 : error->code;
    } while (cancel_sleep(heartbeat->stop, joined ? PERIOD_MS : RETRY_MS, NULL));
    return NULL;
}

static void heartbeat_free(Heartbeat *heartbeat)
{
    rpc_client_free(heartbeat->master);
    cancel_free(heartbeat->stop);
    g_free(heartbeat->joined);
    g_free(heartbeat->learned);
    g_free(heartbeat);
}

Heartbeat *heartbeat_start(Worker *worker, const char *masters, void (*on_dismissed)(void),
                           GError **error)
{
    RpcClient *master = rpc_client_new(masters, &pb__master__descriptor, error);
    if (!master)
        return NULL;
    Heartbeat *heartbeat = g_new(Heartbeat, 1);
    *heartbeat = (Heartbeat){.worker = worker,
                             .joined = g_strdup(masters),
                             .master = master,
                             .on_dismissed = on_dismissed,
                             .stop = cancel_new()};
    if (thread_start(&heartbeat->thread, keep_beating, heartbeat, error))
        return heartbeat;
    heartbeat_free(heartbeat);
    return NULL;
}

bool heartbeat_finish(Heartbeat *heartbeat, GError **error)
{
    cancel_fire(heartbeat->stop);
    pthread_join(heartbeat->thread, NULL);
    bool welcome = !heartbeat->dismissal || error_move(error, &heartbeat->dismissal);
    heartbeat_free(heartbeat);
    return welcome;
}
