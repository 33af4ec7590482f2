#include "loader/source/snapshot.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "loader/source/read_views.h"
#include "relay/read/reader.h"
#include "relay/source/hidden_changes.h"
#include "relay/source/source.h"
#include "stream/events/history.h"

enum {
    LOCK_WAIT_SECONDS = 5,
};

typedef struct {
    Snapshot *snapshot;
    const SnapshotRequest *request;
    const SyncerOptions *subtask;
    const Inventory *expected; /* as listed before the views were opened */
} SnapshotSetup;

void snapshot_let_go(Snapshot *snapshot)
{
    g_clear_pointer(&snapshot->keeper, db_close);
    g_hash_table_remove_all(snapshot->kept);
    g_ptr_array_set_size(snapshot->readers, 0);
}

void snapshot_free(Snapshot *snapshot)
{
    snapshot_let_go(snapshot);
    binlog_point_clear(&snapshot->point);
    g_clear_pointer(&snapshot->inventory, inventory_free);
    g_hash_table_unref(snapshot->kept);
    g_ptr_array_unref(snapshot->readers);
    db_close(snapshot->control);
    g_free(snapshot);
}

bool snapshot_reopen(Db *reader, GError **error)
{
    return db_exec(reader, error,
                   "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SAVEPOINT opened");
}

bool snapshot_release_tables(Db *reader, GError **error)
{
    return db_exec(reader, error, "ROLLBACK TO SAVEPOINT opened");
}

bool snapshot_find_queue(const Snapshot *snapshot, const TableName *name, bool *found,
                         GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) none =
        db_query(snapshot->control, &cause, "SET lock_wait_timeout=1; SELECT 1 FROM %t LIMIT 0",
                 name->schema, name->table);
    *found = error_is(cause, ERROR_DB_BUSY);
    if (!none && !*found)
        return error_move(error, &cause);
    return db_exec(snapshot->control, error, "SET lock_wait_timeout=%u",
                   (uint64_t)LOCK_WAIT_SECONDS);
}

bool snapshot_report_ddl(const TableName *name, GError **error)
{
    g_autofree char *label = table_name_format(name);
    return error_set(error, ERROR_NOT_READY,
                     "DDL changed %s while it was read, so the copy takes a new snapshot", label);
}

static Db *connect_control(const SnapshotSetup *setup, GError **error)
{
    g_autoptr(Db) db = db_connect(&setup->subtask->source->from, setup->request->cancel, error);
    if (!db || !db_exec(db, error, "SET sql_mode='', sql_quote_show_create=1, lock_wait_timeout=%u",
                        (uint64_t)LOCK_WAIT_SECONDS))
        return NULL;
    /* Only MySQL 8.0 and later have this, and else show sizes that are up to a day old. */
    db_exec(db, NULL, "SET information_schema_stats_expiry=0");
    return g_steal_pointer(&db);
}

/* Has the relay fetch from the binlog's end on, and takes the GTIDs from the binlog itself: the
 * server's own set can lag behind its position. */
static bool read_floor(const SnapshotSetup *setup, BinlogPoint *floor, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    if (!source_read_end(setup->snapshot->control, &end, error))
        return false;
    g_clear_pointer(&end.gtids, gtid_set_free);
    g_autoptr(RelayReader) reader =
        relay_reader_open(setup->subtask->relay, &end, setup->request->cancel, error);
    if (reader)
        binlog_point_copy(floor, relay_reader_start(reader));
    return reader != NULL;
}

/* Only a binlog that has all changes can lead from one snapshot to another. */
static bool check_logs_all(const SnapshotSetup *setup, GError **error)
{
    g_auto(SourceSettings) settings = {0};
    if (!source_settings_read(setup->subtask->source, setup->snapshot->control, &settings, error))
        return false;
    const ReplicaStatus *replica = settings.replica;
    if (!replica->logs_updates && replica_status_is_applying(replica))
        return hidden_report_unlogged_updates(error);
    if (!replica->logs_updates && replica->unseen)
        return error_set(error, ERROR_PRECHECK,
                         "log_slave_updates is off, and it takes %s to see whether the source is a "
                         "replica",
                         replica->unseen);
    return hidden_check_binlog_filters(&settings, setup->subtask->instance->rules, error);
}

/* A task that only copies can do without, which leaves floor zeroed. */
static bool find_binlog(const SnapshotSetup *setup, BinlogPoint *floor, GError **error)
{
    if (setup->request->options->needs_no_position)
        return true;
    if (setup->subtask->task->mode != TASK_MODE_FULL)
        return read_floor(setup, floor, error);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) format =
        db_query(setup->snapshot->control, &cause, "SELECT @@global.binlog_format='ROW'");
    if (format && !(db_result_next(format) && db_result_number(format, 0)))
        error_report(&cause, ERROR_PRECHECK, "binlog_format is not ROW");
    if (!cause && read_floor(setup, floor, &cause) && check_logs_all(setup, &cause))
        return true;
    binlog_point_clear(floor);
    *floor = (BinlogPoint){0};
    if (error_is_inconclusive(cause))
        return error_move(error, &cause);
    meter_warn(setup->request->meter, 0,
               "the copy has no binlog (%s): it keeps one snapshot to its end, starts again if it "
               "is interrupted, and may miss DDL on the source",
               cause->message);
    return true;
}

