#include "lib/db/identity.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/db/connection.h"

enum {
    SEEK_ATTEMPTS = 16,
    SEEK_MS = 5000, /* a distant server gets fewer */
    /* Wrong connections stay open meanwhile, so that a balancer which counts them moves on. */
    SEEK_KEPT_OPEN = 3,
};

/* A server that was cloned from a disk has its original's UUID, so that alone is not enough. */
static const char MYSQL_IDENTITY[] =
    "SELECT @@hostname, @@port, @@global.server_id, @@datadir, @@server_uuid";
/* MariaDB has no UUID of its own. The end of any that it makes is its hardware address. */
static const char MARIADB_IDENTITY[] =
    "SELECT @@hostname, @@port, @@global.server_id, @@datadir, RIGHT(UUID(), 12)";
/* What all nodes share, best first: the cluster's ID, which only recent versions show; when it was
 * made; and the addresses of its placement drivers, which need no privilege. */
static const char *const TIDB_IDENTITIES[] = {
    "SELECT variable_value FROM mysql.tidb WHERE variable_name = 'cluster_id'",
    ("SELECT create_time FROM information_schema.tables "
     "WHERE table_schema = 'mysql' AND table_name = 'tidb'"),
    "SELECT JSON_EXTRACT(@@tidb_config, '$.path')",
};

/* The first row, with spaces between its values; empty if there is none. */
static char *query_joined(Db *db, const char *sql, GError **error)
{
    g_autoptr(DbResult) row = db_query(db, error, "%s", sql);
    if (!row)
        return NULL;
    GString *text = g_string_new(NULL);
    unsigned columns = db_result_next(row) ? db_result_columns(row) : 0;
    for (unsigned i = 0; i < columns; i++)
        if (db_result_text(row, i))
            g_string_append_printf(text, "%s%s", text->len ? " " : "", db_result_text(row, i));
    return g_string_free(text, false);
}

static char *tidb_identity(Db *db, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TIDB_IDENTITIES); i++) {
        g_autoptr(GError) cause = NULL;
        g_autofree char *text = query_joined(db, TIDB_IDENTITIES[i], &cause);
        if (text && *text)
            return g_strconcat("TiDB ", text, NULL);
        if (cause && !error_is(cause, ERROR_DB_REFUSED)) {
            error_move(error, &cause);
            return NULL;
        }
    }
    return g_strdup("TiDB");
}

char *db_server_identity(Db *db, GError **error)
{
    DbFlavor flavor = db_server(db)->flavor;
    const char *sql = flavor == DB_MARIADB ? MARIADB_IDENTITY : MYSQL_IDENTITY;
    if (!db->identity)
        db->identity = flavor == DB_TIDB ? tidb_identity(db, error) : query_joined(db, sql, error);
    return g_strdup(db->identity);
}

Db *db_connect_seeking_by(DbConnector *connect, const DbConfig *config, DbServerTest *test,
                          const void *data, bool *found, Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) wrong = POINTERS_FREED_BY(db_close);
    int64_t deadline_ms = clock_now_ms() + SEEK_MS;
    for (unsigned attempt = 1;; attempt++) {
        g_autoptr(Db) db = connect(config, cancel, error);
        if (!db || !test(db, data, found, error))
            return NULL;
        if (*found || attempt == SEEK_ATTEMPTS ||
            (attempt > SEEK_KEPT_OPEN && clock_now_ms() > deadline_ms))
            return g_steal_pointer(&db);
        if (wrong->len == SEEK_KEPT_OPEN)
            g_ptr_array_remove_index(wrong, 0);
        g_ptr_array_add(wrong, g_steal_pointer(&db));
    }
}

Db *db_connect_seeking(const DbConfig *config, DbServerTest *test, const void *data, bool *found,
                       Cancel *cancel, GError **error)
{
    return db_connect_seeking_by(db_connect_anywhere, config, test, data, found, cancel, error);
}

bool db_has_identity(Db *db, const void *identity, bool *wanted, GError **error)
{
    g_autofree char *answer = db_server_identity(db, error);
    *wanted = answer && g_str_equal(answer, identity);
    return answer != NULL;
}

Db *db_connect_to(const DbConfig *config, const char *identity, Cancel *cancel, GError **error)
{
    bool found = false;
    g_autoptr(Db) db = db_connect_seeking(config, db_has_identity, identity, &found, cancel, error);
    if (!db || found)
        return g_steal_pointer(&db);
    error_report(error, ERROR_DB_CONNECTION, "%s:%u no longer leads to the server that it did (%s)",
                 config->host, config->port, identity);
    error_set_hint(error, "if that address is a balancer's, give one server's own address");
    return NULL;
}
