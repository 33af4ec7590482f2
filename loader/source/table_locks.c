#include "loader/source/table_locks.h"

#include "lib/base/thread.h"
#include "lib/db/quote.h"
#include "lib/sql/table_name.h"

typedef struct {
    Db *control;
    uint64_t locker_id;
    Cancel *answered;
    bool has_killed;
} Watchdog;

static void *run_watchdog(void *data)
{
    Watchdog *watchdog = data;
    watchdog->has_killed = cancel_sleep(watchdog->answered, TABLE_LOCK_WAIT_MS, NULL);
    if (watchdog->has_killed)
        db_exec(watchdog->control, NULL, "KILL QUERY %u", watchdog->locker_id);
    return NULL;
}

bool table_locks_take(Db *locker, Db *control, const GPtrArray *tables, bool *granted,
                      GError **error)
{
    g_autoptr(GString) sql = g_string_new("LOCK TABLES ");
    for (guint i = 0; i < tables->len; i++) {
        const TableName *name = tables->pdata[i];
        sql_append(sql, "%s%t READ", i ? "," : "", name->schema, name->table);
    }
    g_autoptr(DbResult) id =
        db_query(locker, error, "SET lock_wait_timeout=1; SELECT CONNECTION_ID()");
    if (!id || !db_result_next(id))
        return false;
    g_autoptr(Cancel) answered = cancel_new();
    Watchdog watchdog = {control, db_result_number(id, 0), answered, false};
    pthread_t thread;
    if (!thread_start(&thread, run_watchdog, &watchdog, error))
        return false;
    g_autoptr(GError) cause = NULL;
    *granted = db_run(locker, slice_of(sql->str, sql->len), NULL, &cause);
    cancel_fire(answered);
    pthread_join(thread, NULL);
    if (cause && !error_is(cause, ERROR_DB_BUSY))
        return error_move(error, &cause);
    /* A KILL that came too late must not end a later statement. */
    if (watchdog.has_killed)
        db_exec(locker, NULL, "DO 0");
    return true;
}
