/* One thread takes every event from gRPC and owns the calls. A handler's thread borrows its call
 * from the arrival of the request until it has started to send the answer. */
#include "lib/rpc/server.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/rpc/access.h"
#include "lib/rpc/audit.h"
#include "lib/rpc/credentials.h"

enum {
    STOP_GRACE_MS = 1000,      /* for the last answers to leave */
    MAX_ERROR_BYTES = 8 << 10, /* an error's text and hint each travel in a header */
};

struct RpcServer {
    RpcService service;
    RpcFilter filter; /* or NULL */
    grpc_server *core;
    grpc_completion_queue *queue;
    char *address; /* as it was asked for, so its port may be 0 */
    int port;
    bool serving;
    pthread_t thread;
    Cancel *stopping;
    pthread_mutex_t mutex;
    pthread_cond_t call_ended;
    unsigned calls; /* under mutex; includes the one that waits for a caller */
};

typedef struct ServerCall ServerCall;

/* A tag in the completion queue. */
typedef struct {
    ServerCall *call;
    void (*run)(ServerCall *call, bool success);
} CallStep;

struct ServerCall {
    RpcServer *server;
    RpcCall context;
    grpc_call *core;
    grpc_call_details details;
    grpc_metadata_array metadata;
    grpc_byte_buffer *request;
    grpc_byte_buffer *reply;
    grpc_metadata trailers[2];
    int cancelled;
    const RpcMethod *method;
    pthread_t thread;
    bool has_thread;
    unsigned pending_steps;
    CallStep accepted, received, answered, closed;
};

static grpc_slice error_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_ERROR_BYTES));
    return grpc_slice_from_copied_string(valid);
}

/* Sends call->reply, or else the error. */
static void answer(ServerCall *call, grpc_status_code status, const GError *error)
{
    grpc_slice details = error_text(error ? error->message : "");
    if (error) {
        g_autofree char *code = g_strdup_printf("%d", error->code);
        call->trailers[0].key = grpc_slice_from_static_string(WIRE_CODE_KEY);
        call->trailers[0].value = error_text(code);
        call->trailers[1].key = grpc_slice_from_static_string(WIRE_HINT_KEY);
        call->trailers[1].value = error_text(error_hint(error));
    }
    grpc_op operations[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
         .data.send_status_from_server = {error ? G_N_ELEMENTS(call->trailers) : 0, call->trailers,
                                          status, &details}},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {call->reply}},
    };
    wire_start(call->core, operations, error ? 2 : 3, &call->answered);
    grpc_slice_unref(details);
}

static void refuse(ServerCall *call, grpc_status_code status, ErrorCode code, const char *reason)
{
    g_autoptr(GError) error = NULL;
    Slice path = wire_bytes(&call->details.method);
    error_report(&error, code, "%.*s: %s", (int)path.size, path.data, reason);
    answer(call, status, error);
}

/* A change is logged before it is made, so that a crash cannot hide it. */
static bool handle(ServerCall *call, void *request, void *reply, GError **error)
{
    const RpcMethod *method = call->method;
    const char *agent = wire_metadata(&call->metadata, "user-agent", call->context.arena);
    RpcFilter filter = call->server->filter;
    if (filter && !filter(method->name, agent ? agent : "", request, error))
        return false;
    if (!audit_wants(method->name, request))
        return method->handle(&call->context, request, reply, error);
    g_autofree char *description = audit_describe_request(request);
    log_audit("%s by %s: %s", method->name, call->context.peer, description);
    bool handled = method->handle(&call->context, request, reply, error);
    log_audit("%s by %s: %s", method->name, call->context.peer,
              audit_describe_outcome(reply, *error));
    return handled;
}

static void *run_handler(void *data)
{
    ServerCall *call = data;
    Arena *arena = call->context.arena;
    const ProtobufCMethodDescriptor *types = protobuf_c_service_descriptor_get_method_by_name(
        call->server->service.descriptor, call->method->name);
    g_autoptr(GError) error = NULL;
    void *request = wire_unpack(arena, types->input, call->request, &error);
    if (!request && call->request)
        g_prefix_error(&error, "the client was made from other .proto files than Sluice's, as is "
                               "the dmctl of DM 2.0 and later: ");
    void *reply = message_new(arena, types->output);
    if (request && handle(call, request, reply, &error))
        call->reply = wire_pack(reply, &error);
    g_assert(call->reply || error);
    answer(call, error ? GRPC_STATUS_UNKNOWN : GRPC_STATUS_OK, error);
    return NULL;
}

