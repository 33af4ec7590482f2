#include "master/service/forward.h"

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "lib/rpc/audit.h"
#include "lib/rpc/client.h"

enum {
    /* Enough for etcd to elect its own leader, and then for a dead master's lease to run out. */
    LEADER_WAIT_MS = 12000,
    RETRY_MS = 100,
    SERVED_MS = 1000,
};

typedef enum {
    ROUTE_DONE,
    ROUTE_FAILED,
    ROUTE_AGAIN, /* nothing has happened that a second try would repeat */
} Route;

static void clear_reply(void *reply)
{
    protobuf_c_message_init(((ProtobufCMessage *)reply)->descriptor, reply);
}

static Route serve_here(RpcCall *call, const ForwardedCall *command, const void *request,
                        void *reply, GError **error)
{
    g_autoptr(GError) refusal = command->serve(call, request, reply);
    bool interrupted = error_is(refusal, ERROR_NOT_LEADER) ||
                       (error_is(refusal, ERROR_CANCELLED) && cancel_fired(call->cancel));
    if (!interrupted || audit_wants(command->name, request))
        return ROUTE_DONE;
    clear_reply(reply);
    error_move(error, &refusal);
    return ROUTE_AGAIN;
}

void *forward_to(RpcCall *call, const char *address, const char *method, const void *request,
                 Cancel *cancel, GError **error)
{
    if (g_str_equal(address, api_master(call)->address)) {
        error_report(error, ERROR_CONFIG, "another master also advertises the address %s", address);
        error_set_hint(error, "give each an --advertise-addr at which the others reach it");
        return NULL;
    }
    g_autoptr(RpcClient) client = rpc_client_new(address, &pb__master__descriptor, error);
    return client ? rpc_client_call(client, method, request, (RpcOptions){.cancel = cancel},
                                    call->arena, error)
                  : NULL;
}

static Route serve_there(RpcCall *call, const ForwardedCall *command, const MasterMember *leader,
                         const void *request, void *reply, GError **error)
{
    Election *election = api_master(call)->election;
    g_autoptr(Cancel) over = cancel_new();
    cancel_watch(call->cancel, thread_pass_signal, over);
    election_watch(election, leader->lease, over);
    g_autoptr(GError) failure = NULL;
    const ProtobufCMessage *answer =
        forward_to(call, leader->record->address, command->name, request, over, &failure);
    election_unwatch(election, over);
    cancel_unwatch(call->cancel, over);
    if (answer) {
        memcpy(reply, answer, answer->descriptor->sizeof_message);
        return ROUTE_DONE;
    }
    bool unserved = error_is(failure, ERROR_RPC_UNAVAILABLE) || error_is(failure, ERROR_NOT_LEADER);
    bool broken = error_is(failure, ERROR_RPC) || error_is(failure, ERROR_CANCELLED);
    if (broken && audit_wants(command->name, request)) {
        error_report(error, ERROR_RPC, "the leader, %s, was lost during the command",
                     leader->record->name);
        error_set_hint(error, "the command may have taken effect: check before you repeat it");
        return ROUTE_FAILED;
    }
    g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                               "the leader is %s: ", leader->record->name);
    return unserved || broken ? ROUTE_AGAIN : ROUTE_FAILED;
}

/* The leader is looked up anew for each call, so that two masters never pass one to and fro. */
static Route route(RpcCall *call, const ForwardedCall *command, const void *request, void *reply,
                   GError **error)
{
    const Master *master = api_master(call);
    if (master_leads(master))
        return serve_here(call, command, request, reply, error);
    g_autoptr(MasterList) masters = election_masters(master->election, error);
    if (masters && masters->leader && !election_holds(master->election, masters->leader->lease))
        return serve_there(call, command, masters->leader, request, reply, error);
    if (masters)
        error_report(error, ERROR_NOT_LEADER, "none has been elected");
    return ROUTE_AGAIN;
}

/* Each master answers for its own settings. */
static bool is_for_this_master(const RpcCall *call, const ProtobufCMessage *request)
{
    const Pb__GetCfgRequest *wanted = (const Pb__GetCfgRequest *)request;
    return request->descriptor == &pb__get_cfg_request__descriptor &&
           wanted->type == PB__CFG_TYPE__MasterType &&
           (!*wanted->name || g_str_equal(wanted->name, api_master(call)->name));
}

bool forward_or_serve(RpcCall *call, const ForwardedCall *command, const void *request, void *reply,
                      GError **error)
{
    const Master *master = api_master(call);
    if (is_for_this_master(call, request))
        return serve_here(call, command, request, reply, error) == ROUTE_DONE;
    for (int64_t since_ms = clock_now_ms();;) {
        g_autoptr(GError) failure = NULL;
        int64_t began_ms = clock_now_ms();
        Route outcome = route(call, command, request, reply, &failure);
        if (outcome != ROUTE_AGAIN)
            return outcome == ROUTE_DONE || error_move(error, &failure);
        /* A call that a leader was serving for some time waits for the next one in full. */
        if (!error_is(failure, ERROR_RPC_UNAVAILABLE) && clock_now_ms() - began_ms >= SERVED_MS)
            since_ms = clock_now_ms();
        if (!cancel_sleep(call->cancel, RETRY_MS, NULL))
            return error_set(error, ERROR_NOT_LEADER, "master %s is stopping", master->name);
        if (MAX(clock_now_ms() - since_ms, election_silence_ms(master->election)) >=
            LEADER_WAIT_MS) {
            error_report(error, ERROR_NOT_LEADER, "master %s finds no leader: %s", master->name,
                         failure->message);
            return error_set_hint(error, "%s", error_hint(failure));
        }
    }
}
