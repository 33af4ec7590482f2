/* Keeps the records of resyncs in step with a source's DDL. It writes those that the statement
 * needs, and renames, restarts or removes those of its tables. The session's thread calls these in
 * this order, before the tracker follows the statement. */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

/* Adds to closing and may add steps to plan. op may be NULL. */
bool resync_follow_plan(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                        const Operator *op, MetaWrites *closing, GError **error);

/* Sets *source, which is zeroed, to the table that may be built anew if the target refuses the plan
 * because its rows are not the source's. */
bool resync_find_fallback(SyncContext *sync, const DdlPlan *plan, TableName *source,
                          GError **error);
/* If refusal is of that kind, empties the plan, appends the request to closing and returns true. */
bool resync_fall_back(SyncContext *sync, const TableName *source, const GError *refusal,
                      DdlPlan *plan, MetaWrites *closing);

/* When a session has failed: true if rows had no place in a table that was to be repaired, and it
 * is now on record as one to be built anew. */
bool resync_rebuild_for_rows(SyncContext *sync, const GError *cause);