static bool connect_readers(const SnapshotSetup *setup, GError **error)
{
    Snapshot *snapshot = setup->snapshot;
    const SnapshotRequest *request = setup->request;
    for (unsigned i = 0; i < request->readers; i++) {
        Db *reader = views_connect(snapshot, request, error);
        if (!reader)
            return false;
        g_ptr_array_add(snapshot->readers, reader);
    }
    FOR_EACH (const SourceObject, table, setup->expected->objects)
        if (table->holds_rows && !table->in_snapshot &&
            !(request->ledger && ledger_has_all_of(request->ledger, &table->name)))
            g_hash_table_add(snapshot->kept, table_name_copy(&table->name));
    if (g_hash_table_size(snapshot->kept) > 0)
        snapshot->keeper = views_connect(snapshot, request, error);
    return g_hash_table_size(snapshot->kept) == 0 || snapshot->keeper;
}

/* The user's condition is in the task's time zone. */
static bool enter_zone(const SnapshotSetup *setup, GError **error)
{
    const Snapshot *snapshot = setup->snapshot;
    const char *zone = setup->subtask->instance->copy.where ? setup->subtask->task->timezone : NULL;
    for (guint i = 0; zone && i <= snapshot->readers->len; i++) {
        Db *reader = i < snapshot->readers->len ? snapshot->readers->pdata[i] : snapshot->keeper;
        if (reader && !db_exec(reader, error, "SET time_zone=%q", zone))
            return false;
    }
    return true;
}

/* The views were placed, and the locks chosen, by the first list. */
static bool check_same_tables(const SnapshotSetup *setup, GError **error)
{
    FOR_EACH (const SourceObject, now, setup->snapshot->inventory->objects) {
        const SourceObject *then = inventory_find(setup->expected, &now->name);
        if (now->holds_rows && (!then || then->in_snapshot != now->in_snapshot))
            return snapshot_report_ddl(&now->name, error);
    }
    return true;
}

/* Definitions are read after the views have opened, so they are the snapshot's only if no DDL came.
 */
static bool check_no_ddl(const SnapshotSetup *setup, GError **error)
{
    const Snapshot *snapshot = setup->snapshot;
    g_auto(BinlogPoint) end = {0};
    if (!snapshot_has_point(snapshot) || !source_read_end(snapshot->control, &end, error))
        return !snapshot_has_point(snapshot);
    g_autoptr(History) history =
        history_read(setup->subtask->relay, &snapshot->point, &end, snapshot_folds_names(snapshot),
                     setup->request->cancel, error);
    if (!history)
        return false;
    FOR_EACH_ENTRY (name, touch, history->touches) {
        bool wanted = false;
        bool created = ((Touch *)touch)->ensured && !inventory_find(setup->expected, name);
        if ((created || touch_has_ddl(*(Touch *)touch)) &&
            !inventory_wants(snapshot->inventory, name, &wanted, error))
            return false;
        if (wanted)
            return snapshot_report_ddl(name, error);
    }
    return true;
}

static bool take_inventory(const SnapshotSetup *setup, GError **error)
{
    Snapshot *snapshot = setup->snapshot;
    const SnapshotRequest *request = setup->request;
    snapshot->inventory =
        inventory_list(request->options, snapshot->control, request->target, error);
    if (!snapshot->inventory || !check_same_tables(setup, error))
        return false;
    g_autoptr(GError) cause = NULL; /* which DDL may explain */
    inventory_describe(snapshot->inventory, snapshot->control, request->meter, &cause);
    return check_no_ddl(setup, error) && (!cause || error_move(error, &cause));
}

static bool take(SnapshotSetup *setup, GError **error)
{
    Snapshot *snapshot = setup->snapshot;
    const SnapshotRequest *request = setup->request;
    snapshot->control = connect_control(setup, error);
    g_autoptr(Inventory) expected =
        snapshot->control
            ? inventory_list(request->options, snapshot->control, request->target, error)
            : NULL;
    setup->expected = expected;
    g_auto(BinlogPoint) floor = {0};
    /* MariaDB tells a view's place itself, and opens every table to list the foreign keys. */
    return expected &&
           (server_can(&expected->server, TELLS_SNAPSHOT_POSITION) ||
            request->options->needs_no_position ||
            inventory_read_cascades(expected, snapshot->control, error)) &&
           connect_readers(setup, error) && find_binlog(setup, &floor, error) &&
           views_open(snapshot, request, expected, &floor, error) && enter_zone(setup, error) &&
           take_inventory(setup, error);
}

Snapshot *snapshot_take(const SnapshotRequest *request, GError **error)
{
    g_autoptr(Snapshot) snapshot = g_new0(Snapshot, 1);
    snapshot->readers = POINTERS_FREED_BY(db_close);
    snapshot->kept = table_name_map_new(NULL);
    g_autoptr(GError) cause = NULL;
    if (take(&(SnapshotSetup){snapshot, request, &request->options->subtask, NULL}, &cause))
        return g_steal_pointer(&snapshot);
    if (definition_is_absent(cause)) /* DDL has come between two listings of the tables */
        error_report(error, ERROR_NOT_READY, "%s, so the copy takes a new snapshot",
                     cause->message);
    else
        error_move(error, &cause);
    g_prefix_error(error, "source: ");
    return NULL;
}
