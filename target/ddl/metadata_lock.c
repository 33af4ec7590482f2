#include "target/ddl/metadata_lock.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/db/quote.h"

enum {
    SERVER_LOCK_WAIT_TIMEOUT = 1205,
    FIRST_POLL_MS = 5,
    LONGEST_POLL_MS = 250,
    REPORT_AFTER_MS = 1000,
    LONGEST_WATCH_MS = 60000, /* a lock that is seen need not be in the statement's way */
    FIRST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 4000,
    /* An ALTER also needs the lock when its work is done. The next try may wait this share of the
     * time that was lost, or a long one might never end. */
    LOST_WORK_PER_WAIT = 10,
    NAMED_HOLDERS = 3,
    FIRST_QUEUE_MS = 2000,
    LONGEST_QUEUE_MS = 16000,
};

typedef struct {
    const MetadataWait *wait;
    char *reported;
    char *oldest;  /* the oldest open transaction after the last try */
    bool moved_on; /* those who were in the way have ended since, by themselves */
} Waiting;

static void waiting_clear(Waiting *waiting)
{
    if (waiting->reported)
        throttle_note_lock_wait(waiting->wait->throttle, NULL);
    g_free(waiting->reported);
    g_free(waiting->oldest);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Waiting, waiting_clear)

static void report(Waiting *waiting, const char *holders)
{
    const MetadataWait *wait = waiting->wait;
    g_autoptr(GString) text = g_string_new("DDL waits for the target's metadata lock");
    for (guint i = 0; i < MIN(wait->tables->len, NAMED_HOLDERS); i++) {
        g_autofree char *name = table_name_format(wait->tables->pdata[i]);
        g_string_append_printf(text, "%s %s", i ? "," : " on", name);
    }
    g_string_append_printf(text, ": %s", holders);
    if (g_strcmp0(waiting->reported, text->str) == 0)
        return;
    g_free(waiting->reported);
    waiting->reported = g_utf8_make_valid(text->str, -1);
    log_info("%s", waiting->reported);
    throttle_note_lock_wait(wait->throttle, waiting->reported);
}

/* Sets *rows, to NULL if the server or the account has no such view. */
static bool ask(Db *db, const char *sql, DbResult **rows, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *rows = db_query(db, &cause, "%s", sql);
    return *rows || error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS) ||
           error_move(error, &cause);
}

/* A row starts with a connection's ID, user and host. */
static void append_connection(GString *text, const DbResult *row)
{
    g_string_append_printf(text, "%sconnection %s", text->len ? ", " : "", db_result_text(row, 0));
    if (db_result_text(row, 1) && db_result_text(row, 2))
        g_string_append_printf(text, " (%s@%s)", db_result_text(row, 1), db_result_text(row, 2));
}

static char *format_holders_query(const MetadataWait *wait)
{
    GString *sql =
        g_string_new("SELECT t.processlist_id, t.processlist_user, t.processlist_host, "
                     "CONCAT(l.owner_thread_id, '/', MIN(l.owner_event_id)) "
                     "FROM performance_schema.metadata_locks l "
                     "JOIN performance_schema.threads t ON t.thread_id = l.owner_thread_id "
                     "WHERE l.object_type = 'TABLE' AND l.lock_status = 'GRANTED' "
                     "AND t.processlist_id <> CONNECTION_ID() AND (FALSE");
    bool folds = db_server(wait->observer)->lower_case_table_names != 0;
    FOR_EACH (const TableName, given, wait->tables) {
        g_autoptr(TableName) name = table_name_as_stored(given->schema, given->table, folds);
        sql_append(sql, " OR CAST(l.object_schema AS BINARY) = %x", name->schema);
        if (name->table)
            sql_append(sql, " AND CAST(l.object_name AS BINARY) = %x", name->table);
    }
    g_string_append(sql, ") GROUP BY 1, 2, 3, l.owner_thread_id ORDER BY 1");
    return g_string_free(sql, false);
}

/* Waits for those who have the tables open now. Later ones may overlap for ever, and are left to
 * the server's queue. Sets *seen if there were any. */
static bool outwait_holders(Waiting *waiting, bool *seen, GError **error)
{
    const MetadataWait *wait = waiting->wait;
    g_autofree char *sql = format_holders_query(wait);
    g_autoptr(GHashTable) first = string_map_new(NULL);
    Backoff poll = {.min_ms = FIRST_POLL_MS, .max_ms = LONGEST_POLL_MS};
    for (int64_t start_ms = clock_now_ms(), spent_ms = 0; spent_ms < LONGEST_WATCH_MS;
         spent_ms = clock_now_ms() - start_ms) {
        g_autoptr(DbResult) rows = NULL;
        g_autoptr(GString) holders = g_string_new(NULL);
        if (!ask(wait->observer, sql, &rows, error))
            return false;
        for (unsigned count = 0; rows && db_result_next(rows);) {
            const char *tenure = db_result_text(rows, 3);
            if (tenure && poll.last_ms == 0)
                g_hash_table_add(first, g_strdup(tenure));
            if (tenure && g_hash_table_contains(first, tenure) && count++ < NAMED_HOLDERS)
                append_connection(holders, rows);
        }
        *seen |= holders->len > 0;
        if (*seen)
            waiting->moved_on = holders->len == 0;
        if (holders->len == 0)
            break;
        if (spent_ms >= REPORT_AFTER_MS)
            report(waiting, g_string_prepend(holders, "it is held by ")->str);
        if (!cancel_sleep(wait->stop, backoff_next_ms(&poll), NULL))
            break;
    }
    return true;
}

