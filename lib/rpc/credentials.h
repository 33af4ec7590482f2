/* The process's access settings in gRPC's terms. Private to lib/rpc. */
#pragma once
#include "lib/rpc/wire.h"

/* The caller releases these. */
grpc_server_credentials *credentials_for_server(void);
grpc_channel_credentials *credentials_for_channel(void);

/* Who is calling the server that listens at address and port, as text in arena. NULL, with
 * ERROR_INSECURE, if that caller is not admitted. */
const char *credentials_check_caller(grpc_call *call, const char *address, int port, Arena *arena,
                                     GError **error);
