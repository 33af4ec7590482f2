/* pb.Worker, the calls that a master makes. */
#pragma once
#include "lib/rpc/server.h"
#include "worker/core/worker.h"

/* The worker outlives the server that is started with this. */
RpcService worker_service(Worker *worker);
