#include "lib/db/cluster.h"

#include "lib/base/error.h"
#include "lib/db/connection.h"

enum {
    SERVER_NO_SUCH_THREAD = 1094
};

const char *db_cluster_token(Db *db, GError **error)
{
    if (db->token)
        return db->token;
    g_autoptr(DbResult) row = db_query(
        db, error, "SELECT id, host FROM information_schema.processlist WHERE id=CONNECTION_ID()");
    if (row && db_result_next(row))
        db->token = g_strjoin(" ", db_result_text(row, 0), db_result_text(row, 1), NULL);
    else if (row)
        error_report(error, ERROR_DB_REFUSED, "the server's processlist lacks this connection");
    return db->token;
}

bool db_cluster_parse_token(const char *token, uint64_t *id, const char **host)
{
    size_t digits = strspn(token, "0123456789");
    if (digits == 0 || token[digits] != ' ')
        return false;
    *id = g_ascii_strtoull(token, NULL, 10);
    *host = token + digits + 1;
    return true;
}

bool db_cluster_find(Db *db, const char *token, PeerState *state, GError **error)
{
    uint64_t id = 0;
    const char *host = NULL;
    *state = PEER_GONE;
    if (!db_cluster_parse_token(token, &id, &host))
        return true;
    g_autoptr(DbResult) row = db_query(db, error,
                                       "SELECT command='Query' FROM "
                                       "information_schema.cluster_processlist "
                                       "WHERE id=%u AND host=%q",
                                       id, host);
    if (row && db_result_next(row))
        *state = db_result_number(row, 0) ? PEER_WORKING : PEER_IDLE;
    return row != NULL;
}

bool db_cluster_end(Db *db, const char *token, bool patient, PeerState *state, GError **error)
{
    uint64_t id = 0;
    const char *host = NULL;
    if (!db_cluster_find(db, token, state, error))
        return false;
    if (*state == PEER_GONE || (patient && *state == PEER_WORKING) ||
        !db_cluster_parse_token(token, &id, &host))
        return true;
    /* With enable-global-kill off, each node counts its own IDs, and KILL acts on this node. */
    g_autoptr(DbResult) stranger =
        db_query(db, error, "SELECT 1 FROM information_schema.processlist WHERE id=%u AND host<>%q",
                 id, host);
    if (!stranger)
        return false;
    g_autoptr(GError) cause = NULL;
    return db_result_next(stranger) || db_exec(db, &cause, "KILL TIDB %u", id) ||
           error_server_code(cause) == SERVER_NO_SUCH_THREAD || error_move(error, &cause);
}
