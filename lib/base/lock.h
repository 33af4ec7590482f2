/* Holds a pthread mutex until the end of the enclosing block.
 * GLib's locks are not used, because ThreadSanitizer cannot see them. */
#pragma once
#include <glib.h>
#include <pthread.h>

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define LOCK_SCOPE(mutex)                                                          \
    G_GNUC_UNUSED __attribute__((cleanup(lock_release))) pthread_mutex_t *G_PASTE( \
        held_, __LINE__) = lock_acquire(mutex)