static const RpcMethod *find_method(const RpcService *service, grpc_slice path)
{
    for (size_t i = 0; i < service->method_count; i++) {
        g_autofree char *known = wire_method_path(service->descriptor, service->methods[i].name);
        if (grpc_slice_str_cmp(path, known) == 0)
            return &service->methods[i];
    }
    return NULL;
}

/* Returns how many calls there are afterwards. */
static unsigned count_calls(RpcServer *server, int change)
{
    LOCK_SCOPE(&server->mutex);
    server->calls += change;
    if (change < 0)
        pthread_cond_signal(&server->call_ended);
    return server->calls;
}

static void refuse_as_busy(ServerCall *call)
{
    refuse(call, GRPC_STATUS_RESOURCE_EXHAUSTED, ERROR_RPC_UNAVAILABLE,
           "the server is busy with too many calls");
}

/* Judges by the headers, so that a call that is refused takes no memory for its request. */
static bool admit(ServerCall *call)
{
    g_autoptr(GError) error = NULL;
    call->context.peer = credentials_check_caller(call->core, call->server->address,
                                                  call->server->port, call->context.arena, &error);
    if (!call->context.peer) {
        answer(call, GRPC_STATUS_PERMISSION_DENIED, error);
        return false;
    }
    call->method = find_method(&call->server->service, call->details.method);
    if (!call->method) {
        refuse(call, GRPC_STATUS_UNIMPLEMENTED, ERROR_UNSUPPORTED, "this server has no such call");
        return false;
    }
    bool has_room = count_calls(call->server, 0) <= RPC_MAX_CALLS + 1;
    if (!has_room)
        refuse_as_busy(call);
    return has_room;
}

static void on_received(ServerCall *call, G_GNUC_UNUSED bool success)
{
    call->pending_steps++;
    call->has_thread = pthread_create(&call->thread, NULL, run_handler, call) == 0;
    if (!call->has_thread)
        refuse_as_busy(call);
}

static void on_answered(ServerCall *call, G_GNUC_UNUSED bool success)
{
    if (call->has_thread)
        pthread_join(call->thread, NULL);
}

static void on_closed(ServerCall *call, G_GNUC_UNUSED bool success)
{
    cancel_fire(call->context.cancel);
}

static void fire(void *cancel)
{
    cancel_fire(cancel);
}

static void await_caller(RpcServer *server);

static void on_accepted(ServerCall *call, bool success)
{
    if (!success)
        return;
    await_caller(call->server);
    cancel_watch(call->server->stopping, fire, call->context.cancel);

    grpc_op closing = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                       .data.recv_close_on_server = {&call->cancelled}};
    grpc_op receiving = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&call->request}};
    call->pending_steps += 2;
    wire_start(call->core, &closing, 1, &call->closed);
    if (admit(call))
        wire_start(call->core, &receiving, 1, &call->received);
}

static void await_caller(RpcServer *server)
{
    ServerCall *call = g_new(ServerCall, 1);
    *call = (ServerCall){
        .server = server,
        .context = {.data = server->service.data, .arena = arena_new(), .cancel = cancel_new()},
        .pending_steps = 1,
        .accepted = {call, on_accepted},
        .received = {call, on_received},
        .answered = {call, on_answered},
        .closed = {call, on_closed},
    };
    grpc_call_details_init(&call->details);
    grpc_metadata_array_init(&call->metadata);
    count_calls(server, 1);
    grpc_call_error result =
        grpc_server_request_call(server->core, &call->core, &call->details, &call->metadata,
                                 server->queue, server->queue, &call->accepted);
    g_assert(result == GRPC_CALL_OK);
}

