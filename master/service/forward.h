/* Any master takes a call, and the leader serves it.
 * A follower passes the whole call on and hands back the reply. While there is no leader the call
 * waits for one, and then fails with ERROR_NOT_LEADER, on which a client tries its next address.
 * A call that changes nothing starts again if its leader is lost; any other fails. */
#pragma once
#include "master/api/api.h"

typedef struct {
    const char *name;
    /* Serves it here. Fills reply, and returns the refusal that is in it, if there is one. */
    GError *(*serve)(RpcCall *call, const void *request, void *reply);
} ForwardedCall;

/* As an RpcHandler does. */
bool forward_or_serve(RpcCall *call, const ForwardedCall *command, const void *request, void *reply,
                      GError **error);
/* Calls a method of pb.Master at that address, and sends it at most once. In the call's arena. */
void *forward_to(RpcCall *call, const char *address, const char *method, const void *request,
                 Cancel *cancel, GError **error);
