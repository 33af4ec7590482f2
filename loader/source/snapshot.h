/* Connections to a source that all see it as of one point in its binlog. Each reader is for one
 * thread at a time, and gives values as the bytes that are stored. */
#pragma once
#include "loader/source/inventory.h"
#include "meta/records/copy_ledger.h"

typedef struct {
    Db *control;        /* outside the snapshot, and in UTF-8 */
    GPtrArray *readers; /* Db; on a busy source, fewer than were asked for */
    /* Holds read locks on the unfinished tables that no snapshot covers, and alone can read them
     * without queueing behind a waiting writer. NULL if there are none. */
    Db *keeper;
    GHashTable *kept;     /* their names */
    Inventory *inventory; /* with definitions */
    BinlogPoint point;    /* zeroed if the task is only a copy and there is no binlog to be had */
} Snapshot;

/* All borrowed. */
typedef struct {
    const LoaderOptions *options;
    unsigned readers;
    const DbServer *target;
    const Ledger *ledger; /* what is copied already; may be NULL */
    Meter *meter;
    Cancel *cancel;
} SnapshotRequest;

/* Holds no lock but the keeper's when it returns. */
Snapshot *snapshot_take(const SnapshotRequest *request, GError **error);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

static inline bool snapshot_has_point(const Snapshot *snapshot)
{
    return snapshot->point.pos.file[0];
}

static inline bool snapshot_folds_names(const Snapshot *snapshot)
{
    return db_server(snapshot->control)->lower_case_table_names == 1;
}

/* Closes the readers and the keeper. An open snapshot keeps the source from purging old rows. */
void snapshot_let_go(Snapshot *snapshot);
/* Releases the metadata locks on the tables read so far: DDL that waits holds up other users. */
bool snapshot_release_tables(Db *reader, GError **error);
/* Sets *found if a new statement would have to wait for the table, which takes a second to tell.
 * It uses the control connection, and needs no privilege. */
bool snapshot_find_queue(const Snapshot *snapshot, const TableName *name, bool *found,
                         GError **error);
/* Has a reader see the source as it is now, for a copy that needs no position. */
bool snapshot_reopen(Db *reader, GError **error);
/* Reports that DDL got in the way, as a transient error. Returns false. */
bool snapshot_report_ddl(const TableName *name, GError **error);
