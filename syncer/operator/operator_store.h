/* A subtask's operators on the target.
 * A match removes an operator from the pending ones, but its row stays, bound to the event, until
 * that event's transaction is in. So a crash, or a second failure in the transaction, loses
 * nothing. */
#pragma once
#include "meta/records/operator_records.h"
#include "meta/schema/meta.h"
#include "syncer/operator/operator.h"

/* All borrowed. */
typedef struct {
    const Meta *meta;
    Db *db;
    const char *task;
    const char *run_id;
} OperatorStore;

/* Pending and matched, oldest first, as Operator. */
GPtrArray *operator_store_load(const OperatorStore *store, GError **error);
/* Replaces an operator for the same position or pattern. */
bool operator_store_put(const OperatorStore *store, const Operator *op, GError **error);
/* why goes into the log. */
bool operator_store_remove(const OperatorStore *store, const Operator *op, const char *why,
                           GError **error);
/* Binds op to the event that ends at end, unless it is bound already. A transient error if it has
 * been reverted meanwhile. */
bool operator_store_match(const OperatorStore *store, Operator *op, const BinlogPos *end,
                          GError **error);
