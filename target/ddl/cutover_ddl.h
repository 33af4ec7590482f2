/* The statements that a cutover runs on the target. One thread uses the connection, and sets its
 * lock_wait_timeout. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

bool target_set_auto_increment(Db *db, const TableName *table, uint64_t next, GError **error);
/* The same for a table with AUTO_RANDOM. The server never lowers its base. */
bool target_set_auto_random_base(Db *db, const TableName *table, uint64_t next, GError **error);

/* Sets *text to SHOW CREATE VIEW of a view with this body ("AS SELECT .."), or leaves it NULL if
 * the target refuses the body. The view is named scratch, and is dropped again. schema becomes the
 * connection's default. */
bool target_print_view(Db *db, const TableName *scratch, const char *schema, const char *body,
                       char **text, GError **error);
