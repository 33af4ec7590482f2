#include "lib/db/db.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/db/affinity.h"
#include "lib/db/cluster.h"
#include "lib/db/connection.h"
#include "lib/db/failure.h"
#include "lib/db/quote.h"
#include "lib/db/reaper.h"
#include "lib/db/session.h"
#include "lib/db/tls.h"

enum {
    PACKET_TOO_LARGE = 1153,
    LOCK_WAIT_TIMEOUT = 1205,
    WATCH_INTERVAL_MS = 1000,
};

struct DbResult {
    MYSQL_RES *rows; /* NULL if the statement has no result set */
    MYSQL_ROW row;
    const unsigned long *lengths;
};

void db_library_init(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    tls_library_init();
    mysql_library_init(0, NULL, NULL);
    reaper_init();
}

/* A statement may run for hours, so reads have no time-out. The kernel probes instead, and gives
 * up on a peer that has been silent for a minute. */
static bool watch_peer(int socket)
{
    static const struct {
        int level;
        int name;
        int value;
    } OPTIONS[] = {
        {SOL_SOCKET, SO_KEEPALIVE, 1},          {IPPROTO_TCP, TCP_KEEPIDLE, 20},
        {IPPROTO_TCP, TCP_KEEPINTVL, 10},       {IPPROTO_TCP, TCP_KEEPCNT, 4},
        {IPPROTO_TCP, TCP_USER_TIMEOUT, 60000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(OPTIONS); i++)
        if (setsockopt(socket, OPTIONS[i].level, OPTIONS[i].name, &OPTIONS[i].value, sizeof(int)))
            return false;
    return true;
}

static void interrupt(void *data)
{
    const Db *db = data;
    shutdown(db->socket, SHUT_RDWR);
}

/* Lets the reaper find the connection. A Galera node may refuse named locks. */
static bool take_own_lock(Db *db, const DbConfig *config, GError **error)
{
    if (!db->cancel)
        return true;
    g_autofree char *unique = g_uuid_string_random();
    g_autoptr(GError) cause = NULL;
    if (db_can(db, HAS_LOCAL_NAMED_LOCKS))
        db->lock = g_strconcat("sluice:", unique, NULL);
    if (db->lock ? db_exec(db, &cause, "DO GET_LOCK(%q, 0)", db->lock)
                 : db_cluster_token(db, &cause) != NULL)
        db->login = db_login_config_copy(config);
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

static bool open_connection(Db *db, const DbConfig *config, GError **error)
{
    if (!db_login(config, db->cancel, &db->link, error))
        return false;
    int socket = db_link_socket(&db->link);
    db->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (db->socket < 0 || fcntl(socket, F_SETFD, FD_CLOEXEC) != 0 || !watch_peer(socket))
        return error_set(error, ERROR_DB_CONNECTION, "set up the socket: %s", g_strerror(errno));
    cancel_watch(db->cancel, interrupt, db);
    return db_session_prepare(db, config, &db->server, error) && take_own_lock(db, config, error);
}

Db *db_connect_anywhere(const DbConfig *config, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = g_new0(Db, 1);
    db->socket = -1;
    db->cancel = cancel;
    db->server.max_allowed_packet = UINT64_MAX;
    if (!open_connection(db, config, error)) {
        g_prefix_error(error, "connect to %s:%u: ", config->host, config->port);
        return NULL;
    }
    return g_steal_pointer(&db);
}

Db *db_connect(const DbConfig *config, Cancel *cancel, GError **error)
{
    return (config->affinity ? db_affinity_connect : db_connect_anywhere)(config, cancel, error);
}

void db_close(Db *db)
{
    if (!db)
        return;
    cancel_unwatch(db->cancel, db);
    /* A reset reaches a server that waits to send, which an orderly close does not. */
    if (db->abandoned)
        setsockopt(db->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    if (db->abandoned && db->login)
        reaper_end(db);
    if (db->link.mysql)
        mysql_close(db->link.mysql);
    if (db->socket >= 0)
        close(db->socket);
    g_clear_pointer(&db->login, db_login_config_free);
    g_free(db->lock);
    g_free(db->identity);
    g_free(db->token);
    g_free(db);
}

const DbServer *db_server(const Db *db)
{
    return &db->server;
}

bool db_report_failure(Db *db, GError **error)
{
    unsigned number = mysql_errno(db->link.mysql);
    const char *text = mysql_error(db->link.mysql);
    db->abandoned |= cancel_fired(db->cancel);
    return cancel_check(db->cancel, error) &&
           db_failure_report(error, db_failure_classify(db->server.flavor, number, text), number,
                             text);
}

bool db_limit_lock_wait(Db *db, unsigned seconds, GError **error)
{
    if (db_can(db, HEEDS_LOCK_WAIT_TIMEOUT))
        return db_exec(db, error, "SET lock_wait_timeout = %u", (uint64_t)seconds);
    db->timeout_seconds = seconds;
    return true;
}

/* Also true if the connection has failed. */
static bool reply_comes(const Db *db, int milliseconds)
{
    struct pollfd reply = {.fd = db->socket, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&reply, 1, milliseconds)) != 0;
}

static void abandon(Db *db)
{
    db->abandoned = true;
    interrupt(db);
}

static bool send_only(Db *db, Slice sql, GError **error)
{
    return mysql_send_query(db->link.mysql, (const char *)sql.data, sql.size) == 0 ||
           db_report_failure(db, error);
}

static bool read_first_reply(Db *db, GError **error)
{
    return !mysql_read_query_result(db->link.mysql) || db_report_failure(db, error);
}

static bool send_with_timeout(Db *db, Slice sql, GError **error)
{
    if (!send_only(db, sql, error))
        return false;
    if (reply_comes(db, (int)db->timeout_seconds * 1000))
        return read_first_reply(db, error);
    abandon(db);
    return db_failure_report(error, ERROR_DB_BUSY, LOCK_WAIT_TIMEOUT, "Lock wait timeout exceeded");
}

static bool begin_sending(Db *db, Slice sql, GError **error)
{
    if (!cancel_check(db->cancel, error))
        return false;
    if (sql.size > db->server.max_allowed_packet) {
        g_autofree char *text =
            g_strdup_printf("a statement of %zu bytes is longer than the %" PRIu64
                            " that max_allowed_packet allows",
                            sql.size, db->server.max_allowed_packet);
        db_failure_report(error, ERROR_DB_REFUSED, PACKET_TOO_LARGE, text);
        return error_set_hint(error, "raise max_allowed_packet on the server, and "
                                     "max-allowed-packet in the configuration if it is set");
    }
    db->sent_ms = clock_now_ms();
    return true;
}

bool db_send_text(Db *db, Slice sql, GError **error)
{
    if (!begin_sending(db, sql, error))
        return false;
    if (db->timeout_seconds)
        return send_with_timeout(db, sql, error);
    return mysql_real_query(db->link.mysql, (const char *)sql.data, sql.size) == 0 ||
           db_report_failure(db, error);
}

/* Reads every statement's reply. Result sets go to kept, as DbResult, if that is not NULL. */
static bool read_replies(Db *db, GArray *affected, GPtrArray *kept, GError **error)
{
    MYSQL *mysql = db->link.mysql;
    int status = 0;
    while (status == 0) {
        MYSQL_RES *rows = mysql_store_result(mysql);
        if (!rows && mysql_field_count(mysql) > 0)
            return db_report_failure(db, error);
        db->affected_rows = mysql_affected_rows(mysql);
        db->warning_count = mysql_warning_count(mysql);
        if (affected)
            g_array_append_val(affected, db->affected_rows);
        if (kept && rows)
            g_ptr_array_add(kept, g_memdup2(&(DbResult){.rows = rows}, sizeof(DbResult)));
        else
            mysql_free_result(rows);
        status = mysql_next_result(mysql);
    }
    return status < 0 || db_report_failure(db, error);
}

bool db_run(Db *db, Slice sql, GArray *affected, GError **error)
{
    return db_send_text(db, sql, error) && read_replies(db, affected, NULL, error);
}

bool db_run_watched(Db *db, Slice sql, bool (*keep_waiting)(void *data, GError **error), void *data,
                    GError **error)
{
    if (!begin_sending(db, sql, error) || !send_only(db, sql, error))
        return false;
    while (!reply_comes(db, WATCH_INTERVAL_MS)) {
        if (!keep_waiting(data, error)) {
            abandon(db);
            return false;
        }
    }
    return read_first_reply(db, error) && read_replies(db, NULL, NULL, error);
}

GPtrArray *db_run_queries(Db *db, Slice sql, GError **error)
{
    g_autoptr(GPtrArray) results = POINTERS_FREED_BY(db_result_free);
    return db_send_text(db, sql, error) && read_replies(db, NULL, results, error)
               ? g_steal_pointer(&results)
               : NULL;
}

bool db_exec(Db *db, GError **error, const char *format, ...)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    sql_append_valist(sql, format, args);
    va_end(args);
    return db_run(db, slice_of(sql->str, sql->len), NULL, error);
}

bool db_attempt(Db *db, bool *done, const char *sql, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool ran = db_run(db, slice_of_string(sql), NULL, &cause);
    if (done)
        *done = ran;
    return ran || error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS) ||
           error_move(error, &cause);
}

