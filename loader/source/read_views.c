#include "loader/source/read_views.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "loader/source/commit_window.h"
#include "loader/source/table_locks.h"
#include "relay/source/source.h"

enum {
    ALL_READERS_MS = 200, /* how long it tries for views that all agree */
    /* From then on it opens a single view, which leaves the fewest commits in doubt. */
    ONE_READER_MS = 2000,
    LOCKS_MS = 5000,
    TIMEOUT_MS = 30000,
    COMMIT_PAUSE_MS = 2,
    LONG_PAUSE_MS = 100,
    LOCK_PAUSE_MS = 1000,
    MOST_LOCKERS = 16,
    READER_LOCK_WAIT_SECONDS = 20,
};

typedef enum {
    OUTCOME_EXACT,
    OUTCOME_IN_DOUBT,
    OUTCOME_XA_OPEN,
    OUTCOME_NO_LOCK,
} ViewOutcome;

typedef struct {
    Snapshot *snapshot;
    const SnapshotRequest *request;
    const Inventory *expected;
    BinlogPoint *floor;
    int64_t spent_ms;
    bool sees_xa;
    bool may_lock;
    GHashTable *doubtful; /* TableName: those that have hidden a view's place */
    /* Of one try. */
    GPtrArray *lockers; /* Db */
    GHashTable *locked; /* TableName, borrowed */
    ViewOutcome outcome;
} ViewOpening;

static void opening_clear(ViewOpening *opening)
{
    g_ptr_array_unref(opening->lockers);
    g_hash_table_unref(opening->locked);
    g_hash_table_unref(opening->doubtful);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ViewOpening, opening_clear)

Db *views_connect(const Snapshot *snapshot, const SnapshotRequest *request, GError **error)
{
    g_autofree char *identity = db_server_identity(snapshot->control, error);
    g_autoptr(Db) db = identity ? db_connect_to(&request->options->subtask.source->from, identity,
                                                request->cancel, error)
                                : NULL;
    if (!db || !db_exec(db, error,
                        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; "
                        "SET character_set_results=binary, sql_mode='ALLOW_INVALID_DATES', "
                        "net_write_timeout=86400, group_concat_max_len=1073741824, "
                        "lock_wait_timeout=%u",
                        (uint64_t)READER_LOCK_WAIT_SECONDS))
        return NULL;
    return g_steal_pointer(&db);
}

static bool is_denied(const GError *error)
{
    static const unsigned CODES[] = {1044, 1045, 1142, 1227, 0};
    return error_has_server_code(error, CODES);
}

static bool lock(ViewOpening *opening, Db *locker, const GPtrArray *tables, GError **error)
{
    bool granted = false;
    if (!table_locks_take(locker, opening->snapshot->control, tables, &granted, error))
        return false;
    for (guint i = 0; granted && i < tables->len; i++)
        g_hash_table_add(opening->locked, tables->pdata[i]);
    opening->outcome = granted ? opening->outcome : OUTCOME_NO_LOCK;
    return true;
}

static char *format_some_names(GHashTable *names)
{
    g_autoptr(GList) all = g_hash_table_get_keys(names);
    g_autofree char *first = table_name_format(all->data);
    return g_strdup_printf(all->next ? "%s and %u more" : "%s", first,
                           g_hash_table_size(names) - 1);
}

static bool lock_kept(ViewOpening *opening, GError **error)
{
    const Snapshot *snapshot = opening->snapshot;
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    FOR_EACH_KEY (TableName, name, snapshot->kept)
        g_ptr_array_add(tables, name);
    g_autoptr(GError) cause = NULL;
    if (tables->len == 0 ||
        (copy_config_may_lock(&opening->request->options->subtask.instance->copy) &&
         lock(opening, snapshot->keeper, tables, &cause)))
        return true;
    if (cause && !is_denied(cause))
        return error_move(error, &cause);
    g_autofree char *list = format_some_names(snapshot->kept);
    error_report(error, ERROR_PRECHECK, "tables outside InnoDB cannot be copied without a lock: %s",
                 list);
    return error_set_hint(error, "grant LOCK TABLES and allow locks, convert the tables to InnoDB, "
                                 "or leave them out");
}

/* Each has its own connection. The server would settle a deadlock with a statement that locks
 * several by rolling back the application's transaction. */
