/* What the server and the client agree on. Private to lib/rpc.
 * A handler's error travels as the call's status, with its code and hint in trailing metadata. */
#pragma once
#include <grpc/grpc.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#else
#include <grpc/grpc_security.h>
#endif

#include "lib/rpc/message.h"

#define WIRE_CODE_KEY "sluice-code"
#define WIRE_HINT_KEY "sluice-hint-bin"

/* Starts gRPC for the rest of the process. It is never shut down: a closed channel may let go of it
 * later, on a thread of gRPC's own, and that shutdown would race with exit. */
void wire_init(void);
/* For what a peer can cause at any rate: logs each text once a minute, and only so many. */
void wire_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* For every channel and server. */
grpc_channel_args wire_channel_args(void);
/* Checks "HOST:PORT", and returns it with default_host in place of an empty host. */
char *wire_address(const char *address, const char *default_host, GError **error);
/* "/pb.Master/StartTask". */
char *wire_method_path(const ProtobufCServiceDescriptor *service, const char *method);
Slice wire_bytes(const grpc_slice *slice);
/* The value of a header or a trailer, or NULL. */
const char *wire_metadata(const grpc_metadata_array *metadata, const char *key, Arena *arena);

/* NULL if the message is above the limit. */
grpc_byte_buffer *wire_pack(const void *message, GError **error);
/* buffer may be NULL, which is an error. */
void *wire_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer,
                  GError **error);

/* Starts operations that are valid by construction. */
void wire_start(grpc_call *call, const grpc_op *operations, size_t count, void *tag);
/* Waits for the next event. */
grpc_event wire_next(grpc_completion_queue *queue);
void wire_queue_free(grpc_completion_queue *queue);
