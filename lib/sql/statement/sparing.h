/* DDL for a table that holds more rows than the one that it was written for. */
#pragma once
#include "lib/sql/statement/statement.h"

/* Takes out of sql, which is in that context, the words that let it delete rows unasked: the OR
 * REPLACE of a table or a database, which becomes IF NOT EXISTS, and the IGNORE of ALTER TABLE.
 * Sets *changed, if not NULL. */
bool statement_spare_rows(GString *sql, const SqlContext *context, bool *changed, GError **error);