static bool lock_doubtful(ViewOpening *opening, GError **error)
{
    if (!opening->may_lock || opening->spent_ms < LOCKS_MS ||
        g_hash_table_size(opening->doubtful) > MOST_LOCKERS)
        return true;
    g_autoptr(GList) names = g_hash_table_get_keys(opening->doubtful);
    while (opening->lockers->len < g_hash_table_size(opening->doubtful)) {
        Db *locker = views_connect(opening->snapshot, opening->request, error);
        if (!locker)
            return false;
        g_ptr_array_add(opening->lockers, locker);
    }
    g_autoptr(GError) cause = NULL;
    guint index = 0;
    int64_t start_ms = clock_now_ms();
    for (const GList *each = names; each && !cause && opening->outcome == OUTCOME_EXACT;
         each = each->next) {
        g_autoptr(GPtrArray) one = g_ptr_array_new();
        g_ptr_array_add(one, each->data);
        /* The first table's writers have been waiting all this time. */
        if (clock_now_ms() - start_ms > TABLE_LOCK_WAIT_MS / 2)
            opening->outcome = OUTCOME_NO_LOCK;
        else
            lock(opening, opening->lockers->pdata[index++], one, &cause);
    }
    opening->may_lock = !error_is(cause, ERROR_DB_REFUSED) && !is_denied(cause);
    return !cause || !opening->may_lock || error_move(error, &cause);
}

static bool unlock_doubtful(const ViewOpening *opening, GError **error)
{
    for (guint i = 0; i < opening->lockers->len; i++)
        if (!db_exec(opening->lockers->pdata[i], error, "UNLOCK TABLES"))
            return false;
    return true;
}

/* A prepared transaction is in the binlog before the point, yet not in the snapshot. */
static bool check_xa(ViewOpening *opening, GError **error)
{
    if (!opening->sees_xa)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) prepared = db_query(opening->snapshot->control, &cause, "XA RECOVER");
    if (prepared && db_result_next(prepared))
        opening->outcome = OUTCOME_XA_OPEN;
    if (prepared || !error_is(cause, ERROR_DB_REFUSED))
        return prepared || error_move(error, &cause);
    opening->sees_xa = false;
    meter_warn(opening->request->meter, 0,
               "without XA_RECOVER_ADMIN the copy cannot wait for prepared XA transactions; "
               "replication stops if one was open");
    return true;
}

/* MySQL adds a GTID to its set only once the transaction is visible. */
static bool find_floor_is_visible(const ViewOpening *opening, bool *visible, GError **error)
{
    Db *control = opening->snapshot->control;
    if (db_can(control, TELLS_SNAPSHOT_POSITION) || !opening->floor->gtids)
        return true;
    g_autoptr(DbResult) row =
        db_query(control, error, "SELECT @@global.gtid_mode='ON', @@global.gtid_executed");
    if (!row || !db_result_next(row))
        return false;
    g_autoptr(GtidSet) executed = gtid_set_parse(db_result_text(row, 1), error);
    *visible =
        executed && db_result_number(row, 0) && gtid_set_covers(executed, opening->floor->gtids);
    return executed != NULL;
}

/* The place that most views have, or -1. Sets *count to how many do. */
static int find_commonest(const int *places, unsigned views, unsigned *count)
{
    int best = -1;
    *count = 0;
    for (unsigned i = 0; i < views; i++) {
        unsigned same = 0;
        for (unsigned k = 0; k < views; k++)
            same += places[i] >= 0 && places[k] == places[i];
        best = same > *count ? places[i] : best;
        *count = MAX(same, *count);
    }
    return best;
}

static bool settle(ViewOpening *opening, const CommitWindow *window, unsigned views, GError **error)
{
    GPtrArray *readers = opening->snapshot->readers;
    g_autofree int *places = g_new(int, views);
    for (unsigned i = 0; i < views; i++)
        if (!commit_window_locate(window, i, readers->pdata[i], &places[i], opening->doubtful,
                                  error) ||
            !snapshot_release_tables(readers->pdata[i], error))
            return false;
    unsigned count = 0;
    int place = find_commonest(places, views, &count);
    if (count == 0 || (count < views && opening->spent_ms < ALL_READERS_MS)) {
        opening->outcome = commit_window_has_xa(window) ? OUTCOME_XA_OPEN : OUTCOME_IN_DOUBT;
        return true;
    }
    for (guint i = readers->len; i > 0; i--)
        if (i > views || places[i - 1] != place)
            g_ptr_array_remove_index(readers, i - 1);
    return commit_window_point(window, place, &opening->snapshot->point, error);
}

