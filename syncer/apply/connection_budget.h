/* How many connections a task may open to its target for speed alone, beyond those that it cannot
 * work without.
 *
 * A worker's tasks share a quarter of what that server, or their account, allows. They take none of
 * the server's last fifth, whoever has the rest. One thread uses a ConnectionBudget. */
#pragma once
#include "lib/db/db.h"

typedef struct ConnectionBudget ConnectionBudget;
ConnectionBudget *connection_budget_new(const DbConfig *target);
void connection_budget_free(ConnectionBudget *budget);

/* Asks the target on db, and lowers *extra, which is how many are wanted, to how many may be used.
 * Those that it had before stay counted until connection_budget_reduce. */
bool connection_budget_renew(ConnectionBudget *budget, Db *db, unsigned *extra, GError **error);
/* No more than that many are open, or about to be. */
void connection_budget_reduce(ConnectionBudget *budget, unsigned extra);
/* The target has refused one. For a while, no more than that many are granted. */
void connection_budget_note_refusal(ConnectionBudget *budget, unsigned extra);

/* Whether a server has refused a connection because it, or the account, has too many. */
bool connection_is_refused_as_too_many(const GError *error);
