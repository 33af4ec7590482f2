#include "lib/rpc/wire.h"

#include <grpc/byte_buffer_reader.h>
#include <grpc/support/log.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"

enum {
    WARNING_PERIOD_MS = 60000,
    WARNINGS_PER_PERIOD = 32,
};

#define INTEGER_ARG(name, number)         \
    {                                     \
        GRPC_ARG_INTEGER, (char *)(name), \
        {                                 \
            .integer = (number)           \
        }                                 \
    }

static const grpc_arg ARGS[] = {
    INTEGER_ARG(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, RPC_MAX_MESSAGE_BYTES),
    INTEGER_ARG(GRPC_ARG_MAX_METADATA_SIZE, 64 << 10),
    /* Else a second server would share the port silently. */
    INTEGER_ARG(GRPC_ARG_ALLOW_REUSEPORT, 0),
    INTEGER_ARG(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
    INTEGER_ARG(GRPC_ARG_ENABLE_RETRIES, 0),
    /* A new channel makes a new connection, free of another's back-off. */
    INTEGER_ARG(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
    /* Pings end a long call whose peer has vanished. */
    INTEGER_ARG(GRPC_ARG_KEEPALIVE_TIME_MS, 30000),
    INTEGER_ARG(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
    INTEGER_ARG(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
};

void wire_warn(const char *format, ...)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static guint hashes[WARNINGS_PER_PERIOD];
    static size_t count;
    static int64_t period_end_ms;

    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    LOCK_SCOPE(&mutex);
    if (clock_now_ms() >= period_end_ms) {
        period_end_ms = clock_now_ms() + WARNING_PERIOD_MS;
        count = 0;
    }
    for (size_t i = 0; i < count; i++)
        if (hashes[i] == g_str_hash(text))
            return;
    if (count == WARNINGS_PER_PERIOD)
        return;
    hashes[count++] = g_str_hash(text);
    log_warn("%s", text);
}

/* This is where the cause of a failed handshake shows. Later versions of gRPC have no such hook. */
#if !__has_include(<grpc/credentials.h>)
static void log_for_grpc(gpr_log_func_args *entry)
{
    wire_warn("gRPC: %s", entry->message);
}
#endif

void wire_init(void)
{
    if (grpc_is_initialized())
        return;
#if !__has_include(<grpc/credentials.h>)
    gpr_set_log_function(log_for_grpc);
#endif
    grpc_init();
}

grpc_channel_args wire_channel_args(void)
{
    return (grpc_channel_args){G_N_ELEMENTS(ARGS), (grpc_arg *)ARGS};
}

char *wire_address(const char *address, const char *default_host, GError **error)
{
    const char *host = address + (g_str_has_prefix(address, "http://") ? strlen("http://") : 0);
    const char *colon = strrchr(host, ':');
    if (!colon || strpbrk(host, "/?#@ \t") ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL)) {
        error_report(error, ERROR_ARGUMENT, "the address '%s' is not HOST:PORT", address);
        return NULL;
    }
    return g_strconcat(colon == host ? default_host : "", host, NULL);
}

char *wire_method_path(const ProtobufCServiceDescriptor *service, const char *method)
{
    return g_strdup_printf("/%s/%s", service->name, method);
}

Slice wire_bytes(const grpc_slice *slice)
{
    return slice_of(GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
}

const char *wire_metadata(const grpc_metadata_array *metadata, const char *key, Arena *arena)
{
    for (size_t i = 0; i < metadata->count; i++)
        if (grpc_slice_str_cmp(metadata->metadata[i].key, key) == 0)
            return arena_string(arena, wire_bytes(&metadata->metadata[i].value));
    return NULL;
}

grpc_byte_buffer *wire_pack(const void *message, GError **error)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > RPC_MAX_MESSAGE_BYTES) {
        error_report(error, ERROR_RPC, "a message of %zu bytes is above the limit of %d MiB", size,
                     RPC_MAX_MESSAGE_BYTES >> 20);
        return NULL;
    }
    grpc_slice slice = grpc_slice_malloc(size);
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return buffer;
}

void *wire_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer,
                  GError **error)
{
    grpc_byte_buffer_reader reader;
    if (!buffer || !grpc_byte_buffer_reader_init(&reader, buffer)) {
        error_report(error, ERROR_RPC, "no %s arrived", type->name);
        return NULL;
    }
    grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
    grpc_byte_buffer_reader_destroy(&reader);
    void *message = message_unpack(arena, type, wire_bytes(&whole), error);
    grpc_slice_unref(whole);
    return message;
}

void wire_start(grpc_call *call, const grpc_op *operations, size_t count, void *tag)
{
    grpc_call_error result = grpc_call_start_batch(call, operations, count, tag, NULL);
    g_assert(result == GRPC_CALL_OK);
}

grpc_event wire_next(grpc_completion_queue *queue)
{
    return grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

void wire_queue_free(grpc_completion_queue *queue)
{
    grpc_completion_queue_shutdown(queue);
    while (wire_next(queue).type != GRPC_QUEUE_SHUTDOWN)
        continue;
    grpc_completion_queue_destroy(queue);
}