static bool open_and_locate(ViewOpening *opening, GError **error)
{
    const Snapshot *snapshot = opening->snapshot;
    unsigned views = opening->spent_ms < ONE_READER_MS ? snapshot->readers->len : 1;
    g_autofree SnapshotPosition *positions = g_new0(SnapshotPosition, views);
    g_auto(BinlogPoint) end = {0};
    WindowOptions options = {opening->expected,
                             snapshot->control,
                             opening->locked,
                             positions,
                             views,
                             opening->floor,
                             .end = &end,
                             .cancel = opening->request->cancel};
    if (!snapshot_position_prepare(snapshot->control, positions, error) ||
        !find_floor_is_visible(opening, &options.floor_is_visible, error) ||
        !lock_doubtful(opening, error))
        return false;
    for (unsigned i = 0; i < views && opening->outcome == OUTCOME_EXACT; i++) {
        positions[i] = positions[0];
        if (!snapshot_open_once(snapshot->readers->pdata[i], &positions[i], error))
            return false;
    }
    if (!unlock_doubtful(opening, error) ||
        (opening->outcome == OUTCOME_EXACT && !check_xa(opening, error)))
        return false;
    if (opening->outcome != OUTCOME_EXACT)
        return true;
    for (unsigned i = 0; i < views; i++)
        if (!db_exec(snapshot->readers->pdata[i], error, "SAVEPOINT opened"))
            return false;
    g_autoptr(CommitWindow) window = source_read_end(snapshot->control, &end, error)
                                         ? commit_window_read(&options, error)
                                         : NULL;
    if (!window || !settle(opening, window, views, error))
        return false;
    if (commit_window_next_floor(window))
        binlog_point_copy(opening->floor, commit_window_next_floor(window));
    return true;
}

static bool try_once(ViewOpening *opening, GError **error)
{
    const Snapshot *snapshot = opening->snapshot;
    opening->outcome = OUTCOME_EXACT;
    g_hash_table_remove_all(opening->locked);
    if (!lock_kept(opening, error))
        return false;
    if (opening->outcome != OUTCOME_EXACT)
        return true;
    if (!opening->floor->pos.file[0]) {
        g_ptr_array_set_size(snapshot->readers, 1); /* which agrees with itself */
        return snapshot_reopen(snapshot->readers->pdata[0], error);
    }
    return open_and_locate(opening, error) &&
           (opening->outcome == OUTCOME_EXACT || !snapshot->keeper ||
            db_exec(snapshot->keeper, error, "UNLOCK TABLES"));
}

static bool give_up(const ViewOpening *opening, GError **error)
{
    if (opening->outcome == OUTCOME_XA_OPEN) {
        error_report(error, ERROR_NOT_READY, "a prepared XA transaction is open on the source");
        return error_set_hint(error, "commit or roll back what XA RECOVER lists there");
    }
    GHashTable *tables =
        g_hash_table_size(opening->doubtful) ? opening->doubtful : opening->snapshot->kept;
    g_autofree char *list = g_hash_table_size(tables) ? format_some_names(tables) : NULL;
    if (opening->outcome == OUTCOME_NO_LOCK) {
        error_report(error, ERROR_NOT_READY, "%s could not be locked without holding up writers",
                     list);
        return error_set_hint(error, "a long statement or transaction on the source is in the way");
    }
    error_report(error, ERROR_NOT_READY,
                 "the source commits so fast that no snapshot's place in the binlog is certain%s%s",
                 list ? ", because of changes to " : "", list ? list : "");
    return error_set_hint(error, list ? "grant LOCK TABLES and leave --no-locks out of extra-args, "
                                        "so that those tables can be locked for a moment"
                                      : "turn binlog_order_commits on");
}

bool views_open(Snapshot *snapshot, const SnapshotRequest *request, const Inventory *expected,
                BinlogPoint *floor, GError **error)
{
    g_auto(ViewOpening) opening = {
        snapshot,
        request,
        expected,
        floor,
        .sees_xa = true,
        .may_lock = copy_config_may_lock(&request->options->subtask.instance->copy),
        .doubtful = table_name_map_new(NULL),
        .lockers = POINTERS_FREED_BY(db_close),
        .locked = table_name_index_new()};
    /* Each try would hold up the kept tables' writers again, so the first that fits must do. */
    int64_t start_ms = clock_now_ms() - (snapshot->keeper ? ALL_READERS_MS : 0);
    while (opening.spent_ms < TIMEOUT_MS) {
        opening.spent_ms = clock_now_ms() - start_ms;
        if (!try_once(&opening, error))
            return false;
        if (opening.outcome == OUTCOME_EXACT)
            return true;
        bool has_held_up = opening.outcome == OUTCOME_NO_LOCK || opening.lockers->len > 0;
        if (!cancel_sleep(request->cancel,
                          has_held_up ? LOCK_PAUSE_MS
                          : opening.outcome == OUTCOME_XA_OPEN || snapshot->keeper
                              ? LONG_PAUSE_MS
                              : COMMIT_PAUSE_MS,
                          error))
            return false;
    }
    return give_up(&opening, error);
}
