/* Where only numbers of rows are compared, a row too many and a row that is still on its way cancel
 * out. So the court counts for --quick itself, and names the rows that change while a keyless table
 * is scanned. */
#include "checker/live/court_private.h"
#include "lib/base/error.h"
#include "stream/events/point.h"

static bool ignore_change(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const RowChange *change,
                          G_GNUC_UNUSED GError **error)
{
    return true;
}

/* A source sends a transaction before it shows it. Sets *shown: whether the sources show all that
 * the target had where the look stands. */
static bool sources_show_stands(Look *look, bool *shown, GError **error)
{
    g_autoptr(Readers) readers = look->options.readers = readers_new(look->options.cancel);
    *shown = true;
    if (!look_at_sources(look, error))
        return false;
    for (guint i = 0; *shown && i < look->strands->len; i++) {
        const Strand *strand = look_strand(look, i);
        if (strand->cut.committing == 0 && point_reached(&strand->cut.early, &strand->stand.at))
            continue;
        Replay replay;
        if (!look_replay(look, strand, ignore_change, NULL, &replay, error))
            return false;
        *shown = replay.seen >= 0;
    }
    return true;
}

void *court_watch(void *court, const CheckTable *table, Cancel *cancel, GError **error)
{
    LookOptions options = {.feed = court_feed_of(court, table), .table = table, .cancel = cancel};
    g_autoptr(Look) look = NULL;
    for (Attempts attempts = attempts_begin(court);;) {
        g_autoptr(GError) setback = NULL;
        bool shown = false;
        look = look ? look : look_at_stands(&options, &setback);
        if (look && sources_show_stands(look, &shown, &setback) && (shown || attempts.last))
            return g_steal_pointer(&look);
        if (!attempts_next(&attempts, &setback, NULL, cancel, error))
            return NULL;
        if (look)
            look->options.patience_ms = attempts.patience_ms;
    }
}

typedef struct {
    RowVisit *visit;
    void *data;
} Stirring;

static bool name_rows(void *data, const RowChange *change, GError **error)
{
    const Stirring *stirring = data;
    const Row *before = change->before.row, *after = change->after.row;
    if (change->part->condition)
        return true; /* they may be outside of the check */
    return (!before || stirring->visit(stirring->data, before, error)) &&
           (!after || stirring->visit(stirring->data, after, error));
}

bool court_stirred(G_GNUC_UNUSED void *court, void *watch, RowVisit *visit, void *data,
                   Cancel *cancel, GError **error)
{
    g_autoptr(Look) look = watch;
    if (!visit)
        return true;
    g_autoptr(Readers) readers = look->options.readers = readers_new(cancel);
    if (!look_at_sources(look, error))
        return false;
    readers_reset(readers);
    Replay replay;
    for (guint i = 0; i < look->strands->len; i++)
        if (!look_replay(look, look_strand(look, i), name_rows, &(Stirring){visit, data}, &replay,
                         error))
            return false;
    return true;
}

typedef struct {
    const Look *look;
    int64_t gained;
    uint64_t last_transaction; /* that changed the number */
    bool computed;
} Count;

static bool count_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    Count *count = data;
    count->gained += (change->kind == ROW_INSERT) - (change->kind == ROW_DELETE);
    count->computed |= change->part->condition != NULL;
    if (change->kind != ROW_UPDATE)
        count->last_transaction = count->look->transaction;
    return true;
}

static bool count_side(const LookOptions *options, Side side, uint64_t *rows, GError **error)
{
    *rows = 0;
    for (guint i = 0; i < options->table->parts[side]->len; i++) {
        const TablePart *part = check_table_part(options->table, side, i);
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

static bool count_once(Court *court, const LookOptions *options, uint64_t rows[SIDE_COUNT],
                       CountOutcome *outcome, GError **error)
{
    g_autoptr(Look) look = look_open(options, error);
    if (!look || !count_side(options, SIDE_SOURCE, &rows[SIDE_SOURCE], error) ||
        !count_side(options, SIDE_TARGET, &rows[SIDE_TARGET], error) ||
        !look_end_snapshots(look, error))
        return false;
    *outcome = COUNT_SURE;
    for (guint i = 0; i < look->strands->len; i++) {
        const Strand *strand = look_strand(look, i);
        Count count = {.look = look};
        Replay replay;
        if (!court_replay(court, look, strand, count_change, &count, &replay, error))
            return false;
        rows[SIDE_SOURCE] -= (uint64_t)count.gained;
        if (count.last_transaction > 0)
            court_note_backlog(court, look);
        if (replay.doubtful || replay.drops || count.computed)
            *outcome = COUNT_HOPELESS;
        else if ((int64_t)count.last_transaction > replay.seen)
            *outcome = MAX(*outcome, COUNT_AGAIN);
    }
    return true;
}

bool court_count(void *court, const CheckTable *table, Readers *readers, Cancel *cancel,
                 uint64_t rows[SIDE_COUNT], bool *sure, GError **error)
{
    LookOptions options = {court_feed_of(court, table), table, readers, cancel, .pinned = true};
    *sure = false;
    if (!options.feed || !side_is_transactional(table, SIDE_TARGET))
        return true;
    for (Attempts attempts = attempts_begin(court);;) {
        g_autoptr(GError) setback = NULL;
        CountOutcome outcome = COUNT_AGAIN;
        options.patience_ms = attempts.patience_ms;
        if (count_once(court, &options, rows, &outcome, &setback) &&
            (outcome != COUNT_AGAIN || attempts.last)) {
            *sure = outcome == COUNT_SURE;
            return rows[SIDE_SOURCE] == rows[SIDE_TARGET] ||
                   court_confirm_plan(court, table, cancel, error);
        }
        if (!attempts_next(&attempts, &setback, readers, cancel, error))
            return false;
    }
}
