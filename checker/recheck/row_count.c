/* Where only numbers of rows are compared, an extra row and a row that is not yet replicated cancel
 * out. So the Recheck counts for --quick itself, and names the rows that change while a keyless
 * table is scanned. */
#include "checker/recheck/recheck_private.h"
#include "stream/events/point.h"

static bool ignore_change(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const RowChange *change,
                          G_GNUC_UNUSED GError **error)
{
    return true;
}

/* A source sends a transaction to replicas before its own readers see it. Sets *shown: whether the
 * sources show all that the target had at the syncers' positions. */
static bool sources_show_applied(SnapshotPair *pair, bool *shown, GError **error)
{
    g_autoptr(Readers) readers = pair->options.readers = readers_new(pair->options.cancel);
    *shown = true;
    if (!snapshot_pair_open_sources(pair, error))
        return false;
    for (guint i = 0; *shown && i < pair->sources->len; i++) {
        const SourceSnapshot *source = snapshot_pair_source(pair, i);
        if (source->snapshot_at.committing == 0 &&
            point_reached(&source->snapshot_at.early, &source->position.at))
            continue;
        Replay replay;
        if (!snapshot_pair_replay(pair, source, ignore_change, NULL, &replay, error))
            return false;
        *shown = replay.seen >= 0;
    }
    return true;
}

void *recheck_watch(void *recheck, const CheckTable *table, Cancel *cancel, GError **error)
{
    SnapshotPairOptions options = {
        .feed = recheck_feed_of(recheck, table), .table = table, .cancel = cancel};
    g_autoptr(SnapshotPair) pair = NULL;
    for (Attempts attempts = attempts_begin(recheck);;) {
        g_autoptr(GError) setback = NULL;
        bool shown = false;
        pair = pair ? pair : snapshot_pair_read_positions(&options, &setback);
        if (pair && sources_show_applied(pair, &shown, &setback) && (shown || attempts.last))
            return g_steal_pointer(&pair);
        if (!attempts_next(&attempts, &setback, NULL, cancel, error))
            return NULL;
        if (pair)
            pair->options.timeout_ms = attempts.timeout_ms;
    }
}

typedef struct {
    RowVisit *visit;
    void *data;
} ChangedRows;

static bool name_rows(void *data, const RowChange *change, GError **error)
{
    const ChangedRows *changed = data;
    const Row *before = change->before.row, *after = change->after.row;
    if (change->part->condition)
        return true; /* they may be outside of the check */
    return (!before || changed->visit(changed->data, before, error)) &&
           (!after || changed->visit(changed->data, after, error));
}

bool recheck_changed_rows(G_GNUC_UNUSED void *recheck, void *watch, RowVisit *visit, void *data,
                          Cancel *cancel, GError **error)
{
    g_autoptr(SnapshotPair) pair = watch;
    if (!visit)
        return true;
    g_autoptr(Readers) readers = pair->options.readers = readers_new(cancel);
    if (!snapshot_pair_open_sources(pair, error))
        return false;
    readers_reset(readers);
    Replay replay;
    for (guint i = 0; i < pair->sources->len; i++)
        if (!snapshot_pair_replay(pair, snapshot_pair_source(pair, i), name_rows,
                                  &(ChangedRows){visit, data}, &replay, error))
            return false;
    return true;
}

typedef struct {
    const SnapshotPair *pair;
    int64_t gained;
    uint64_t last_transaction; /* that changed the number */
    bool computed;
} CountedChanges;

static bool count_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    CountedChanges *count = data;
    count->gained += (change->kind == ROW_INSERT) - (change->kind == ROW_DELETE);
    count->computed |= change->part->condition != NULL;
    if (change->kind != ROW_UPDATE)
        count->last_transaction = count->pair->transaction;
    return true;
}

static bool count_side(const SnapshotPairOptions *options, Side side, uint64_t *rows,
                       GError **error)
{
    *rows = 0;
    FOR_EACH (const TablePart, part, options->table->parts[side]) {
        Reader *reader = readers_get(options->readers, part->server, error);
        Digest digest = {0};
        if (!reader ||
            !reader->ops->digest(reader, options->table, part, NULL, DIGEST_COUNT, &digest, error))
            return false;
        *rows += digest.rows;
    }
    return true;
}

typedef enum {
    COUNT_SURE,
    COUNT_AGAIN,
    COUNT_HOPELESS,
} CountOutcome;

static bool count_once(Recheck *recheck, const SnapshotPairOptions *options,
                       uint64_t rows[SIDE_COUNT], CountOutcome *outcome, GError **error)
{
    g_autoptr(SnapshotPair) pair = snapshot_pair_open(options, error);
    if (!pair || !count_side(options, SIDE_SOURCE, &rows[SIDE_SOURCE], error) ||
        !count_side(options, SIDE_TARGET, &rows[SIDE_TARGET], error) ||
        !snapshot_pair_close(pair, error))
        return false;
    *outcome = COUNT_SURE;
    FOR_EACH_ELEMENT (const SourceSnapshot, source, pair->sources) {
        CountedChanges count = {.pair = pair};
        Replay replay;
        if (!recheck_replay(recheck, pair, source, count_change, &count, &replay, error))
            return false;
        rows[SIDE_SOURCE] -= (uint64_t)count.gained;
        if (count.last_transaction > 0)
            recheck_note_backlog(recheck, pair);
        if (replay.doubtful || replay.drops || count.computed)
            *outcome = COUNT_HOPELESS;
        else if ((int64_t)count.last_transaction > replay.seen)
            *outcome = MAX(*outcome, COUNT_AGAIN);
    }
    return true;
}

bool recheck_count(void *recheck, const CheckTable *table, Readers *readers, Cancel *cancel,
                   uint64_t rows[SIDE_COUNT], bool *sure, GError **error)
{
    SnapshotPairOptions options = {recheck_feed_of(recheck, table), table, readers, cancel,
                                   .pinned = true};
    *sure = false;
    if (!options.feed || !side_is_transactional(table, SIDE_TARGET))
        return true;
    for (Attempts attempts = attempts_begin(recheck);;) {
        g_autoptr(GError) setback = NULL;
        CountOutcome outcome = COUNT_AGAIN;
        options.timeout_ms = attempts.timeout_ms;
        if (count_once(recheck, &options, rows, &outcome, &setback) &&
            (outcome != COUNT_AGAIN || attempts.last)) {
            *sure = outcome == COUNT_SURE;
            return rows[SIDE_SOURCE] == rows[SIDE_TARGET] ||
                   recheck_confirm_plan(recheck, table, cancel, error);
        }
        if (!attempts_next(&attempts, &setback, readers, cancel, error))
            return false;
    }
}
