/* Which of the target's tables keep rows that the source has dropped, as after a shard's TRUNCATE
 * or a DROP that was filtered or skipped. A repair must not take them for strays. The notes are on
 * the target, and commit with the statement's position. */
#pragma once
#include "meta/records/kept.h"
#include "meta/schema/meta.h"
#include "syncer/ddl/ddl_plan.h"

/* Adds to writes the notes for a source's DDL, and its changes to
 * the record of filtered rows. Call it before the
 * tracker's changes are stored. With `replaced`, none of the plan runs. */
bool kept_rows_follow(const Meta *meta, const Scope *scope, const Statement *statement,
                      const DdlPlan *plan, bool replaced, const char *position, MetaWrites *writes,
                      GError **error);
/* Sets *reason to the last statement whose rows that table has kept, or to NULL. */
bool kept_rows_read(const Meta *meta, Db *db, const TableName *target, char **reason,
                    GError **error);
