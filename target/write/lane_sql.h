/* One lane's plan as statements. Any lane's thread may call it. */
#pragma once
#include "target/write/keyless.h"
#include "target/write/script.h"
#include "target/write/write_plan.h"

/* Adds a check of the tables' definitions, and then all but the unprotected changes, to script,
 * which may send as it goes. With is_last, the transaction's commit follows. */
bool lane_sql_write(Script *script, KeylessWriter *keyless, const WriteMode *mode,
                    const LanePlan *plan, bool is_last, GError **error);

/* The ordered path: changes is a run of Change. */
bool lane_sql_write_ordered(Script *script, const WriteMode *mode, const GPtrArray *changes,
                            GError **error);
