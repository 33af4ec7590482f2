/* Makes the threads of a process take turns at holding large events, so that ten tasks with a 100
 * MB row each hold one of them at a time.
 *
 * Turns are given in order of arrival. A thread that has one never waits for another, and a turn
 * that has lasted half a minute no longer holds anybody up. So a task that is stuck on its target
 * costs memory, but cannot stop the others. One thread at a time uses a turn. */
#pragma once
#include <pthread.h>

#include "lib/base/cancel.h"

/* Starts zeroed, and does not move while it is held. The fields are private. */
typedef struct {
    size_t bytes;
    pthread_t thread;
    int64_t granted_ms; /* 0 while it waits */
} LargeBufferTurn;

/* Call it before a buffer grows to that size. Buffers of up to 1 MiB need no turn. Fails only with
 * ERROR_CANCELLED. */
bool large_buffer_reserve(LargeBufferTurn *turn, size_t bytes, const Cancel *cancel,
                          GError **error);
/* Call it after the buffer has shrunk to that size, or with 0 when it is freed. */
void large_buffer_release(LargeBufferTurn *turn, size_t bytes);
