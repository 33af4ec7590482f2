/* tests/sim/runtime/pool.h: memory that lasts until the run ends. The simulator's own objects live
 * here, so that nothing dangles when a connection or a worker ends at an awkward moment. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* Zeroed. */
void *pool_alloc(size_t size);
#define pool_new(type, count) ((type *)pool_alloc(sizeof(type) * (count)))
void *pool_copy(const void *data, size_t size);
char *pool_format(const char *format, ...) G_GNUC_PRINTF(1, 2);
void pool_reset(void);

/* A growing array of pointers. It starts zeroed. */
typedef struct {
    void **items;
    unsigned count;
    unsigned room;
} List;

void list_push(List *list, const void *item);
List list_copy(const List *list);
/* Keeps the order of the others. */
void list_remove(List *list, const void *item);
bool list_has(const List *list, const void *item);
