/* Memory that several threads own, and that the last of them frees. It stands in for GLib's atomic
 * boxes, whose counting ThreadSanitizer cannot see, so that it takes the last owner for a race. */
#pragma once
#include <glib.h>
#include <stdatomic.h>
#include <stddef.h>

typedef union {
    atomic_uint owners;
    max_align_t alignment;
} SharedHead;

/* Zeroed, with the caller as its one owner. */
static inline void *shared_new(size_t size)
{
    SharedHead *head = g_malloc0(sizeof *head + size);
    atomic_init(&head->owners, 1);
    return head + 1;
}

static inline void *shared_ref(void *memory)
{
    atomic_fetch_add(&((SharedHead *)memory - 1)->owners, 1);
    return memory;
}

static inline void shared_unref(void *memory, GDestroyNotify clear)
{
    SharedHead *head = (SharedHead *)memory - 1;
    if (atomic_fetch_sub(&head->owners, 1) > 1)
        return;
    clear(memory);
    g_free(head);
}
