/* Nothing watches an idle connection, so its server may be long gone. Only a repeatable call may
 * find that out by trying; any other connects afresh, and is sent only once it is connected. */
#include "lib/rpc/client.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/rpc/access.h"
#include "lib/rpc/credentials.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    CONNECT_STEP_MS = 100, /* gRPC cannot interrupt a wait for a connection */
};

struct RpcClient {
    const ProtobufCServiceDescriptor *service;
    GPtrArray *addresses;
    pthread_mutex_t mutex;
    guint preferred;    /* under mutex, as is idle */
    grpc_channel *idle; /* to the preferred address, or NULL */
};

/* One call, through all of its attempts. */
typedef struct {
    RpcOptions options;
    int64_t deadline_ms;
    const char *path;
    const ProtobufCMessageDescriptor *reply_type;
    grpc_byte_buffer *request;
    grpc_completion_queue *queue;
    Arena *arena;
    void *reply;
    GError *referral; /* from the last server that said to try another */
    GError *stranger; /* about the first address at which a user listens who is not admitted */
} Exchange;

typedef enum {
    ATTEMPT_ANSWERED, /* with the reply, or with the handler's error */
    ATTEMPT_FAILED,
    ATTEMPT_MAY_REPEAT,
} CallOutcome;

/* A server on every interface goes by that address, and is reached over loopback. */
static char *check_address(const char *given, GError **error)
{
    g_autofree char *address = wire_address(given, "127.0.0.1", error);
    if (!address)
        return NULL;
    if (g_str_has_prefix(address, "0.0.0.0:") || g_str_has_prefix(address, "[::]:"))
        return g_strconcat("127.0.0.1", strrchr(address, ':'), NULL);
    return access_check_address(address, "connect to", error) ? g_steal_pointer(&address) : NULL;
}

/* localhost is two addresses, and one user can listen on one while another has the other. */
static void add_address(GPtrArray *addresses, const char *address)
{
    const char *port = strrchr(address, ':');
    if (access_checks_callers() && !tcp_end_parse(address, &(TcpEnd){0})) {
        g_ptr_array_add(addresses, g_strconcat("127.0.0.1", port, NULL));
        g_ptr_array_add(addresses, g_strconcat("[::1]", port, NULL));
    } else {
        g_ptr_array_add(addresses, g_strdup(address));
    }
}

RpcClient *rpc_client_new(const char *addresses, const ProtobufCServiceDescriptor *service,
                          GError **error)
{
    g_autoptr(GPtrArray) checked = strings_new();
    g_autofree char *copy = g_strdup(addresses);
    for (char *rest = copy; rest;) {
        char *item = strsep(&rest, ",");
        g_autofree char *address = check_address(g_strstrip(item), error);
        if (!address)
            return NULL;
        add_address(checked, address);
    }
    wire_init();
    RpcClient *client = g_new0(RpcClient, 1);
    client->service = service;
    client->addresses = g_steal_pointer(&checked);
    pthread_mutex_init(&client->mutex, NULL);
    return client;
}

void rpc_client_free(RpcClient *client)
{
    if (!client)
        return;
    g_clear_pointer(&client->idle, grpc_channel_destroy);
    g_ptr_array_unref(client->addresses);
    pthread_mutex_destroy(&client->mutex);
    g_free(client);
}

static gpr_timespec grpc_time(int64_t deadline_ms)
{
    if (deadline_ms == INT64_MAX)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                        gpr_time_from_millis(deadline_ms - clock_now_ms(), GPR_TIMESPAN));
}

static bool may_call(const char *address, Exchange *exchange)
{
    return access_check_listener(address, exchange->stranger ? NULL : &exchange->stranger);
}

