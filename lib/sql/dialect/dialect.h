/* DDL of one server family in the spelling of the other. Pure; callable from any thread. What has
 * no counterpart stays as it is, for the target to refuse. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/statement/statement.h"

/* text for target, in the character set and sql_mode that it came in; empty if nothing is left to
 * do. Within one family only a column's REFERENCES may change. Each change that weakens the
 * definition appends a string to notes, which may be NULL and else frees its strings. Fails only if
 * text cannot be lexed. */
GString *dialect_translate(Slice text, const SqlContext *context, const DbServer *target,
                           GPtrArray *notes, GError **error);

/* The target's nearest collation, by name: the same one unless only the other family has it. */
char *dialect_collation(const char *collation, const DbServer *target);
