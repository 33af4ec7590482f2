/* A source's DDL in the spelling of another kind or version of server. Pure; callable from any
 * thread. What has no counterpart stays as it is, for the target to refuse. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"
#include "lib/sql/dialect/conditions.h"

/* text for target, in the character set and sql_mode that it came in; empty if nothing is left to
 * do. Each change that weakens the definition appends a string to notes, which may be NULL and else
 * frees its strings. Fails if text cannot be lexed, or is about a sequence and the target has none.
 */
GString *dialect_translate(Slice text, const SqlContext *context, const DbServer *target,
                           GPtrArray *notes, GError **error);
/* The same for a result of statement_rewrite that is about to run. It also decides what depends on
 * the target's tables, such as an IF EXISTS or a RENAME COLUMN that the target cannot read.
 * original, which may be NULL, has the columns that the statement defines as the source made them,
 * with the character sets that they inherit there. */
GString *dialect_translate_on(Slice text, const SqlContext *context, const DbServer *target,
                              const DefinitionReader *reader, const TableDef *original,
                              GPtrArray *notes, GError **error);

/* The target's nearest collation, by name: the same one if the target has it. */
char *dialect_collation(const char *collation, const DbServer *target);
