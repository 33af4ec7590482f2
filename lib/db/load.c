#include "lib/db/load.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/db/connection.h"

enum {
    SAMPLES = 3,
    PROCESS_ID = 0, /* columns of SHOW PROCESSLIST */
    PROCESS_USER = 1,
    PROCESS_COMMAND = 4,
};

/* It is open for as long as its descriptor leads to the socket with that inode. */
typedef struct {
    ino_t inode;
    uint32_t id;
} OwnConnection;

static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;
static GArray *own_connections; /* by descriptor */

static ino_t inode_of(int socket)
{
    struct stat status;
    return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void db_load_note_own(const Db *db)
{
    LOCK_SCOPE(&own_lock);
    if (!own_connections)
        own_connections = g_array_new(false, true, sizeof(OwnConnection));
    g_array_set_size(own_connections, MAX(own_connections->len, (guint)db->socket + 1));
    g_array_index(own_connections, OwnConnection, db->socket) =
        (OwnConnection){inode_of(db->socket), (uint32_t)mysql_thread_id(db->link.mysql)};
}

static bool have_same_peer(int socket, int other)
{
    struct sockaddr_storage a, b;
    socklen_t a_size = sizeof a, b_size = sizeof b;
    return getpeername(socket, (struct sockaddr *)&a, &a_size) == 0 &&
           getpeername(other, (struct sockaddr *)&b, &b_size) == 0 && a_size == b_size &&
           memcmp(&a, &b, a_size) == 0;
}

static void add_own_of_process(const Db *db, GHashTable *ids)
{
    LOCK_SCOPE(&own_lock);
    for (int socket = 0; socket < (int)own_connections->len; socket++) {
        const OwnConnection *own = &g_array_index(own_connections, OwnConnection, socket);
        if (own->inode && own->inode == inode_of(socket) && have_same_peer(socket, db->socket))
            g_hash_table_add(ids, GUINT_TO_POINTER(own->id));
    }
}

/* Leaves *rows NULL if the server refuses. */
static bool ask(Db *db, const char *sql, DbResult **rows, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *rows = db_query(db, &cause, "%s", sql);
    return *rows || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

static bool add_own_of_account(Db *db, GHashTable *ids, GError **error)
{
    g_autoptr(DbResult) rows = NULL;
    if (!ask(db,
             "SELECT processlist_id FROM performance_schema.session_account_connect_attrs "
             "WHERE attr_name='program_name' AND attr_value='" DB_PROGRAM_NAME "'",
             &rows, error))
        return false;
    while (rows && db_result_next(rows))
        g_hash_table_add(ids, GUINT_TO_POINTER((uint32_t)db_result_number(rows, 0)));
    return true;
}

static bool read_total(Db *db, unsigned *total, GError **error)
{
    g_autoptr(DbResult) row = NULL;
    if (!ask(db, "SHOW GLOBAL STATUS LIKE 'Threads_running'", &row, error))
        return false;
    *total = row && db_result_next(row) ? (unsigned)db_result_number(row, 1) : 0;
    return true;
}

typedef struct {
    unsigned own;
    unsigned others; /* without PROCESS, only those of the same account */
} Listed;

static bool list_running(Db *db, Listed *listed, GError **error)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(DbResult) rows = NULL;
    if (!ask(db, "SHOW PROCESSLIST", &rows, error) || !add_own_of_account(db, ids, error))
        return false;
    add_own_of_process(db, ids);
    while (rows && db_result_next(rows)) {
        const char *command = db_result_text(rows, PROCESS_COMMAND);
        uint32_t id = (uint32_t)db_result_number(rows, PROCESS_ID);
        if (g_hash_table_contains(ids, GUINT_TO_POINTER(id)))
            listed->own += g_strcmp0(command, "Sleep") != 0;
        else if (g_strcmp0(db_result_text(rows, PROCESS_USER), "system user") != 0)
            listed->others +=
                g_strcmp0(command, "Query") == 0 || g_strcmp0(command, "Execute") == 0;
    }
    return true;
}

/* Of all nodes. Sluice's connections are told by their account. */
static bool count_running(Db *db, unsigned *running, GError **error)
{
    g_autoptr(DbResult) row = NULL;
    if (!ask(db,
             "SELECT COUNT(*) FROM information_schema.cluster_processlist WHERE command IN "
             "('Query','Execute') AND LOCATE(CONCAT(user,'@'), USER())<>1",
             &row, error))
        return false;
    *running = row && db_result_next(row) ? (unsigned)db_result_number(row, 0) : 0;
    return true;
}

/* The total and the list are of two moments, between which Sluice's threads start and stop. So the
 * lowest of a few differences counts, but never less than the list has shown outright. */
bool db_load_read(Db *db, unsigned harmless, unsigned *running, GError **error)
{
    if (!db_can(db, HAS_THREADS_RUNNING))
        return count_running(db, running, error);
    unsigned before = 0;
    if (!read_total(db, &before, error))
        return false;
    *running = before;
    for (unsigned i = 0; i < SAMPLES && harmless < *running; i++) {
        Listed listed = {0};
        unsigned after = 0;
        if (!list_running(db, &listed, error) || !read_total(db, &after, error))
            return false;
        unsigned total = MIN(before, after);
        *running = MAX(MIN(*running, total - MIN(listed.own, total)), listed.others);
        if (listed.others > harmless)
            break;
        before = after;
    }
    return true;
}
