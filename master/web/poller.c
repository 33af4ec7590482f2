#include "master/web/poller.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"

struct Poller {
    PollerOptions options;
    Cancel *stop;
    pthread_t thread;
    bool started;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    json_t *latest;
    int64_t latest_began_ms;
    uint64_t rounds;
    bool wanted;
};

static void publish(Poller *poller, json_t *result, int64_t began_ms)
{
    LOCK_SCOPE(&poller->mutex);
    json_decref(poller->latest);
    poller->latest = result;
    poller->latest_began_ms = began_ms;
    poller->rounds++;
    poller->wanted = false;
    pthread_cond_broadcast(&poller->changed);
}

static bool await_next_round(Poller *poller)
{
    int64_t due_ms = clock_now_ms() + poller->options.idle_ms;
    LOCK_SCOPE(&poller->mutex);
    while (!poller->wanted && !cancel_fired(poller->stop)) {
        if (!poller->options.idle_ms)
            pthread_cond_wait(&poller->changed, &poller->mutex);
        else if (!clock_wait_until(&poller->changed, &poller->mutex, due_ms))
            break;
    }
    return !cancel_fired(poller->stop);
}

static void *run(void *data)
{
    Poller *poller = data;
    while (await_next_round(poller)) {
        int64_t began_ms = clock_now_ms();
        publish(poller, poller->options.work(poller->options.data, poller->stop), began_ms);
    }
    return NULL;
}

Poller *poller_start(PollerOptions options, GError **error)
{
    Poller *poller = g_new(Poller, 1);
    *poller = (Poller){.options = options,
                       .stop = cancel_new(),
                       .latest = json_object(),
                       .latest_began_ms = clock_now_ms(),
                       .wanted = options.idle_ms > 0};
    pthread_mutex_init(&poller->mutex, NULL);
    clock_cond_init(&poller->changed);
    poller->started = thread_start(&poller->thread, run, poller, error);
    if (poller->started)
        return poller;
    poller_free(poller);
    return NULL;
}

static void wake(Poller *poller)
{
    LOCK_SCOPE(&poller->mutex);
    pthread_cond_broadcast(&poller->changed);
}

void poller_free(Poller *poller)
{
    if (!poller)
        return;
    cancel_fire(poller->stop);
    wake(poller);
    if (poller->started)
        pthread_join(poller->thread, NULL);
    pthread_cond_destroy(&poller->changed);
    pthread_mutex_destroy(&poller->mutex);
    cancel_free(poller->stop);
    json_decref(poller->latest);
    g_free(poller);
}

json_t *poller_await(Poller *poller, int64_t wait_ms, int64_t *age_ms)
{
    int64_t now_ms = clock_now_ms();
    LOCK_SCOPE(&poller->mutex);
    uint64_t seen = poller->rounds;
    if (!seen || now_ms - poller->latest_began_ms > poller->options.fresh_ms) {
        poller->wanted = true;
        pthread_cond_broadcast(&poller->changed);
        while (poller->rounds == seen &&
               clock_wait_until(&poller->changed, &poller->mutex, now_ms + wait_ms))
            continue;
    }
    *age_ms = clock_now_ms() - poller->latest_began_ms;
    /* jansson reads a count of references without an atomic, so threads share none. */
    return json_deep_copy(poller->latest);
}

json_t *poller_read(Poller *poller)
{
    int64_t age_ms = 0;
    return poller_await(poller, 0, &age_ms);
}
