/* TiDB parses much that it does not do, such as some partitionings, and says so only in a warning.
 */
#pragma once
#include "lib/db/db.h"

/* Appends a string to notes for each warning of the DDL that db has just run. It does nothing for
 * a server that refuses what it cannot do. A failure shows in db's next statement. */
void ddl_warnings_read(Db *db, GPtrArray *notes);