uint64_t db_affected_rows(const Db *db)
{
    return db->affected_rows;
}

unsigned db_warning_count(const Db *db)
{
    return db->warning_count;
}

static GPtrArray *query_format(Db *db, const char *format, va_list args, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append_valist(sql, format, args);
    return db_run_queries(db, slice_of(sql->str, sql->len), error);
}

DbResult *db_query(Db *db, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autoptr(GPtrArray) results = query_format(db, format, args, error);
    va_end(args);
    if (!results)
        return NULL;
    return results->len > 0 ? g_ptr_array_steal_index(results, 0) : g_new0(DbResult, 1);
}

GPtrArray *db_query_all(Db *db, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    GPtrArray *results = query_format(db, format, args, error);
    va_end(args);
    return results;
}

void db_result_free(DbResult *result)
{
    if (!result)
        return;
    mysql_free_result(result->rows);
    g_free(result);
}

bool db_result_next(DbResult *result)
{
    result->row = result->rows ? mysql_fetch_row(result->rows) : NULL;
    result->lengths = result->row ? mysql_fetch_lengths(result->rows) : NULL;
    return result->row != NULL;
}

unsigned db_result_columns(const DbResult *result)
{
    return result->rows ? mysql_num_fields(result->rows) : 0;
}

const char *db_result_column_name(const DbResult *result, unsigned column)
{
    return mysql_fetch_field_direct(result->rows, column)->name;
}

const char *db_result_text(const DbResult *result, unsigned column)
{
    return (const char *)db_result_bytes(result, column).data;
}

Slice db_result_bytes(const DbResult *result, unsigned column)
{
    if (!result->row || column >= db_result_columns(result))
        return slice_of(NULL, 0);
    return slice_of(result->row[column], result->lengths[column]);
}

uint64_t db_result_number(const DbResult *result, unsigned column)
{
    const char *text = db_result_text(result, column);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

char *db_query_text(Db *db, const char *sql, GError **error)
{
    g_autoptr(DbResult) result = db_query(db, error, "%s", sql);
    if (!result)
        return NULL;
    const char *text = db_result_next(result) ? db_result_text(result, 0) : NULL;
    return g_strdup(text ? text : "");
}
