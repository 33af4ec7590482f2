#include "lib/catalog/snapshot_position.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/catalog/binlog_status.h"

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

static bool open_mariadb(Db *db, SnapshotPosition *snapshot_at, GError **error)
{
    g_autoptr(GPtrArray) results =
        db_query_all(db, error,
                     "COMMIT; " BEGIN_SNAPSHOT "; SHOW SESSION STATUS LIKE 'Binlog_snapshot_file'; "
                     "SHOW SESSION STATUS LIKE 'Binlog_snapshot_position'");
    const DbResult *file = results ? result_at(results, 0, error) : NULL;
    const DbResult *offset = file ? result_at(results, 1, error) : NULL;
    if (!offset || !binlog_pos_set_name(&snapshot_at->early.pos, db_result_text(file, 1), error))
        return false;
    snapshot_at->early.pos.offset = db_result_number(offset, 1);
    snapshot_at->late.pos = snapshot_at->early.pos;
    return true;
}

/* A transaction owns its GTID, or is counted as anonymous, from its logging until it is visible. */
static bool open_mysql(Db *db, SnapshotPosition *snapshot_at, GError **error)
{
    bool anonymous = snapshot_at->anonymous;
    const char *status = source_status_statement(db);
    g_autoptr(GPtrArray) results = db_query_all(
        db, error,
        "COMMIT; %s; SELECT @@global.binlog_order_commits, @@global.gtid_owned; %s" BEGIN_SNAPSHOT
        "; %s",
        status, anonymous ? "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'; " : "",
        status);
    const DbResult *owned = results ? result_at(results, 1, error) : NULL;
    const DbResult *count = owned && anonymous ? result_at(results, 2, error) : owned;
    if (!count || !read_position(results, 0, &snapshot_at->early.pos, error) ||
        !read_position(results, results->len - 1, &snapshot_at->late.pos, error))
        return false;
    snapshot_at->committing = anonymous ? db_result_number(count, 1) : 0;
    for (const char *c = db_result_text(owned, 1); c && *c; c++)
        snapshot_at->committing += *c == '#';
    snapshot_at->unordered = !db_result_number(owned, 0);
    if (snapshot_at->committing > 0 && snapshot_at->unordered)
        snapshot_at->committing = UINT32_MAX; /* they need not be the last */
    return true;
}

bool snapshot_position_prepare(Db *db, SnapshotPosition *snapshot_at, GError **error)
{
    if (!source_read_uuid(db, snapshot_at->early.server_uuid, error))
        return false;
    snapshot_at->late = snapshot_at->early;
    if (db_can(db, TELLS_SNAPSHOT_POSITION))
        return true;
    g_autoptr(DbResult) mode = db_query(db, error, "SELECT @@global.gtid_mode <> 'ON'");
    snapshot_at->anonymous = mode && db_result_next(mode) && db_result_number(mode, 0);
    return mode != NULL;
}

bool snapshot_open_once(Db *db, SnapshotPosition *snapshot_at, GError **error)
{
    return (db_can(db, TELLS_SNAPSHOT_POSITION) ? open_mariadb : open_mysql)(db, snapshot_at,
                                                                             error);
}

bool snapshot_open_at_position(Db *db, bool pinned, int64_t timeout_ms,
                               SnapshotPosition *snapshot_at, Cancel *cancel, GError **error)
{
    if (!snapshot_position_prepare(db, snapshot_at, error))
        return false;
    for (int64_t start_ms = clock_now_ms();;) {
        if (!snapshot_open_once(db, snapshot_at, error))
            return false;
        bool quiet =
            snapshot_at->committing == 0 &&
            (!pinned || binlog_pos_compare(&snapshot_at->early.pos, &snapshot_at->late.pos) == 0);
        int64_t spent_ms = clock_now_ms() - start_ms;
        if (quiet || spent_ms >= timeout_ms)
            return true;
        if (!cancel_sleep(cancel, 1 + spent_ms / PAUSE_DIVISOR, error))
            return false;
    }
}