/* NULL if the address refuses, stays silent for timeout_ms, or the call is cancelled. */
static grpc_channel *connect_to(const char *address, int64_t timeout_ms, Exchange *exchange)
{
    if (!may_call(address, exchange))
        return NULL;
    g_autofree char *target = g_strconcat("dns:///", address, NULL);
    grpc_channel_args args = wire_channel_args();
    grpc_channel_credentials *credentials = credentials_for_channel();
    grpc_channel *channel = grpc_channel_create(target, credentials, &args);
    grpc_channel_credentials_release(credentials);

    for (int64_t deadline = clock_now_ms() + timeout_ms;;) {
        grpc_connectivity_state state = grpc_channel_check_connectivity_state(channel, true);
        if (state == GRPC_CHANNEL_READY)
            return channel;
        if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || clock_now_ms() >= deadline ||
            cancel_fired(exchange->options.cancel))
            break;
        gpr_timespec until = grpc_time(MIN(deadline, clock_now_ms() + CONNECT_STEP_MS));
        grpc_channel_watch_connectivity_state(channel, state, until, exchange->queue, NULL);
        wire_next(exchange->queue);
    }
    grpc_channel_destroy(channel);
    return NULL;
}

static CallOutcome report_status(Exchange *exchange, const char *address, grpc_status_code status,
                                 const char *details, const grpc_metadata_array *trailers,
                                 GError **error)
{
    const char *code = wire_metadata(trailers, WIRE_CODE_KEY, exchange->arena);
    const char *hint = wire_metadata(trailers, WIRE_HINT_KEY, exchange->arena);
    if (!cancel_check(exchange->options.cancel, error))
        return ATTEMPT_FAILED;
    if (status == GRPC_STATUS_DEADLINE_EXCEEDED || clock_now_ms() >= exchange->deadline_ms) {
        error_report(error, ERROR_TIMEOUT, "%s did not answer %s within %g s", address,
                     exchange->path, (double)exchange->options.timeout_ms / 1000);
        return ATTEMPT_FAILED;
    }
    if (code) {
        ErrorCode number = (ErrorCode)g_ascii_strtoull(code, NULL, 10);
        bool referred = number == ERROR_NOT_LEADER;
        GError **slot = referred ? &exchange->referral : error;
        g_clear_error(&exchange->referral);
        error_report(slot, number, "%s", details);
        error_set_hint(slot, "%s", hint ? hint : "");
        return referred ? ATTEMPT_MAY_REPEAT : ATTEMPT_ANSWERED;
    }
    if (status == GRPC_STATUS_UNAVAILABLE && exchange->options.repeatable)
        return ATTEMPT_MAY_REPEAT;
    error_report(error, ERROR_RPC, "%s to %s failed with gRPC status %d: %s", exchange->path,
                 address, status, details);
    if (!exchange->options.repeatable)
        error_set_hint(error, "the request may have taken effect: check before you send it again");
    return ATTEMPT_FAILED;
}

static void interrupt(void *call)
{
    grpc_call_cancel(call, NULL);
}

static CallOutcome send_on(grpc_channel *channel, const char *address, Exchange *exchange,
                           GError **error)
{
    grpc_slice path = grpc_slice_from_copied_string(exchange->path);
    grpc_call *call =
        grpc_channel_create_call(channel, NULL, GRPC_PROPAGATE_DEFAULTS, exchange->queue, path,
                                 NULL, grpc_time(exchange->deadline_ms), NULL);
    grpc_byte_buffer *request = grpc_byte_buffer_copy(exchange->request); /* sending drains it */
    grpc_byte_buffer *reply = NULL;
    grpc_metadata_array headers = {0};
    grpc_metadata_array trailers = {0};
    grpc_status_code status = GRPC_STATUS_UNKNOWN;
    grpc_slice details = grpc_empty_slice();
    grpc_op operations[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {request}},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&reply}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&trailers, &status, &details, NULL}},
    };
    cancel_watch(exchange->options.cancel, interrupt, call);
    wire_start(call, operations, G_N_ELEMENTS(operations), NULL);
    wire_next(exchange->queue);
    cancel_unwatch(exchange->options.cancel, call);

    CallOutcome outcome = ATTEMPT_ANSWERED;
    if (status == GRPC_STATUS_OK)
        exchange->reply = wire_unpack(exchange->arena, exchange->reply_type, reply, error);
    else
        outcome =
            report_status(exchange, address, status,
                          arena_string(exchange->arena, wire_bytes(&details)), &trailers, error);
    grpc_slice_unref(details);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_byte_buffer_destroy(reply);
    grpc_byte_buffer_destroy(request);
    grpc_call_unref(call);
    grpc_slice_unref(path);
    return outcome;
}

