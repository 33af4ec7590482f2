/* Asks own_types.h about a statement, with what the target shows at this moment. */
#pragma once
#include "target/ddl/ddl_step.h"
#include "target/ddl/own_types.h"

/* Fills *kept, which is zeroed, for the target's table of that name, if there is one. */
bool own_types_read(Db *target, const TableName *name, const TableDef *source,
                    const Statement *statement, const SqlContext *context, OwnTypes *kept,
                    GError **error);
/* The step's text with the target's own types, before any dialect. Call it just before it runs.
 * Warnings are appended to notes, which may be NULL and else frees its strings. */
GString *ddl_step_keep_types(const DdlStep *step, Db *target, GPtrArray *notes, GError **error);
