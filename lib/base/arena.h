/* Many small allocations that die together. One thread allocates at a time. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

typedef struct Arena Arena;
Arena *arena_new(void);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Uninitialised, and aligned for pointers and 64-bit numbers. */
void *arena_alloc(Arena *arena, size_t size);
void *arena_alloc0(Arena *arena, size_t size);
#define arena_array(arena, Type, count) ((Type *)arena_alloc0((arena), sizeof(Type) * (count)))
Slice arena_copy(Arena *arena, Slice bytes);
char *arena_string(Arena *arena, Slice bytes);

/* Bytes handed out since the last reset. */
size_t arena_used(const Arena *arena);
/* Ends every allocation. Keeps the blocks that this round used, for the next. */
void arena_reset(Arena *arena);
