/* A worker's /metrics and /status. Both work while no master is up. */
#pragma once
#include "lib/rpc/http.h"
#include "worker/core/worker.h"

typedef struct {
    Worker *worker;
    int64_t started; /* Unix time */
} WorkerWeb;

/* An HttpHandler whose data is a WorkerWeb. */
bool worker_web_serve(HttpCall *call, void *data, GError **error);
