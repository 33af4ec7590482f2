/* protobuf-c messages that live in an arena and are never freed one by one.
 * A `message` argument points to any generated message type. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "lib/base/arena.h"

/* The largest request or reply that is sent or received. */
#define RPC_MAX_MESSAGE_BYTES (16 << 20)

/* An empty message: Pb__Foo *foo = message_new(arena, &pb__foo__descriptor); */
void *message_new(Arena *arena, const ProtobufCMessageDescriptor *type);
/* A deep copy. */
void *message_copy(Arena *arena, const void *message);
Slice message_pack(Arena *arena, const void *message);
/* NULL, with ERROR_RPC, if the bytes are not such a message. */
void *message_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, Slice bytes,
                     GError **error);

/* A copy for a string field, made valid UTF-8 as protobuf requires. NULL gives "". */
char *message_string(Arena *arena, const char *text);
char *message_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds item to a repeated field of strings or messages that only this macro has filled:
 * MESSAGE_APPEND(arena, reply, workers, worker). message is evaluated more than once. */
#define MESSAGE_APPEND(arena, message, field, item)                                       \
    do {                                                                                  \
        (message)->field = message_grow((arena), (message)->field, (message)->n_##field); \
        (message)->field[(message)->n_##field] = (item);                                  \
        (message)->n_##field++;                                                           \
    } while (0)
/* For MESSAGE_APPEND: the array of count pointers, with room for one more. */
void *message_grow(Arena *arena, void *pointers, size_t count);
/* Puts a repeated field of strings in order. */
void message_sort_strings(char **strings, size_t count);
