/* A source's DROP DATABASE takes the target's schema only if all in it is the task's, and otherwise
 * just the task's tables and views. The session's thread uses it. */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

/* Changes plan if it drops a schema, and appends to closing. */
bool drop_schema_confine(const SyncContext *sync, DdlPlan *plan, MetaWrites *closing,
                         GError **error);
