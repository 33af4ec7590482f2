/* Snapshots of one table on the target and on its sources, each at a known binlog position. Say the
 * target's is at offset 100 and the source's, a moment later, at 130. Undoing the events from 100
 * to 130 on the source's rows gives what the target must hold. One thread uses a pair. */
#pragma once
#include "checker/binlog/feed.h"
#include "checker/binlog/images.h"
#include "checker/server/reader.h"
#include "lib/catalog/snapshot_position.h"

/* All of it outlives the pair. */
typedef struct {
    const ReplicationFeed *feed; /* NULL if nothing is known of what feeds the table */
    const CheckTable *table;
    Readers *readers; /* with no snapshot open */
    Cancel *cancel;
    bool pinned; /* this and the next are as for snapshot_open_at_position */
    int64_t timeout_ms;
    int64_t keep_ms; /* holds the syncers until the pair is freed, for so long at most; or 0 */
} SnapshotPairOptions;

/* One source's part of the pair. */
typedef struct {
    const CheckServer *server;
    GPtrArray *names; /* TableName, of the table's parts there */
    bool fold_names;
    SyncerPosition position;
    bool held;
    SnapshotPosition snapshot_at;
} SourceSnapshot;

typedef struct {
    SnapshotPairOptions options;
    GArray *sources;      /* SourceSnapshot, in the task's order; none without a feed */
    uint64_t transaction; /* during a replay, the change's; they count from 1 */
} SnapshotPair;

/* Opens a snapshot on the readers of all the table's servers. After a failure of this or of any
 * later call, the readers must be reset. */
SnapshotPair *snapshot_pair_open(const SnapshotPairOptions *options, GError **error);
/* The same in two steps, with no snapshot of the target. The readers may change in between. */
SnapshotPair *snapshot_pair_read_positions(const SnapshotPairOptions *options, GError **error);
bool snapshot_pair_open_sources(SnapshotPair *pair, GError **error);
bool snapshot_pair_close(SnapshotPair *pair, GError **error);
/* Lets the syncers go on. */
void snapshot_pair_free(SnapshotPair *pair);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SnapshotPair, snapshot_pair_free)

/* Renews the holds of keep_ms. ERROR_TIMEOUT if one has lapsed. */
bool snapshot_pair_confirm(SnapshotPair *pair, GError **error);

static inline SourceSnapshot *snapshot_pair_source(const SnapshotPair *pair, guint index)
{
    return &g_array_index(pair->sources, SourceSnapshot, index);
}

typedef struct {
    uint64_t transactions; /* on any table */
    /* The source's snapshot has the transactions up to this number, and may have later ones. If it
     * is negative, the snapshot may be older than the target's. */
    int64_t seen;
    bool doubtful; /* the table may have changed in ways that were not shown */
    bool drops;    /* as for a BinlogSlice */
} Replay;

/* Visits one source's changes from the target's snapshot up to the source's, in order. */
bool snapshot_pair_replay(SnapshotPair *pair, const SourceSnapshot *source, ChangeVisit *visit,
                          void *data, Replay *replay, GError **error);

/* Whether all of a side's parts can be seen in a snapshot. */
bool side_is_transactional(const CheckTable *table, Side side);
