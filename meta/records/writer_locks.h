/* A running subtask holds a named lock for each target table that it writes. Every account can see
 * those, so they show a writer whose meta schema cannot be read.
 *
 * The locks are on the subtask's control connection, and end with it. TiDB gets none, as it keeps
 * a session for each. One thread uses a connection; nothing else is shared. */
#pragma once
#include "meta/schema/meta.h"

/* What to say of such a table, as writer_describe does of others. */
#define WRITER_UNREADABLE \
    "a task whose meta schema this account cannot read writes to this table too"

/* For all the tables that meta's subtask has on record. */
bool writer_locks_take_recorded(const Meta *meta, Db *db, GError **error);
/* Both may be repeated. */
bool writer_locks_take(Db *db, const TableName *target, GError **error);
bool writer_locks_release(Db *db, const TableName *target, GError **error);

/* Sets *found: whether a subtask that is in no meta schema that db can read has the table's lock.
 */
bool writer_locks_find_unreadable(Db *db, const TableName *target, bool *found, GError **error);
