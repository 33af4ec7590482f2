/* What starting and stopping threads takes. */
#pragma once
#include <pthread.h>

#include "lib/base/cancel.h"
#include "lib/base/error.h"

/* A CancelWake that passes the signal on to another Cancel. */
static inline void thread_pass_signal(void *cancel)
{
    cancel_fire(cancel);
}

static inline bool thread_start(pthread_t *thread, void *(*body)(void *), void *data,
                                GError **error)
{
    int cause = pthread_create(thread, NULL, body, data);
    return cause == 0 || error_set(error, ERROR_IO, "start a thread: %s", g_strerror(cause));
}
