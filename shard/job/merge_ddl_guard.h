/* Changes that would do to a merged table's rows what they did not do to the shards'. What an
 * operator runs is not judged. */
#pragma once
#include "lib/db/db.h"
#include "shard/model/change.h"

/* Makes the script fit for the target table, and sets *lost_ignore if an ALTER IGNORE then runs
 * without that word. Fails with ERROR_UNSUPPORTED if it would number rows, unless it has begun. */
bool merge_ddl_guard_check(const ChangeScript *script, Db *db, const TableName *target, bool begun,
                           bool *lost_ignore, GError **error);
