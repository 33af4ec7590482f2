/* The methods of pb.Worker that act on a source's relay. Each is an RpcMethod's handler with the
 * Worker as call->data, and replies with a CommonWorkerResponse. */
#pragma once
#include "lib/rpc/server.h"

bool service_settle_relay(RpcCall *call, const void *request, void *response, GError **error);
bool service_switch_relay(RpcCall *call, const void *request, void *response, GError **error);
bool service_purge_relay(RpcCall *call, const void *message, void *response, GError **error);
