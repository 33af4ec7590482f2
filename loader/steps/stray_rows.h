/* Finds rows that someone else has put in a table which an interrupted copy made, where the table's
 * count of rows does not show them. The attempt's thread uses it. */
#pragma once
#include "loader/steps/attempt.h"
#include "stream/events/history.h"

/* entry is the only one of its target table. history may be NULL. Sets *reason, which is static, if
 * there are such rows. */
bool stray_rows_find(const CopyAttempt *attempt, const LedgerEntry *entry, const History *history,
                     const char **reason, GError **error);
