#include "shard/job/side_state.h"

#include "lib/base/error.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta.h"

char *side_state_name(const char *id)
{
    return g_strconcat("shard/", id, NULL);
}

bool side_state_find_statement(const TaskConfig *task, const char *change_id, Cancel *cancel,
                               bool *found, GError **error)
{
    g_autoptr(Db) db = meta_connect(&task->target, cancel, error);
    if (!db)
        return false;
    g_autofree char *name = side_state_name(change_id);
    g_autoptr(Meta) meta = meta_of_task(task, name);
    /* Taking the lock would leave a row behind. */
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS))
        return connection_lock_is_taken(meta, db, CONNECTION_STATEMENT, found, error);
    g_autoptr(GError) cause = NULL;
    *found = !connection_lock_take(meta, db, CONNECTION_STATEMENT, &cause);
    return !*found || error_is(cause, ERROR_DB_BUSY) || error_move(error, &cause);
}
