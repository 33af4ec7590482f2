#include "lib/base/cancel.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"

typedef struct {
    CancelWake wake;
    void *data;
} CancelWatcher;

struct Cancel {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_bool fired;
    GArray *watches;
};

Cancel *cancel_new(void)
{
    Cancel *cancel = g_new0(Cancel, 1);
    pthread_mutex_init(&cancel->mutex, NULL);
    clock_cond_init(&cancel->changed);
    cancel->watches = ARRAY_OF(CancelWatcher);
    return cancel;
}

void cancel_free(Cancel *cancel)
{
    if (!cancel)
        return;
    g_array_unref(cancel->watches);
    pthread_cond_destroy(&cancel->changed);
    pthread_mutex_destroy(&cancel->mutex);
    g_free(cancel);
}

void cancel_fire(Cancel *cancel)
{
    pthread_mutex_lock(&cancel->mutex);
    if (!atomic_exchange(&cancel->fired, true)) {
        FOR_EACH_ELEMENT (const CancelWatcher, watch, cancel->watches)
            watch->wake(watch->data);
        pthread_cond_broadcast(&cancel->changed);
    }
    pthread_mutex_unlock(&cancel->mutex);
}

bool cancel_fired(const Cancel *cancel)
{
    return cancel && atomic_load(&cancel->fired);
}

bool cancel_check(const Cancel *cancel, GError **error)
{
    return !cancel_fired(cancel) || error_set(error, ERROR_CANCELLED, "cancelled");
}

bool cancel_sleep(Cancel *cancel, int64_t milliseconds, GError **error)
{
    if (!cancel) {
        g_usleep((gulong)milliseconds * 1000);
        return true;
    }
    int64_t deadline = clock_now_ms() + milliseconds;
    pthread_mutex_lock(&cancel->mutex);
    while (!cancel_fired(cancel) && clock_wait_until(&cancel->changed, &cancel->mutex, deadline))
        continue;
    pthread_mutex_unlock(&cancel->mutex);
    return cancel_check(cancel, error);
}

void cancel_watch(Cancel *cancel, CancelWake wake, void *data)
{
    if (!cancel)
        return;
    CancelWatcher watch = {wake, data};
    pthread_mutex_lock(&cancel->mutex);
    g_array_append_val(cancel->watches, watch);
    if (cancel_fired(cancel))
        wake(data);
    pthread_mutex_unlock(&cancel->mutex);
}

void cancel_unwatch(Cancel *cancel, void *data)
{
    if (!cancel)
        return;
    pthread_mutex_lock(&cancel->mutex);
    for (guint i = cancel->watches->len; i > 0; i--)
        if (g_array_index(cancel->watches, CancelWatcher, i - 1).data == data)
            g_array_remove_index_fast(cancel->watches, i - 1);
    pthread_mutex_unlock(&cancel->mutex);
}
