/* One connection to MySQL, MariaDB or TiDB. One thread uses it at a time.
 * It never reconnects by itself. Errors read "Error N: server's text", carry the server's number,
 * and have one of five codes: ERROR_DB_CONNECTION (lost, refused, shutting down), ERROR_DB_BUSY
 * (deadlock, lock wait, TiDB's retryable errors), ERROR_DB_READ_ONLY, ERROR_DB_ACCESS (login) and
 * ERROR_DB_REFUSED. They never quote the statement or the password. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"
#include "lib/base/cancel.h"
#include "lib/db/abilities.h"

/* MySQL's ssl-mode, from the weakest to the strictest. lib/db/security.h has the default. */
typedef enum {
    DB_TLS_NOT_GIVEN,
    DB_TLS_DISABLED,
    DB_TLS_PREFERRED,
    DB_TLS_REQUIRED,
    DB_TLS_VERIFY_CA,
    DB_TLS_VERIFY_IDENTITY,
} DbTlsMode;

typedef struct {
    char *host;
    unsigned port;
    char *user;
    char *password;              /* already decrypted */
    GHashTable *session;         /* variable name to value, set on every connection; may be NULL */
    uint64_t max_allowed_packet; /* 0 for the server's */
    DbTlsMode tls_mode;
    char *ssl_ca;
    char *ssl_cert;
    char *ssl_key;
    GPtrArray *cert_allowed_cn;   /* may be NULL */
    GPtrArray *cert_fingerprints; /* as from db_fingerprint_parse; may be NULL */
    bool loads_data;              /* for db_load */
    struct DbAffinity *affinity;  /* keeps its connections on one server; may be NULL */
} DbConfig;

typedef struct Db Db;

/* Call once in main, before any thread starts. The process ignores SIGPIPE from then on. */
void db_library_init(void);

/* True for a variable that db_connect sets itself, whatever DbConfig.session says. */
bool db_session_variable_is_fixed(const char *name);

/* The session has utf8mb4_bin, time zone +00:00, autocommit, no idle time-out to speak of, an
 * sql_mode without ANSI_QUOTES or NO_BACKSLASH_ESCAPES, and counts matched rather than changed
 * rows. Firing cancel, which may be NULL, ends any call at once with ERROR_CANCELLED;
 * db_close then has the server end the statement too. */
Db *db_connect(const DbConfig *config, Cancel *cancel, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

const DbServer *db_server(const Db *db);

static inline bool db_can(const Db *db, Ability ability)
{
    return server_can(db_server(db), ability);
}

static inline bool db_is_mariadb(const Db *db)
{
    return server_is_mariadb(db_server(db));
}

typedef enum {
    DB_READS_TEXT, /* as db_connect leaves a session */
    /* Much faster through long literals, which are still utf8mb4. Names need their quotes. */
    DB_READS_BYTES,
} DbReading;

/* A statement that sets how the server reads those after it. */
const char *db_reading_sql(const Db *db, DbReading reading);

/* Limits how long later statements wait for a metadata lock. Without HEEDS_LOCK_WAIT_TIMEOUT it
 * limits each statement's whole time, and a timeout leaves the connection fit only to be closed. */
bool db_limit_lock_wait(Db *db, unsigned seconds, GError **error);

/* Runs one statement or several joined by semicolons, stopping at the first that fails. Result
 * sets are dropped. Appends a uint64_t to affected, if not NULL, for each that succeeded. Text
 * beyond the server's packet limit is ERROR_DB_REFUSED and is not sent. */
bool db_run(Db *db, Slice sql, GArray *affected, GError **error);
/* The same, giving a DbResult for each statement that has a result set. */
GPtrArray *db_run_queries(Db *db, Slice sql, GError **error);
/* db_run on a format as for sql_append. */
bool db_exec(Db *db, GError **error, const char *format, ...);
/* db_exec for what a server or an account may refuse, which is then no failure. Sets *done, if it
 * is not NULL. */
bool db_attempt(Db *db, bool *done, const char *sql, GError **error);
/* db_run that calls keep_waiting every so often until the first reply comes. If that fails, the
 * statement is given up as if the connection were cancelled, with keep_waiting's error. */
bool db_run_watched(Db *db, Slice sql, bool (*keep_waiting)(void *data, GError **error), void *data,
                    GError **error);
/* Rows matched, and warnings raised, by the last statement. */
uint64_t db_affected_rows(const Db *db);
unsigned db_warning_count(const Db *db);

/* A whole result, held in memory; independent of its connection. */
typedef struct DbResult DbResult;
/* One statement, from a format as for sql_append. */
DbResult *db_query(Db *db, GError **error, const char *format, ...);
/* The first column of the first row; "" if there is none, or it is NULL. */
char *db_query_text(Db *db, const char *sql, GError **error);
/* Several statements in one round trip: a DbResult for each that has a result set. */
GPtrArray *db_query_all(Db *db, GError **error, const char *format, ...);
void db_result_free(DbResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbResult, db_result_free)

/* Moves to the next row, the first at the first call. Values live as long as the result. */
bool db_result_next(DbResult *result);
unsigned db_result_columns(const DbResult *result);
/* NULL for SQL NULL. */
const char *db_result_text(const DbResult *result, unsigned column);
Slice db_result_bytes(const DbResult *result, unsigned column);
/* Zero for SQL NULL. */
uint64_t db_result_number(const DbResult *result, unsigned column);
