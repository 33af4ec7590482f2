/* Blocking unary gRPC calls to one service that any of several addresses offers. Callable from any
 * thread, also at once. It connects on demand and reconnects by itself. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "lib/base/arena.h"
#include "lib/base/cancel.h"
#include "lib/rpc/message.h"

typedef struct RpcClient RpcClient;
/* addresses is "HOST:PORT,.."; an empty host means 127.0.0.1. Fails only if one is malformed,
 * or breaks the rule of lib/rpc/access.h. */
RpcClient *rpc_client_new(const char *addresses, const ProtobufCServiceDescriptor *service,
                          GError **error);
void rpc_client_free(RpcClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RpcClient, rpc_client_free)

typedef struct {
    int64_t timeout_ms; /* for the whole call; 0 for none */
    Cancel *cancel;
    /* The call does no harm twice, so it moves to the next address if the connection breaks.
     * Any other call is sent at most once. */
    bool repeatable;
} RpcOptions;

/* Sends request to the first address that accepts a connection, starting with the one that did
 * last. Returns the reply, which lives in arena, or NULL with:
 *   ERROR_RPC_UNAVAILABLE  no admitted server answers; a call that is not repeatable was not sent
 *   ERROR_NOT_LEADER       each that answers has declined it with this error
 *   ERROR_TIMEOUT, ERROR_CANCELLED, ERROR_RPC  the call may have taken effect
 *   or the error that the handler gave. */
void *rpc_client_call(RpcClient *client, const char *method, const void *request,
                      RpcOptions options, Arena *arena, GError **error);