static void call_free(ServerCall *call)
{
    cancel_unwatch(call->server->stopping, call->context.cancel);
    for (size_t i = 0; i < G_N_ELEMENTS(call->trailers); i++)
        grpc_slice_unref(call->trailers[i].value);
    grpc_byte_buffer_destroy(call->request);
    grpc_byte_buffer_destroy(call->reply);
    grpc_metadata_array_destroy(&call->metadata);
    grpc_call_details_destroy(&call->details);
    g_clear_pointer(&call->core, grpc_call_unref);
    cancel_free(call->context.cancel);
    arena_free(call->context.arena);
    count_calls(call->server, -1);
    g_free(call);
}

static void *serve(void *data)
{
    RpcServer *server = data;
    await_caller(server);
    for (bool shut_down = false; !shut_down || count_calls(server, 0) > 0;) {
        grpc_event event = wire_next(server->queue);
        if (event.tag == server) {
            shut_down = true;
            continue;
        }
        const CallStep *step = event.tag;
        step->run(step->call, event.success);
        if (--step->call->pending_steps == 0)
            call_free(step->call);
    }
    return NULL;
}

static void server_release(RpcServer *server)
{
    grpc_server_destroy(server->core);
    wire_queue_free(server->queue);
    cancel_free(server->stopping);
    g_free(server->address);
    pthread_cond_destroy(&server->call_ended);
    pthread_mutex_destroy(&server->mutex);
    g_free(server);
}

RpcServer *rpc_server_listen(const char *address, const RpcService *service, GError **error)
{
    for (size_t i = 0; i < service->method_count; i++)
        g_assert(protobuf_c_service_descriptor_get_method_by_name(service->descriptor,
                                                                  service->methods[i].name));
    g_autofree char *local = wire_address(address, "0.0.0.0", error);
    if (!local || !access_check_address(local, "listen on", error))
        return NULL;
    if (!access_tls() && !access_is_loopback(local))
        log_warn("insecure: anyone who can reach %s can run SQL on the target", local);

    wire_init();
    grpc_channel_args args = wire_channel_args();
    RpcServer *server = g_new0(RpcServer, 1);
    server->service = *service;
    server->address = g_strdup(local);
    server->core = grpc_server_create(&args, NULL);
    server->queue = grpc_completion_queue_create_for_next(NULL);
    server->stopping = cancel_new();
    pthread_mutex_init(&server->mutex, NULL);
    clock_cond_init(&server->call_ended);
    grpc_server_register_completion_queue(server->core, server->queue, NULL);

    grpc_server_credentials *credentials = credentials_for_server();
    server->port = grpc_server_add_http2_port(server->core, local, credentials);
    grpc_server_credentials_release(credentials);
    if (server->port == 0) {
        server_release(server);
        error_report(error, ERROR_RPC, "cannot listen on %s", local);
        error_set_hint(error, "check that the address is this machine's and the port is free");
        return NULL;
    }
    return server;
}

void rpc_server_set_filter(RpcServer *server, RpcFilter filter)
{
    server->filter = filter;
}

void rpc_server_serve(RpcServer *server)
{
    grpc_server_start(server->core);
    int failure = pthread_create(&server->thread, NULL, serve, server);
    g_assert(failure == 0);
    server->serving = true;
}

RpcServer *rpc_server_start(const char *address, const RpcService *service, GError **error)
{
    RpcServer *server = rpc_server_listen(address, service, error);
    if (server)
        rpc_server_serve(server);
    return server;
}

int rpc_server_port(const RpcServer *server)
{
    return server->port;
}

static void await_last_answers(RpcServer *server)
{
    int64_t deadline = clock_now_ms() + STOP_GRACE_MS;
    LOCK_SCOPE(&server->mutex);
    while (server->calls > 0 && clock_wait_until(&server->call_ended, &server->mutex, deadline))
        continue;
}

void rpc_server_free(RpcServer *server)
{
    if (!server)
        return;
    if (!server->serving)
        rpc_server_serve(server); /* gRPC closes only the ports of a server that has started */
    grpc_server_shutdown_and_notify(server->core, server->queue, server);
    cancel_fire(server->stopping);
    await_last_answers(server);
    grpc_server_cancel_all_calls(server->core);
    pthread_join(server->thread, NULL);
    server_release(server);
}
