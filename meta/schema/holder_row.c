#include "meta/schema/holder_row.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "lib/db/cluster.h"
#include "meta/schema/meta_internal.h"

#define COLUMNS "(task, source_id, label, number, server_version, mariadb, checksums, event)"
/* On the server, so that the connection's Cancel ends it. */
#define PAUSE "DO SLEEP(0.05)"

enum {
    TAKE_ROUNDS = 40, /* a connection that has been closed is listed for a moment longer */
    QUIET_ROUNDS = 20,
};

/* "" if there is no row. */
static char *read_holder(const Meta *meta, Db *db, const char *name, GError **error)
{
    g_autofree char *sql = sql_format("SELECT event FROM %s WHERE %s AND label=%x AND number=0",
                                      meta->kept_event, meta->scope, name);
    return db_query_text(db, sql, error);
}

/* Matches no row if another connection has come first. */
static bool replace_holder(const Meta *meta, Db *db, const char *name, const char *last,
                           const char *own, GError **error)
{
    if (!*last)
        return db_exec(db, error, "INSERT IGNORE INTO %s " COLUMNS " VALUES (%s,%x,0,0,0,0,%x)",
                       meta->kept_event, meta->key, name, own);
    return db_exec(db, error,
                   "UPDATE %s SET event=%x WHERE %s AND label=%x AND number=0 AND event=%x",
                   meta->kept_event, own, meta->scope, name, last);
}

bool holder_row_take(const Meta *meta, Db *db, const char *name, GError **error)
{
    const char *own = db_cluster_token(db, error);
    for (unsigned round = 0; own && round < TAKE_ROUNDS; round++) {
        g_autofree char *last = read_holder(meta, db, name, error);
        if (last && g_str_equal(last, own))
            return true;
        PeerState state = PEER_GONE;
        if (!last || !db_cluster_find(db, last, &state, error) ||
            !(state == PEER_GONE ? replace_holder(meta, db, name, last, own, error)
                                 : db_exec(db, error, PAUSE)))
            return false;
        if (state == PEER_GONE && db_affected_rows(db) == 1)
            return true;
    }
    return own && error_set(error, ERROR_DB_BUSY,
                            "another connection of this subtask is still open on the target");
}

bool holder_row_is_taken(const Meta *meta, Db *db, const char *name, bool *taken, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *holder = read_holder(meta, db, name, &cause);
    /* Another task's meta schema may be closed to this account. That task may well be running. */
    if (!holder) {
        *taken = !definition_is_absent(cause);
        return error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
    }
    PeerState state = PEER_GONE;
    bool asked = db_cluster_find(db, holder, &state, error);
    *taken = state != PEER_GONE;
    return asked;
}

bool holder_row_break(const Meta *meta, Db *db, const char *name, bool patient, GError **error)
{
    for (unsigned round = 0;; round++) {
        g_autofree char *holder = read_holder(meta, db, name, error);
        PeerState state = PEER_GONE;
        if (!holder || !db_cluster_end(db, holder, patient, &state, error))
            return false;
        if (state == PEER_GONE)
            return true;
        if (round == QUIET_ROUNDS)
            log_info("waiting for connection %s to end on the target", holder);
        if (!db_exec(db, error, round < QUIET_ROUNDS ? PAUSE : "DO SLEEP(1)"))
            return false;
    }
}

bool holder_row_take_named_lock(const Meta *meta, Db *db, const char *name, unsigned seconds,
                                GError **error)
{
    const char *own = db_cluster_token(db, error);
    g_autofree char *suspect = NULL;
    while (own) {
        g_autoptr(DbResult) row =
            db_query(db, error,
                     "SET @sluice_locked=GET_LOCK(%q, %u); REPLACE INTO %s " COLUMNS
                     " SELECT %s,%x,0,0,0,0,%x FROM DUAL WHERE @sluice_locked=1; "
                     "SELECT @sluice_locked",
                     name, (uint64_t)seconds, meta->kept_event, meta->key, name, own);
        if (!row || !db_result_next(row))
            return false;
        if (db_result_number(row, 0) == 1)
            return true;
        g_autofree char *last = g_steal_pointer(&suspect);
        suspect = read_holder(meta, db, name, error);
        if (!suspect)
            return false;
        if (g_strcmp0(suspect, last) != 0 || g_str_equal(suspect, own))
            continue;
        log_warn("connection %s keeps the lock %s", suspect, name);
        PeerState state = PEER_GONE;
        if (!db_cluster_end(db, suspect, true, &state, error))
            return false;
    }
    return false;
}
