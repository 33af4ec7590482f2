/* Read locks on a source's tables, for the few cases that need one. Writers queue behind a lock
 * that is waiting, so the wait is ended after a tenth of a second. */
#pragma once
#include "lib/db/db.h"

enum {
    TABLE_LOCK_WAIT_MS = 100, /* the server's own time-out counts whole seconds */
};

/* Locks the tables, which are TableName, on locker. control is another connection to the same
 * server. Sets *granted; if it is false, locker holds nothing. */
bool table_locks_take(Db *locker, Db *control, const GPtrArray *tables, bool *granted,
                      GError **error);
