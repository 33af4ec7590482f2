/* checker/live/look.h: one table as the target has it at a known place of each source's binlog, the
 * sources as they are a moment later, and the changes in between. Undoing those gives what the
 * target must hold. One thread uses a look. */
#pragma once
#include "checker/live/feed.h"
#include "checker/live/images.h"
#include "checker/reader.h"
#include "lib/catalog/snapshot_position.h"

/* All of it outlives the look. */
typedef struct {
    const Feed *feed; /* NULL if nothing is known of what feeds the table */
    const CheckTable *table;
    Readers *readers; /* with no snapshot open */
    Cancel *cancel;
    bool pinned; /* this and the next are as for cut_open */
    int64_t patience_ms;
    int64_t keep_ms; /* keeps the syncers still until the look ends, for so long at most; or 0 */
} LookOptions;

/* One source's share. */
typedef struct {
    const CheckServer *server;
    GPtrArray *names; /* TableName, of the table's parts there */
    bool fold_names;
    Stand stand;
    bool held;
    Cut cut;
} Strand;

typedef struct {
    LookOptions options;
    GArray *strands;      /* Strand, by their sources' numbers; none without a feed */
    uint64_t transaction; /* during a replay, the change's; they count from 1 */
} Look;

/* Opens a snapshot on the readers of all the table's servers. After a failure of this or of any
 * later call, the readers must be reset. */
Look *look_open(const LookOptions *options, GError **error);
/* The same in two steps, with no snapshot of the target. The readers may change in between. */
Look *look_at_stands(const LookOptions *options, GError **error);
bool look_at_sources(Look *look, GError **error);
bool look_end_snapshots(Look *look, GError **error);
/* Lets the syncers go on. */
void look_free(Look *look);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Look, look_free)

/* Renews the holds of keep_ms. ERROR_TIMEOUT if one has lapsed. */
bool look_confirm(Look *look, GError **error);

static inline Strand *look_strand(const Look *look, guint index)
{
    return &g_array_index(look->strands, Strand, index);
}

typedef struct {
    uint64_t transactions; /* on any table */
    /* The source's snapshot has the transactions up to this number, and may have later ones. If it
     * is negative, the snapshot may be older than the target's. */
    int64_t seen;
    bool doubtful; /* the table may have changed in ways that were not shown */
    bool drops;    /* as for an Excerpt */
} Replay;

/* Visits one source's changes from the target's snapshot up to the source's, in order. */
bool look_replay(Look *look, const Strand *strand, ChangeVisit *visit, void *data, Replay *replay,
                 GError **error);

/* Whether all of a side's parts can be seen in a snapshot. */
bool side_is_transactional(const CheckTable *table, Side side);
