/* A unary gRPC server for one protobuf-c service, under the rule of lib/rpc/access.h. Calls that
 * change something are logged with their caller. Each call runs its handler on a thread of its own,
 * so a handler may block for as long as it likes and delays no other. A message above
 * RPC_MAX_MESSAGE_BYTES, or a call beyond RPC_MAX_CALLS at once, is refused. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "lib/base/arena.h"
#include "lib/base/cancel.h"
#include "lib/rpc/message.h"

#define RPC_MAX_CALLS 512

/* All of it lives until the reply is sent. */
typedef struct {
    void *data;       /* the service's */
    Arena *arena;     /* holds the request and the reply */
    const char *peer; /* like ipv4:127.0.0.1:50000, after its user or its certificate's name */
    Cancel *cancel;   /* fires when the caller goes, its deadline passes or the server stops */
} RpcCall;

/* request and reply have the method's types; reply starts out empty, and may point into request.
 * On false the caller gets the error, with its code and hint, in place of the reply. */
typedef bool (*RpcHandler)(RpcCall *call, const void *request, void *reply, GError **error);

typedef struct {
    const char *name; /* as in the .proto file: "StartTask" */
    RpcHandler handle;
} RpcMethod;

/* A method of the descriptor that is not in the table answers UNIMPLEMENTED. */
typedef struct {
    const ProtobufCServiceDescriptor *descriptor;
    const RpcMethod *methods;
    size_t method_count;
    void *data;
} RpcService;

typedef struct RpcServer RpcServer;
/* Listens on "HOST:PORT", or on every interface for ":PORT". Port 0 picks a free one.
 * Copies *service; what that points to outlives the server. */
RpcServer *rpc_server_start(const char *address, const RpcService *service, GError **error);
/* The same in two steps, for a service that has to know its port before the first call. */
RpcServer *rpc_server_listen(const char *address, const RpcService *service, GError **error);
void rpc_server_serve(RpcServer *server);
/* Sees each request before its handler does, and may change it, or refuse it with an error.
 * user_agent is what the caller says that it is, or empty. */
typedef bool (*RpcFilter)(const char *method, const char *user_agent, void *request,
                          GError **error);
/* Call it before rpc_server_serve. */
void rpc_server_set_filter(RpcServer *server, RpcFilter filter);
int rpc_server_port(const RpcServer *server);
/* Stops listening, fires each call's Cancel and waits for the handlers to return. */
void rpc_server_free(RpcServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RpcServer, rpc_server_free)
