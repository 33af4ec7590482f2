/* Keeps the latest result of slow work, so that a reader waits for it only as long as it likes, and
 * many readers cost no more than one. The work runs on a thread of its own. Callable from any
 * thread. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/rpc/json.h"

typedef struct {
    /* Returns an object that nothing else refers to. */
    json_t *(*work)(void *data, Cancel *stop);
    void *data;
    int64_t fresh_ms; /* a reader that finds an older result starts a round */
    int64_t idle_ms;  /* between two rounds while nobody reads; 0 for no such rounds */
} PollerOptions;

typedef struct Poller Poller;
Poller *poller_start(PollerOptions options, GError **error);
void poller_free(Poller *poller);

/* A copy of the latest result, however old; an empty object before the first round has ended. */
json_t *poller_read(Poller *poller);
/* The same, but if that is not fresh, it waits up to wait_ms for the next. *age_ms counts from the
 * start of the result's round, or else of the poller. */
json_t *poller_await(Poller *poller, int64_t wait_ms, int64_t *age_ms);
