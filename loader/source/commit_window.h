/* Finds the exact place of a snapshot in the binlog, with no lock.
 *
 * A SnapshotPosition leaves a few transactions in doubt: those that were committing while the
 * snapshot opened. They become visible in the binlog's order, so the snapshot has the first so many
 * of them. The window reads them from the relay, and asks the snapshot for the rows that they
 * changed. Example: T1 and T2 are in doubt, and the snapshot shows T1's row but not T2's, so it
 * lies between them. If several places fit the answers, they must have the same rows, or the place
 * stays unknown. One thread uses a window. */
#pragma once
#include "lib/catalog/snapshot_position.h"
#include "loader/source/inventory.h"

/* All borrowed. */
typedef struct {
    const Inventory *inventory; /* the tables that matter, and the source's foreign keys */
    Db *control;                /* to read definitions */
    GHashTable *locked;         /* TableName: nothing wrote them while the snapshots opened */
    const SnapshotPosition *positions; /* in the order in which they were taken */
    unsigned position_count;
    const BinlogPoint *floor; /* a place before the first snapshot, with its GTIDs */
    bool floor_is_visible;    /* all before it is known to have committed */
    const BinlogPoint *end;   /* a place from after the last, and after XA RECOVER */
    Cancel *cancel;
} WindowOptions;

typedef struct CommitWindow CommitWindow;
/* options outlives it. */
CommitWindow *commit_window_read(const WindowOptions *options, GError **error);
void commit_window_free(CommitWindow *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CommitWindow, commit_window_free)

/* A later floor, for the next try; NULL if the same one must serve again. */
const BinlogPoint *commit_window_next_floor(const CommitWindow *window);
/* Whether an XA transaction was prepared or ended meanwhile, which leaves every place unknown. */
bool commit_window_has_xa(const CommitWindow *window);

/* reader is in UTC, and has the snapshot of positions[snapshot]. Sets *place, which is equal for
 * snapshots with the same rows, or to -1. Then it adds to doubtful the TableName of the tables that
 * hide the place. */
bool commit_window_locate(const CommitWindow *window, unsigned snapshot, Db *reader, int *place,
                          GHashTable *doubtful, GError **error);
/* Replaces *point. */
bool commit_window_point(const CommitWindow *window, int place, BinlogPoint *point, GError **error);
