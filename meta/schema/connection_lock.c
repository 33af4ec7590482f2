#include "meta/schema/connection_lock.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "meta/schema/holder_row.h"
#include "meta/schema/meta_internal.h"

enum {
    SERVER_NO_SUCH_THREAD = 1094
};

static char *connection_lock_name(const Meta *meta, int slot)
{
    return g_strdup_printf("sluice:%s:%d", meta->id, slot);
}

bool meta_take_lock(Db *db, const char *name, GError **error)
{
    uint64_t taken = 0;
    return meta_number(db_query(db, error, "SELECT GET_LOCK(%q, 2)", name), &taken) &&
           (taken || error_set(error, ERROR_DB_BUSY,
                               "another connection of this subtask is still open on the target"));
}

bool connection_lock_take(const Meta *meta, Db *db, int slot, GError **error)
{
    g_autofree char *name = connection_lock_name(meta, slot);
    return db_can(db, HAS_LOCAL_NAMED_LOCKS) ? meta_take_lock(db, name, error)
                                             : holder_row_take(meta, db, name, error);
}

bool connection_lock_holder(const Meta *meta, Db *db, int slot, uint64_t *holder, GError **error)
{
    g_autofree char *name = connection_lock_name(meta, slot);
    return meta_number(db_query(db, error, "SELECT IS_USED_LOCK(%q)", name), holder);
}

bool connection_lock_is_taken(const Meta *meta, Db *db, int slot, bool *taken, GError **error)
{
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS)) {
        g_autofree char *name = connection_lock_name(meta, slot);
        return holder_row_is_taken(meta, db, name, taken, error);
    }
    uint64_t holder = 0;
    bool asked = connection_lock_holder(meta, db, slot, &holder, error);
    *taken = holder != 0;
    return asked;
}

bool meta_end_connection(Db *db, uint64_t id, bool patient, GError **error)
{
    const char *sql =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE id=%u AND command='Query'";
    uint64_t working = 0;
    if (patient && !meta_number(db_query(db, error, sql, id), &working))
        return false;
    g_autoptr(GError) cause = NULL;
    return working || db_exec(db, &cause, "KILL %u", id) ||
           error_server_code(cause) == SERVER_NO_SUCH_THREAD || error_move(error, &cause);
}

bool connection_lock_break(const Meta *meta, Db *db, int slot, bool patient, GError **error)
{
    g_autofree char *name = connection_lock_name(meta, slot);
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS))
        return holder_row_break(meta, db, name, patient, error);
    for (unsigned round = 0;; round++) {
        uint64_t holder = 0;
        if (!connection_lock_holder(meta, db, slot, &holder, error))
            return false;
        if (holder == 0)
            return true;
        if (round == 1)
            log_info("waiting for connection %" G_GUINT64_FORMAT " to end on the target", holder);
        if (!meta_end_connection(db, holder, patient, error) ||
            !db_exec(db, error, "DO GET_LOCK(%q, 1); DO RELEASE_LOCK(%q)", name, name))
            return false;
    }
}