/* Without performance_schema's list of locks, the open transactions are the best guess. */
static bool report_suspects(Waiting *waiting, GError **error)
{
    g_autofree char *sql =
        sql_format("SELECT p.id, p.user, p.host, CONCAT(p.id, '/', t.trx_started) "
                   "FROM information_schema.innodb_trx t "
                   "JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id "
                   "WHERE p.id <> CONNECTION_ID() ORDER BY t.trx_started, 1 LIMIT %u",
                   (uint64_t)NAMED_HOLDERS);
    g_autoptr(DbResult) rows = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!ask(waiting->wait->observer, sql, &rows, error))
        return false;
    g_autofree char *earlier = g_steal_pointer(&waiting->oldest);
    while (rows && db_result_next(rows)) {
        if (text->len == 0)
            waiting->oldest = g_strdup(db_result_text(rows, 3));
        append_connection(text, rows);
    }
    waiting->moved_on = earlier && g_strcmp0(earlier, waiting->oldest) != 0;
    if (text->len > 0)
        g_string_prepend(text, "the oldest open transactions are those of ");
    report(waiting, text->len > 0 ? text->str
                    : rows        ? "LOCK TABLES or a long statement holds it"
                                  : "grant the target's account PROCESS, and SELECT on "
                                    "performance_schema, to see who holds it");
    return true;
}

/* A stop gives the job up, which cancels it, unless the server shows that nobody is in its way. */
static bool watch_job(void *data, GError **error)
{
    Waiting *waiting = data;
    const MetadataWait *wait = waiting->wait;
    g_autoptr(GString) sql =
        g_string_new("SELECT DISTINCT session_id, NULL FROM mysql.tidb_mdl_view WHERE FALSE");
    FOR_EACH (const TableName, name, wait->tables)
        sql_append(sql,
                   " OR LOWER(db_name)=LOWER(%q) AND (%q IS NULL OR LOWER(table_name)=LOWER(%q))",
                   name->schema, name->table, name->table);
    /* A question that fails is no reason to cancel hours of work. */
    g_autoptr(DbResult) rows = db_query(wait->observer, NULL, "%s", sql->str);
    g_autoptr(GString) holders = g_string_new(NULL);
    for (unsigned count = 0; rows && count < NAMED_HOLDERS && db_result_next(rows); count++)
        append_connection(holders, rows);
    if (holders->len > 0) {
        report(waiting, g_string_prepend(holders, "it is held by ")->str);
    } else if (waiting->reported) {
        throttle_note_lock_wait(wait->throttle, NULL);
        g_clear_pointer(&waiting->reported, g_free);
    }
    return !cancel_fired(wait->stop) || (rows && holders->len == 0) ||
           error_set(error, ERROR_DB_BUSY, "stopped while DDL waited for a metadata lock");
}

/* A job holds up nobody while it waits. It may go on after a transient error or a stop, so the
 * caller is told that the outcome is as open as after a lost connection. */
static bool run_job(Db *db, Slice sql, Waiting *waiting, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (waiting->wait->observer == db ? db_run(db, sql, NULL, &cause)
                                      : db_run_watched(db, sql, watch_job, waiting, &cause))
        return true;
    if (!error_is(cause, ERROR_DB_BUSY))
        return error_move(error, &cause);
    error_report(error, ERROR_DB_CONNECTION, "%s", cause->message);
    error_set_server_code(error, error_server_code(cause));
    return false;
}

bool metadata_lock_run(Db *db, Slice sql, const MetadataWait *wait, GError **error)
{
    g_auto(Waiting) waiting = {.wait = wait};
    if (db_can(db, RUNS_DDL_AS_JOBS))
        return run_job(db, sql, &waiting, error);
    Backoff pause = {.min_ms = FIRST_PAUSE_MS, .max_ms = LONGEST_PAUSE_MS};
    Backoff queue = {.min_ms = FIRST_QUEUE_MS, .max_ms = LONGEST_QUEUE_MS};
    for (uint64_t seconds = 1;;) {
        bool seen = false;
        if (wait->tables->len > 0 && !outwait_holders(&waiting, &seen, error))
            return false;
        if ((seen || pause.last_ms > 0) && cancel_fired(wait->stop))
            return error_set(error, ERROR_DB_BUSY, "stopped while DDL waited for a metadata lock");
        /* Transactions that overlap leave no gap, unless later ones queue until these end. */
        if (waiting.moved_on && pause.last_ms > 0) {
            uint64_t longer = (uint64_t)backoff_next_ms(&queue) / 1000;
            seconds = MAX(seconds, longer);
        }
        waiting.moved_on = false;
        if (!db_exec(db, error, "SET lock_wait_timeout=%u", seconds) ||
            (wait->before_try && !wait->before_try(wait->data, error)))
            return false;
        int64_t start_ms = clock_now_ms();
        g_autoptr(GError) cause = NULL;
        if (db_run(db, sql, NULL, &cause) || error_server_code(cause) != SERVER_LOCK_WAIT_TIMEOUT)
            return !cause || error_move(error, &cause);
        seconds = MAX((uint64_t)(clock_now_ms() - start_ms) / 1000 / LOST_WORK_PER_WAIT, 1);
        if (!seen && !report_suspects(&waiting, error))
            return false;
        cancel_sleep(wait->stop, backoff_next_ms(&pause), NULL);
    }
}

bool metadata_lock_run_on(Db *db, const char *sql, const TableName *table, Cancel *stop,
                          Throttle *throttle, GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    g_ptr_array_add(tables, (gpointer)table);
    return metadata_lock_run(db, slice_of_string(sql),
                             &(MetadataWait){db, tables, stop, .throttle = throttle}, error) &&
           db_exec(db, error, "SET lock_wait_timeout=DEFAULT");
}
