#include "master/store/store.h"

#include <sqlite3.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/daemon/daemon.h"

enum {
    FILE_FORMAT = 1,
    BUSY_TIMEOUT_MS = 10000,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

typedef struct {
    pthread_mutex_t mutex;
    sqlite3 *db;
} Connection;

typedef struct {
    Store base;
    char *path;
    int lock;
    /* Two, so that a read never waits for a write to reach the disk. */
    Connection reader;
    Connection writer;
} SqliteStore;

static bool fail(const SqliteStore *store, sqlite3 *db, GError **error)
{
    return error_set(error, ERROR_STORE, "store %s: %s", store->path, sqlite3_errmsg(db));
}

static bool execute(const SqliteStore *store, sqlite3 *db, const char *sql, GError **error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(store, db, error);
}

/* Binds the entry's key to ?1 and its value, if it has one, to ?2. NULL on failure. */
static sqlite3_stmt *prepare(sqlite3 *db, const char *sql, StoreEntry entry)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    bool ready =
        sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
        (!entry.key ||
         sqlite3_bind_text(statement, 1, entry.key, -1, SQLITE_STATIC) == SQLITE_OK) &&
        (!entry.value.data || sqlite3_bind_blob64(statement, 2, entry.value.data, entry.value.size,
                                                  SQLITE_STATIC) == SQLITE_OK);
    return ready ? g_steal_pointer(&statement) : NULL;
}

static bool query_number(const SqliteStore *store, const char *sql, StoreEntry entry, int *number,
                         GError **error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(store->writer.db, sql, entry);
    if (!statement || sqlite3_step(statement) != SQLITE_ROW)
        return fail(store, store->writer.db, error);
    *number = sqlite3_column_int(statement, 0);
    return true;
}

static bool open_connection(SqliteStore *store, Connection *connection, GError **error)
{
    if (sqlite3_open(store->path, &connection->db) != SQLITE_OK)
        return fail(store, connection->db, error);
    sqlite3_busy_timeout(connection->db, BUSY_TIMEOUT_MS);
    return true;
}

static bool prepare_file(SqliteStore *store, GError **error)
{
    int format = 0;
    if (!query_number(store, "PRAGMA user_version", (StoreEntry){0}, &format, error))
        return false;
    if (format > FILE_FORMAT)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "store %s has format version %d, and this program reads version %d",
                         store->path, format, FILE_FORMAT);
    g_autofree char *sql = g_strdup_printf(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN; "
        "CREATE TABLE IF NOT EXISTS entry (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
        "PRAGMA user_version = %d; COMMIT",
        FILE_FORMAT);
    return execute(store, store->writer.db, sql, error);
}

static GArray *read_prefix(Store *base, const char *prefix, Arena *arena, GError **error)
{
    SqliteStore *store = (SqliteStore *)base;
    LOCK_SCOPE(&store->reader.mutex);
    g_autoptr(sqlite3_stmt) statement =
        prepare(store->reader.db,
                "SELECT key, value FROM entry WHERE substr(key, 1, length(?1)) = ?1 ORDER BY key",
                (StoreEntry){.key = prefix});
    g_autoptr(GArray) entries = ARRAY_OF(StoreEntry);
    int status = SQLITE_ERROR;
    while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *key = (const char *)sqlite3_column_text(statement, 0);
        const void *data = sqlite3_column_blob(statement, 1);
        size_t size = (size_t)sqlite3_column_bytes(statement, 1);
        StoreEntry entry = {arena_string(arena, slice_of_string(key)),
                            size ? arena_copy(arena, slice_of(data, size)) : slice_of_string("")};
        g_array_append_val(entries, entry);
    }
    if (status == SQLITE_DONE)
        return g_steal_pointer(&entries);
    fail(store, store->reader.db, error);
    return NULL;
}

static bool check_expected(const SqliteStore *store, StoreEntry expected, GError **error)
{
    int holds = 0;
    return query_number(store, "SELECT (SELECT value FROM entry WHERE key = ?1) IS ?2", expected,
                        &holds, error) &&
           (holds || error_set(error, ERROR_STORE_CONFLICT, "%s has changed", expected.key));
}

static bool apply_changes(const SqliteStore *store, const GArray *changes, GError **error)
{
    for (guint i = 0; i < changes->len; i++) {
        StoreEntry change = g_array_index(changes, StoreEntry, i);
        g_autoptr(sqlite3_stmt) statement =
            prepare(store->writer.db,
                    change.value.data ? "REPLACE INTO entry VALUES (?1, ?2)"
                                      : "DELETE FROM entry WHERE key = ?1",
                    change);
        if (!statement || sqlite3_step(statement) != SQLITE_DONE)
            return fail(store, store->writer.db, error);
    }
    return true;
}

static bool compare_and_write(Store *base, StoreEntry expected, const GArray *changes,
                              GError **error)
{
    SqliteStore *store = (SqliteStore *)base;
    LOCK_SCOPE(&store->writer.mutex);
    sqlite3 *db = store->writer.db;
    if (execute(store, db, "BEGIN IMMEDIATE", error) && check_expected(store, expected, error) &&
        apply_changes(store, changes, error) && execute(store, db, "COMMIT", error))
        return true;
    execute(store, db, "ROLLBACK", NULL); /* fails if the error has already done it */
    return false;
}

static void free_store(Store *base)
{
    SqliteStore *store = (SqliteStore *)base;
    sqlite3_close(store->reader.db);
    sqlite3_close(store->writer.db);
    pthread_mutex_destroy(&store->reader.mutex);
    pthread_mutex_destroy(&store->writer.mutex);
    if (store->lock >= 0)
        close(store->lock);
    g_free(store->path);
    g_free(store);
}

char *store_sqlite_path(const char *directory)
{
    return g_build_filename(directory, "master.db", NULL);
}

Store *store_sqlite_open(const char *directory, GError **error)
{
    static const StoreClass CLASS = {read_prefix, compare_and_write, free_store};
    SqliteStore *store = g_new0(SqliteStore, 1);
    g_autoptr(Store) base = &store->base;
    base->class = &CLASS;
    store->path = store_sqlite_path(directory);
    pthread_mutex_init(&store->reader.mutex, NULL);
    pthread_mutex_init(&store->writer.mutex, NULL);
    store->lock = daemon_claim_directory(directory, "master.lock", error);
    bool opened = store->lock >= 0 && open_connection(store, &store->writer, error) &&
                  prepare_file(store, error) && open_connection(store, &store->reader, error);
    return opened ? g_steal_pointer(&base) : NULL;
}
