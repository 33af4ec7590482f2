/* Opens a snapshot of a source, and tells where in the binlog it lies, with no lock and no write.
 * MariaDB says so itself. MySQL logs a transaction before it shows it, and shows them in the order
 * of the log; so the place follows from the log's end on both sides of the snapshot, and the number
 * of transactions that were committing. */
#pragma once
#include "lib/binlog/position.h"
#include "lib/db/db.h"

/* Of the transactions before `early` the snapshot has all but at most the last `committing`. It has
 * none from `late` on. The points have no GTIDs, and so need no clearing. */
typedef struct {
    BinlogPoint early;
    uint64_t committing;
    bool unordered; /* binlog_order_commits is off, so it may have any of those in between */
    BinlogPoint late;
    bool anonymous; /* the server has no GTIDs */
} SnapshotPosition;

/* Reads what all snapshot positions of db's server have in common. */
bool snapshot_position_prepare(Db *db, SnapshotPosition *snapshot_at, GError **error);
/* Opens a snapshot on db in one round trip, and fills the rest of a prepared position. */
bool snapshot_open_once(Db *db, SnapshotPosition *snapshot_at, GError **error);
/* Prepares and opens. Tries for up to timeout_ms for a moment at which nothing is committing and,
 * with pinned, nothing is logged either. The last snapshot stays open on db. */
bool snapshot_open_at_position(Db *db, bool pinned, int64_t timeout_ms,
                               SnapshotPosition *snapshot_at, Cancel *cancel, GError **error);
