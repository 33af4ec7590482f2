#include "master/service/service.h"

#include "lib/daemon/daemon.h"
#include "master/service/forward.h"

#define X(method, function, Request, Response)                                                   \
    static GError *serve_##method(RpcCall *call, const void *request, void *response)            \
    {                                                                                            \
        Response *reply = response;                                                              \
        GError *refusal = NULL;                                                                  \
        reply->result = function(call, request, reply, &refusal);                                \
        if (refusal)                                                                             \
            reply->msg = daemon_error_text(call->arena, refusal);                                \
        return refusal;                                                                          \
    }                                                                                            \
    static bool handle_##method(RpcCall *call, const void *request, void *reply, GError **error) \
    {                                                                                            \
        return forward_or_serve(call, &(ForwardedCall){#method, serve_##method}, request, reply, \
                                error);                                                          \
    }
API_COMMANDS(X)
#undef X

RpcService api_service(Master *master)
{
    static const RpcMethod METHODS[] = {
#define X(method, ...) {#method, handle_##method},
        API_COMMANDS(X)
#undef X
    };
    return (RpcService){&pb__master__descriptor, METHODS, G_N_ELEMENTS(METHODS), master};
}
