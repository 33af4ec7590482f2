/* Operators in the calls between dm-master and dm-worker. */
#pragma once
#include "lib/base/arena.h"
#include "proto/worker.pb-c.h"
#include "syncer/operator/operator.h"

/* For a Skip, Replace or Inject. It points into message. */
OperatorRequest operator_read_message(const Pb__OperatorRequest *message);
Pb__PendingOperator *operator_describe(const Operator *op, Arena *arena);
