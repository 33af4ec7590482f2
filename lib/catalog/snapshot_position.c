#include "lib/catalog/snapshot_position.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "relay/source.h"

#define BEGIN_SNAPSHOT                                  \
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; " \
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"

enum {
    PAUSE_DIVISOR = 100 /* between tries, of the time spent so far */
};

/* On its first row. */
static DbResult *result_at(const GPtrArray *results, guint index, GError **error)
{
    DbResult *result = index < results->len ? g_ptr_array_index(results, index) : NULL;
    if (result && db_result_next(result))
        return result;
    error_report(error, ERROR_PRECHECK, "the source does not tell where its binlog stands");
    return NULL;
}

static bool read_position(const GPtrArray *results, guint index, BinlogPos *pos, GError **error)
{
    const DbResult *status = result_at(results, index, error);
    if (!status || !binlog_pos_set_name(pos, db_result_text(status, 0), error))
        return false;
    pos->offset = db_result_number(status, 1);
    return true;
}

static bool open_mariadb(Db *db, Cut *cut, GError **error)
{
    g_autoptr(GPtrArray) results =
        db_query_all(db, error,
                     "COMMIT; " BEGIN_SNAPSHOT "; SHOW SESSION STATUS LIKE 'Binlog_snapshot_file'; "
                     "SHOW SESSION STATUS LIKE 'Binlog_snapshot_position'");
    const DbResult *file = results ? result_at(results, 0, error) : NULL;
    const DbResult *offset = file ? result_at(results, 1, error) : NULL;
    if (!offset || !binlog_pos_set_name(&cut->early.pos, db_result_text(file, 1), error))
        return false;
    cut->early.pos.offset = db_result_number(offset, 1);
    cut->late.pos = cut->early.pos;
    return true;
}

/* A transaction owns its GTID, or is counted as anonymous, from its logging until it is visible. */
static bool open_mysql(Db *db, Cut *cut, GError **error)
{
    bool anonymous = cut->anonymous;
    const char *status = source_status_statement(db);
    g_autoptr(GPtrArray) results = db_query_all(
        db, error,
        "COMMIT; %s; SELECT @@global.binlog_order_commits, @@global.gtid_owned; %s" BEGIN_SNAPSHOT
        "; %s",
        status, anonymous ? "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'; " : "",
        status);
    const DbResult *owned = results ? result_at(results, 1, error) : NULL;
    const DbResult *count = owned && anonymous ? result_at(results, 2, error) : owned;
    if (!count || !read_position(results, 0, &cut->early.pos, error) ||
        !read_position(results, results->len - 1, &cut->late.pos, error))
        return false;
    cut->committing = anonymous ? db_result_number(count, 1) : 0;
    for (const char *c = db_result_text(owned, 1); c && *c; c++)
        cut->committing += *c == '#';
    cut->unordered = !db_result_number(owned, 0);
    if (cut->committing > 0 && cut->unordered)
        cut->committing = UINT32_MAX; /* they need not be the last */
    return true;
}

bool cut_prepare(Db *db, Cut *cut, GError **error)
{
    if (!source_read_uuid(db, cut->early.server_uuid, error))
        return false;
    cut->late = cut->early;
    if (db_server(db)->flavor == DB_MARIADB)
        return true;
    g_autoptr(DbResult) mode = db_query(db, error, "SELECT @@global.gtid_mode <> 'ON'");
    cut->anonymous = mode && db_result_next(mode) && db_result_number(mode, 0);
    return mode != NULL;
}

bool cut_open_once(Db *db, Cut *cut, GError **error)
{
    return (db_server(db)->flavor == DB_MARIADB ? open_mariadb : open_mysql)(db, cut, error);
}

bool cut_open(Db *db, bool pinned, int64_t patience_ms, Cut *cut, Cancel *cancel, GError **error)
{
    if (!cut_prepare(db, cut, error))
        return false;
    for (int64_t start_ms = clock_now_ms();;) {
        if (!cut_open_once(db, cut, error))
            return false;
        bool quiet = cut->committing == 0 &&
                     (!pinned || binlog_pos_compare(&cut->early.pos, &cut->late.pos) == 0);
        int64_t spent_ms = clock_now_ms() - start_ms;
        if (quiet || spent_ms >= patience_ms)
            return true;
        if (!cancel_sleep(cancel, 1 + spent_ms / PAUSE_DIVISOR, error))
            return false;
    }
}
