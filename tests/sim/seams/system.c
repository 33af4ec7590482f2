/* Threads, locks, clocks, chance and the log, as the product sees them. */
#include <errno.h>
#include <pthread.h>

#include "lib/base/log.h"
#include "tests/sim/runtime/fiber.h"
#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/seams/wrap.h"

/* The product takes a time of 0 for none. */
#define BOOT_US (1000 * SECOND)
#define UNIX_START_US (1700000000 * SECOND)

enum {
    LOCKS_PER_PREEMPTION = 24,
    PREEMPTIONS_PER_STALL = 8,
};

REPLACES(pthread_create);
int __wrap_pthread_create(pthread_t *thread, G_GNUC_UNUSED const pthread_attr_t *attributes,
                          void *(*body)(void *), void *data)
{
    *thread = (pthread_t)fiber_start(fiber_process(), fiber_name(), body, data);
    return 0;
}

REPLACES(pthread_join);
int __wrap_pthread_join(pthread_t thread, G_GNUC_UNUSED void **result)
{
    fiber_join((Fiber *)thread);
    return 0;
}

REPLACES(pthread_detach);
int __wrap_pthread_detach(G_GNUC_UNUSED pthread_t thread)
{
    return 0;
}

/* A mutex starts zeroed, and no real lock ever sees it, so its first bytes are free for this. */
static struct __attribute__((may_alias)) MutexState {
    bool held;
    bool wanted;
} * state_of(pthread_mutex_t *mutex)
{
    return (struct MutexState *)mutex;
}

REPLACES(pthread_mutex_lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (fiber_process() && random_one_in(LOCKS_PER_PREEMPTION))
        fiber_sleep(random_one_in(PREEMPTIONS_PER_STALL) ? random_duration_us(20 * MILLISECOND)
                                                         : 0);
    while (state_of(mutex)->held) {
        state_of(mutex)->wanted = true;
        fiber_wait(mutex, NEVER);
    }
    state_of(mutex)->held = true;
    return 0;
}

REPLACES(pthread_mutex_unlock);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (state_of(mutex)->wanted)
        fiber_wake(mutex);
    *state_of(mutex) = (struct MutexState){0};
    return 0;
}

static int wait_unlocked(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_us)
{
    __wrap_pthread_mutex_unlock(mutex);
    bool woken = fiber_wait(cond, deadline_us);
    __wrap_pthread_mutex_lock(mutex);
    return woken ? 0 : ETIMEDOUT;
}

REPLACES(pthread_cond_wait);
int __wrap_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    return wait_unlocked(cond, mutex, NEVER);
}

REPLACES(pthread_cond_timedwait);
int __wrap_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    return wait_unlocked(cond, mutex,
                         deadline->tv_sec * SECOND + deadline->tv_nsec / 1000 - BOOT_US);
}

REPLACES(pthread_cond_broadcast);
int __wrap_pthread_cond_broadcast(pthread_cond_t *cond)
{
    fiber_wake(cond);
    return 0;
}

/* POSIX lets a signal wake more than one. */
REPLACES(pthread_cond_signal);
int __wrap_pthread_cond_signal(pthread_cond_t *cond)
{
    return __wrap_pthread_cond_broadcast(cond);
}

REPLACES(g_usleep);
void __wrap_g_usleep(gulong microseconds)
{
    fiber_sleep((int64_t)microseconds);
}

REPLACES(g_get_monotonic_time);
gint64 __wrap_g_get_monotonic_time(void)
{
    return BOOT_US + fiber_now_us();
}

REPLACES(g_get_real_time);
gint64 __wrap_g_get_real_time(void)
{
    return UNIX_START_US + fiber_now_us();
}

REPLACES(g_random_int);
guint32 __wrap_g_random_int(void)
{
    return (guint32)random_bits();
}

REPLACES(g_random_int_range);
gint32 __wrap_g_random_int_range(gint32 begin, gint32 end)
{
    return begin + (gint32)random_between(0, (unsigned)(end - begin - 1));
}

REPLACES(g_uuid_string_random);
gchar *__wrap_g_uuid_string_random(void)
{
    uint64_t bits = random_bits();
    return g_strdup_printf("%08x-0000-4000-8000-0000%08x", (unsigned)(bits >> 32), (unsigned)bits);
}

REPLACES(log_write);
void __wrap_log_write(G_GNUC_UNUSED LogLevel level, const char *format, ...)
{
    if (fiber_process() && fiber_process()->crashed)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    trace("logs: %s", text);
}
