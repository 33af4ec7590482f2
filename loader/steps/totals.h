/* A copy's totals, kept on the target, so that a worker which has restarted can say how far the
 * copy is. They are only shown: the ledger alone decides what is copied. */
#pragma once
#include "loader/steps/attempt.h"

/* Stores what the attempt's meter says now. */
bool copy_totals_save(CopyAttempt *attempt, GError **error);
/* Gives the meter the stored totals, with what the ledger says is done. */
bool copy_totals_load(const Meta *meta, Db *db, const Ledger *ledger, Meter *meter, GError **error);
/* The same for a subtask that does not run, on a connection of its own. It writes nothing, and
 * marks the meter finished if the subtask has no copy left to make. */
bool copy_totals_recall(const SyncerOptions *subtask, const Meta *meta, Meter *meter,
                        Cancel *cancel, GError **error);
