/* syncer/guard/drop_schema.h: a source's DROP DATABASE takes the target's schema only if all in it
 * is the task's, and otherwise just the task's tables and views. The session's thread uses it. */
#pragma once
#include "syncer/session.h"

/* Changes plan if it drops a schema, and appends to closing. */
bool drop_schema_confine(const Session *session, DdlPlan *plan, GPtrArray *closing, GError **error);
