/* One ALTER TABLE as several, for a server that checks each clause against the table as it was
 * before the statement. `ADD c INT, ADD INDEX (c)` becomes `ADD c INT` and then `ADD INDEX (c)`.
 * Together the pieces leave the table as MySQL would. Each either changes SHOW CREATE TABLE's text
 * or can run twice. Pure; callable from any thread. */
#pragma once
#include "lib/sql/statement/statement.h"

/* sql is a result of dialect_translate_on, in UTF-8. definition is SHOW CREATE TABLE of the table
 * that it alters, or NULL if there is none. Gives strings: none if nothing is left to do, and just
 * sql if it is another kind of statement. Appends a string to notes for what is left out. */
GPtrArray *alter_split(const char *sql, const SqlContext *context, const char *definition,
                       GPtrArray *notes, GError **error);
