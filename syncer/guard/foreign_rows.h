/* Keeps a source's DDL from removing rows or tables that are not the task's, and keeps the record
 * of writers in step with it. The session's thread uses it. */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

/* Call it on a plan that is about to run, before the tracker follows the statement. It may replace
 * a DROP DATABASE by a drop of the task's tables, and appends to closing. */
bool foreign_rows_guard(SyncContext *sync, DdlPlan *plan, MetaWrites *closing, GError **error);
/* Call it before rows of that source table are applied; it is cheap after the first time. It puts
 * the table on record, and refuses a target that would merge it unasked or repeat a trigger. */
bool foreign_rows_meet_table(SyncContext *sync, const TableName *name, const TargetTable *target,
                             GError **error);
/* Whether the statement takes rows or values out of a table, or the table away from its name. */
bool foreign_rows_are_at_stake(const Statement *statement);
