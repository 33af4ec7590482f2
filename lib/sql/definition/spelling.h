/* One spelling for expressions and values, so that they can be compared. The text is UTF-8, and SQL
 * that a session in the default modes reads with the same sense. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "lib/sql/statement/printer.h"

/* Appends tokens as the printer has them, with synonyms replaced and all names but those of tables
 * in lower case. A space goes before them unless out is empty. */
void spelling_append(GString *out, const Statement *statement, Cursor tokens, TokenPlace place);
/* The same for an expression, in exactly one pair of brackets. */
void spelling_append_expression(GString *out, const Statement *statement, Cursor tokens);
/* Passes over the value after DEFAULT, and returns its tokens. */
Cursor spelling_take_default(Cursor *cursor);
/* Those tokens as ColumnDef's default_value. */
char *spelling_of_default(const Statement *statement, Cursor tokens, ColumnType type);
