#include "lib/base/arena.h"

#include <sys/mman.h>

enum {
    ALIGNMENT = 8,
    BLOCK_BYTES = 256 * 1024,
    LARGE_BYTES = BLOCK_BYTES / 8, /* bounds the space wasted at a block's end */
    SMALL_BLOCKS = 16,
    HUGE_PAGE_BYTES = 2 * 1024 * 1024,
};

struct Arena {
    GPtrArray *blocks;
    GPtrArray *large;
    guint blocks_in_use;
    uint8_t *next;
    size_t left;
    size_t used;
};

Arena *arena_new(void)
{
    Arena *arena = g_new0(Arena, 1);
    arena->blocks = g_ptr_array_new_with_free_func(g_aligned_free);
    arena->large = strings_new();
    return arena;
}

void arena_free(Arena *arena)
{
    if (!arena)
        return;
    g_ptr_array_unref(arena->blocks);
    g_ptr_array_unref(arena->large);
    g_free(arena);
}

/* A big arena is read in random order, which is much cheaper from huge pages. */
static void take_block(Arena *arena)
{
    bool huge = arena->blocks_in_use >= SMALL_BLOCKS;
    arena->left = huge ? HUGE_PAGE_BYTES : BLOCK_BYTES;
    if (arena->blocks_in_use == arena->blocks->len) {
        void *block = g_aligned_alloc(1, arena->left, huge ? HUGE_PAGE_BYTES : ALIGNMENT);
        if (huge)
            madvise(block, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
        g_ptr_array_add(arena->blocks, block);
    }
    arena->next = g_ptr_array_index(arena->blocks, arena->blocks_in_use++);
}

void *arena_alloc(Arena *arena, size_t size)
{
    size = (MAX(size, 1) + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    arena->used += size;
    if (size > LARGE_BYTES) {
        void *memory = g_malloc(size);
        g_ptr_array_add(arena->large, memory);
        return memory;
    }
    if (size > arena->left)
        take_block(arena);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_alloc0(Arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

Slice arena_copy(Arena *arena, Slice bytes)
{
    void *copy = arena_alloc(arena, bytes.size);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return slice_of(copy, bytes.size);
}

char *arena_string(Arena *arena, Slice bytes)
{
    char *copy = arena_alloc(arena, bytes.size + 1);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return copy;
}

size_t arena_used(const Arena *arena)
{
    return arena->used;
}

void arena_reset(Arena *arena)
{
    g_ptr_array_set_size(arena->large, 0);
    g_ptr_array_set_size(arena->blocks, (gint)arena->blocks_in_use);
    arena->blocks_in_use = 0;
    arena->left = 0;
    arena->used = 0;
}