/* Takes the channel. One that worked is kept; after any other the next address comes first. */
static CallOutcome attempt(RpcClient *client, guint index, grpc_channel *channel,
                           Exchange *exchange, GError **error)
{
    /* The port may have changed hands since, and an idle channel would connect again by itself. */
    const char *address = client->addresses->pdata[index];
    CallOutcome outcome = may_call(address, exchange) ? send_on(channel, address, exchange, error)
                                                      : ATTEMPT_MAY_REPEAT;
    if (outcome != ATTEMPT_ANSWERED) {
        g_clear_pointer(&channel, grpc_channel_destroy);
        index = (index + 1) % client->addresses->len;
    }
    LOCK_SCOPE(&client->mutex);
    g_clear_pointer(&client->idle, grpc_channel_destroy);
    client->idle = channel;
    client->preferred = index;
    return outcome;
}

static void try_addresses(RpcClient *client, Exchange *exchange, GError **error)
{
    pthread_mutex_lock(&client->mutex);
    guint first = client->preferred;
    grpc_channel *idle = exchange->options.repeatable ? g_steal_pointer(&client->idle) : NULL;
    pthread_mutex_unlock(&client->mutex);
    if (idle && attempt(client, first, idle, exchange, error) != ATTEMPT_MAY_REPEAT)
        return;

    g_autoptr(GString) tried = g_string_new(NULL);
    guint count = client->addresses->len;
    for (guint i = 0; i < count; i++) {
        guint index = (first + i) % count;
        const char *address = client->addresses->pdata[index];
        /* A silent address must leave time for the others. */
        int64_t share_ms = (exchange->deadline_ms - clock_now_ms()) / (count - i);
        grpc_channel *channel = connect_to(address, MIN(share_ms, CONNECT_TIMEOUT_MS), exchange);
        if (channel && attempt(client, index, channel, exchange, error) != ATTEMPT_MAY_REPEAT)
            return;
        if (!cancel_check(exchange->options.cancel, error))
            return;
        g_string_append_printf(tried, "%s%s", i > 0 ? ", " : "", address);
    }
    if (exchange->referral || exchange->stranger) {
        error_move(error, exchange->referral ? &exchange->referral : &exchange->stranger);
        return;
    }
    error_report(error, ERROR_RPC_UNAVAILABLE, "cannot reach %s", tried->str);
    if (access_tls())
        error_set_hint(error, "check that it is running with TLS, that both sides trust the "
                              "other's authority, and that its certificate names that host");
}

void *rpc_client_call(RpcClient *client, const char *method, const void *request,
                      RpcOptions options, Arena *arena, GError **error)
{
    const ProtobufCMethodDescriptor *types =
        protobuf_c_service_descriptor_get_method_by_name(client->service, method);
    g_assert(types && types->input == ((const ProtobufCMessage *)request)->descriptor);
    grpc_byte_buffer *packed = wire_pack(request, error);
    if (!packed)
        return NULL;
    g_autofree char *path = wire_method_path(client->service, method);
    Exchange exchange = {
        .options = options,
        .deadline_ms = options.timeout_ms > 0 ? clock_now_ms() + options.timeout_ms : INT64_MAX,
        .path = path,
        .reply_type = types->output,
        .request = packed,
        .queue = grpc_completion_queue_create_for_next(NULL),
        .arena = arena,
    };
    try_addresses(client, &exchange, error);
    g_clear_error(&exchange.referral);
    g_clear_error(&exchange.stranger);
    wire_queue_free(exchange.queue);
    grpc_byte_buffer_destroy(packed);
    return exchange.reply;
}
