/* Statements that give a replicated name to a table that the target does not have: a RENAME from a
 * name that is left out, and CREATE TABLE .. LIKE such a table. The target cannot follow them, so
 * the table is built from the source. So is one whose CREATE TABLE .. SELECT the source has logged
 * in words that may have lost something.
 *
 * In `RENAME TABLE t TO t_old, staging.t TO t`, the target's t stays in place for its readers until
 * the new one is ready. The session's thread calls this. */
#pragma once
#include "syncer/context/context.h"

/* Call it before ddl_plan_add. Sets plan->passed_over, and adds needs of RESYNC_REBUILD. */
bool arrivals_find(SyncContext *sync, const Query *query, DdlPlan *plan, GError **error);
/* ERROR_FOREIGN_ROWS if the target has a table with rows where a new one of the source's goes. */
bool arrivals_check_name(const SyncContext *sync, const TableName *name, GError **error);
