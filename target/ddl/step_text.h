/* A step in the target's words. The caller's thread uses the connection, which has a plain session.
 */
#pragma once
#include "lib/db/db.h"
#include "target/ddl/ddl_step.h"

/* With the target's own types kept, and in its dialect. Empty if nothing is left to do. A statement
 * that is not a source's is respelt only for a target that would misread MySQL's SQL. Appends
 * strings to notes. */
GString *ddl_step_spell(const DdlStep *step, Db *target, GPtrArray *notes, GError **error);

/* Whether sql, which the step sends, must go through ddl_step_split. */
bool ddl_step_needs_split(const DdlStep *step, const GString *sql, const DbServer *target);
/* As alter_split. */
GPtrArray *ddl_step_split(const DdlStep *step, const char *sql, Db *target, GPtrArray *notes,
                          GError **error);
