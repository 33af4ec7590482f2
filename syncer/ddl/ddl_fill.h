/* Asks for a resync after a statement that may leave other rows on the target than on the source.
 * It gathers what the servers show, and lib/sql/effect/fill.h judges. */
#pragma once
#include "syncer/ddl/ddl_plan.h"

/* For a statement of which the target is to run the parts that keep marks. as is ddl_plan_add's.
 * Clears *runs if the target must not run it, because it may be about a temporary table. */
bool ddl_fill_judge(DdlPlan *plan, const Scope *scope, const Query *query, const TableName *as,
                    const bool *keep, bool *runs, GError **error);
/* For REPAIR TABLE, which the target does not run. Any other statement adds nothing. */
bool ddl_fill_judge_repair(DdlPlan *plan, const Scope *scope, const Query *query, GError **error);
