#include "tests/sim/runtime/pool.h"

#include <stdio.h>
#include <string.h>

#include "tests/sim/runtime/trace.h"

enum {
    POOL_BYTES = 256 << 20, /* only the pages that a run touches cost anything */
    ALIGNMENT = 8,
};

static char *pool;
static size_t used;

void *pool_alloc(size_t size)
{
    if (!pool)
        pool = g_malloc(POOL_BYTES);
    char *start = pool + used;
    used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (used > POOL_BYTES)
        fail(
            "the run has used up the simulator's memory, so it is probably going round in circles");
    return memset(start, 0, size);
}

void *pool_copy(const void *data, size_t size)
{
    void *copy = pool_alloc(size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *pool_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return pool_copy(text, strlen(text));
}

void pool_reset(void)
{
    used = 0;
}

void list_push(List *list, const void *item)
{
    if (list->count == list->room) {
        list->room = MAX(list->room * 2, 2);
        void **items = pool_new(void *, list->room);
        for (unsigned i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = (void *)item;
}

List list_copy(const List *list)
{
    return (List){pool_copy(list->items, list->count * sizeof(void *)), list->count, list->count};
}

void list_remove(List *list, const void *item)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < list->count; i++)
        if (list->items[i] != item)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

bool list_has(const List *list, const void *item)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}
