/* One chunk, from its digests down to its suspects. */
#include "checker/scan/check_private.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"

enum {
    TALLY_BYTES = 5 << 20,
    SMALL_RANGE_ROWS = 2000, /* fewer are not worth halving */
    MAX_HALVINGS = 16,
    MAX_FUTILE_CHUNKS = 3,
    DENSE_SUSPECTS = 1,        /* in a chunk: most digests would then differ */
    MOST_WEIGHED_SUSPECTS = 8, /* so that one bad range is soon forgotten */
    THIN_FACTOR = 4,
    ROWS_PER_PAYMENT = 256,
};

typedef struct {
    Scanner *scanner;
    CheckChunk *chunk;
    const CheckTable *table;
    Experience experience;
    uint64_t suspects;
    bool sparse; /* some half was found equal */
} ChunkScan;

typedef struct {
    const TablePart *part;
    const KeyRange *range;
    uint64_t rows;
    char *bound;
} ChunkCut;

static bool cut_step(Scanner *scanner, void *data, GError **error)
{
    ChunkCut *cut = data;
    Reader *reader = readers_get(scanner->readers, cut->part->server, error);
    return reader && reader->ops->cut(reader, cut->part, cut->range, cut->rows, &cut->bound, error);
}

static bool is_thin(Check *check, const TableRun *run)
{
    LOCK_SCOPE(&check->lock);
    return run->thin;
}

/* Where the key is one unique integer, sets *start to a bound that has fewer than a chunk's rows
 * between it and the last. The next key after it then ends the chunk, with no scan to find it. */
static bool count_up(Check *check, const CheckChunk *chunk, const TablePart *part, char **start)
{
    const RangeKey *key = part->range_key;
    if (!chunk->range.after || chunk->run->table->key->len != 1 ||
        range_key_column(key, 0)->type != COLUMN_INTEGER || is_thin(check, chunk->run))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    range_key_append_values(text, key, chunk->range.after);
    gint64 last = 0, step = (gint64)chunk->planned_rows - 1;
    if (!g_ascii_string_to_signed(text->str, 10, G_MININT64, G_MAXINT64 - step, &last, NULL))
        return false;
    g_string_printf(text, "%" G_GINT64_FORMAT, last + step);
    *start = range_key_bound_of(key, &(Slice){(const uint8_t *)text->str, text->len});
    return true;
}

bool scanner_cut(Scanner *scanner, CheckChunk *chunk, unsigned *lead, GError **error)
{
    const CheckTable *table = chunk->run->table;
    unsigned count = check_table_part_count(table);
    /* A merged table has the rows of all its shards, so its bounds give chunks of the right size.
     */
    if (!chunk->range.after && table->parts[SIDE_TARGET]->len < table->parts[SIDE_SOURCE]->len)
        *lead = table->parts[SIDE_SOURCE]->len;
    for (unsigned tried = 0; tried < count && !chunk->range.through; tried++) {
        *lead = (*lead + (tried > 0)) % count;
        ChunkCut cut = {check_table_nth_part(table, *lead), &chunk->range, chunk->planned_rows,
                        NULL};
        g_auto(KeyRange) beyond = {0};
        if (count_up(scanner->check, chunk, cut.part, &beyond.after))
            cut = (ChunkCut){cut.part, &beyond, 1, NULL};
        if (!scanner_attempt(scanner, cut_step, &cut, error))
            return false;
        chunk->range.through = cut.bound;
    }
    return true;
}

static void time_statement(ChunkScan *scan, int64_t began_ms)
{
    scan->experience.took_ms = MAX(scan->experience.took_ms, clock_now_ms() - began_ms);
}

/* The rows of one range, on their way into a tally. */
typedef struct {
    ChunkScan *scan;
    const KeyRange *range;
    Tally *tally;
    uint64_t rows[SIDE_COUNT];
    uint64_t unpaid;
    uint64_t counted; /* of the source's rows, added to the chunk so far */
    uint64_t prepaid; /* the rows of both sides that the chunk itself pays for */
} RangeRead;

static void count_rows(RangeRead *reading)
{
    if (reading->rows[SIDE_SOURCE] <= reading->counted)
        return;
    chunk_add_counts(reading->scan->scanner->check, reading->scan->chunk,
                     &(Counts){.rows = reading->rows[SIDE_SOURCE] - reading->counted});
    reading->counted = reading->rows[SIDE_SOURCE];
}

static bool add_row(void *data, const Row *row, GError **error)
{
    RangeRead *reading = data;
    Side side = row->part->server->side;
    reading->rows[side]++;
    if (!tally_add(reading->tally, side, row, error))
        return false;
    if (reading->rows[SIDE_SOURCE] + reading->rows[SIDE_TARGET] <= reading->prepaid ||
        ++reading->unpaid < ROWS_PER_PAYMENT)
        return true;
    Check *check = reading->scan->scanner->check;
    reading->unpaid = 0;
    count_rows(reading);
    return check_pay(check, reading->scan->table, ROWS_PER_PAYMENT, error);
}

static bool read_range(RangeRead *reading, const TablePart *part, const KeyRange *range,
                       GError **error)
{
    ChunkScan *scan = reading->scan;
    int64_t began_ms = clock_now_ms();
    bool read = readers_read(scan->scanner->readers, scan->table, part,
                             &(Selection){.range = range}, add_row, reading, error);
    time_statement(scan, began_ms);
    return read;
}

/* A part whose ranges match no other's, in pieces of its own. */
static bool read_whole(RangeRead *reading, const TablePart *part, GError **error)
{
    ChunkScan *scan = reading->scan;
    g_auto(KeyRange) piece = {0};
    scan->experience.rows = 0;
    do {
        CheckLimits limits = check_pace_in_force(scan->scanner->check->options.pace,
                                                 check_table_row_bytes(scan->table));
        limits.chunk_rows = limits.chunk_rows ? limits.chunk_rows : scan->table->chunk_rows;
        ChunkCut cut = {
            part, &piece,
            check_pace_chunk_rows(&limits, scan->experience.rows, scan->experience.took_ms), NULL};
        if (!scanner_give_way(scan->scanner, scan->table, cut.rows, error) ||
            (part->range_key && !cut_step(scan->scanner, &cut, error)))
            return false;
        scan->experience = (Experience){.rows = cut.rows};
        piece.through = cut.bound;
        if (!read_range(reading, part, &piece, error))
            return false;
        g_free(piece.after);
        piece.after = g_steal_pointer(&piece.through);
    } while (piece.after);
    return true;
}

static bool doubt_row(void *tally, const Row *row, GError **error)
{
    return tally_doubt(tally, row, error);
}

static bool read_step(Scanner *scanner, void *data, GError **error)
{
    RangeRead *reading = data;
    const CheckTable *table = reading->scan->table;
    const Judge *judge = &scanner->check->options.judge;
    Cancel *stop = scanner->check->stop;
    g_clear_pointer(&reading->tally, tally_free);
    reading->tally = tally_new(TALLY_BYTES);
    reading->rows[SIDE_SOURCE] = reading->rows[SIDE_TARGET] = 0;
    g_autoptr(GError) cause = NULL;
    void *watch = check_table_is_keyless(table) && judge->watch
                      ? judge->watch(judge->data, table, stop, &cause)
                      : NULL;
    for (unsigned i = 0; i < check_table_part_count(table) && !cause; i++) {
        const TablePart *part = check_table_nth_part(table, i);
        if (table->aligned)
            read_range(reading, part, reading->range, &cause);
        else
            read_whole(reading, part, &cause);
    }
    if (watch)
        judge->changed_rows(judge->data, watch, cause ? NULL : doubt_row, reading->tally, stop,
                            cause ? NULL : &cause);
    return !cause || error_move(error, &cause);
}

/* Adds the source's rows to the chunk's counts unless a digest has. */
static bool compare_rows(ChunkScan *scan, const KeyRange *range, bool counted, GError **error)
{
    RangeRead reading = {scan, range, .counted = counted ? UINT64_MAX : 0,
                         .prepaid = scan->table->aligned ? 2 * scan->chunk->planned_rows : 0};
    bool read = scanner_attempt(scan->scanner, read_step, &reading, error);
    g_autoptr(Tally) tally = reading.tally;
    count_rows(&reading);
    return read && scanner_raise(scan->scanner, scan->chunk, tally, &scan->suspects, error);
}

/* Both sides' digests of one range. */
typedef struct {
    ChunkScan *scan;
    const KeyRange *range;
    Digest sides[SIDE_COUNT];
    const TablePart *fullest;
    uint64_t fullest_rows;
} Digests;

static bool can_keep_order(const CheckTable *table)
{
    FOR_EACH_PART (part, table)
        if (part->index > 0 || !part->walks_primary_key ||
            !server_can(&part->shape.server, SCANS_IN_KEY_ORDER))
            return false;
    return true;
}

static bool digest_step(Scanner *scanner, void *data, GError **error)
{
    Digests *digests = data;
    ChunkScan *scan = digests->scan;
    *digests = (Digests){.scan = scan, .range = digests->range};
    DigestKind kind = !scan->experience.additive && can_keep_order(scan->table) ? DIGEST_ORDERED
                                                                                : DIGEST_ADDITIVE;
    FOR_EACH_PART (part, scan->table) {
        Reader *reader = readers_get(scanner->readers, part->server, error);
        Digest own, *side = &digests->sides[part->server->side];
        int64_t began_ms = clock_now_ms();
        if (!reader ||
            !reader->ops->digest(reader, scan->table, part, digests->range, kind, &own, error)) {
            g_autofree char *name = table_part_format(part);
            return error_prefix(error, "read %s: ", name);
        }
        time_statement(scan, began_ms);
        *side = (Digest){side->rows + own.rows,
                         {side->hash[0] + own.hash[0], side->hash[1] + own.hash[1]},
                         side->incomplete || own.incomplete};
        scan->experience.additive |= own.incomplete;
        if (own.rows >= digests->fullest_rows) {
            digests->fullest = part;
            digests->fullest_rows = own.rows;
        }
    }
    return true;
}

static bool digests_agree(const Digests *digests)
{
    const Digest *a = &digests->sides[SIDE_SOURCE], *b = &digests->sides[SIDE_TARGET];
    return !a->incomplete && !b->incomplete && a->rows == b->rows && a->hash[0] == b->hash[0] &&
           a->hash[1] == b->hash[1];
}

/* Whether the latest chunks differed so often that digests would only add to the work. */
static bool is_dense(const ChunkScan *scan)
{
    LOCK_SCOPE(&scan->scanner->check->lock);
    const TableRun *run = scan->chunk->run;
    return run->recent_suspects * (double)scan->chunk->planned_rows >
           DENSE_SUSPECTS * run->recent_rows;
}

/* Halves a range whose digests differ for as long as only one half does. */
static bool narrow(ChunkScan *scan, const Digests *whole, unsigned halvings, GError **error)
{
    const Digest *source = &whole->sides[SIDE_SOURCE], *target = &whole->sides[SIDE_TARGET];
    ChunkCut cut = {whole->fullest, whole->range, MAX(whole->fullest_rows / 2, 1), NULL};
    if (source->rows == target->rows && source->rows >= SMALL_RANGE_ROWS && !source->incomplete &&
        !target->incomplete && halvings < MAX_HALVINGS && !is_dense(scan) &&
        !scanner_attempt(scan->scanner, cut_step, &cut, error))
        return false;
    g_autofree char *middle = cut.bound;
    KeyRange ranges[2] = {{whole->range->after, middle}, {middle, whole->range->through}};
    Digests halves[2] = {{.scan = scan, .range = &ranges[0]}, {.scan = scan, .range = &ranges[1]}};
    for (size_t i = 0; middle && i < 2; i++)
        if (!scanner_attempt(scan->scanner, digest_step, &halves[i], error))
            return false;
    if (!middle || (!digests_agree(&halves[0]) && !digests_agree(&halves[1])))
        return compare_rows(scan, whole->range, true, error);
    scan->sparse = true;
    const Digests *odd = &halves[digests_agree(&halves[0])];
    return digests_agree(odd) || narrow(scan, odd, halvings + 1, error);
}

static bool compare_digests(ChunkScan *scan, GError **error)
{
    Digests digests = {.scan = scan, .range = &scan->chunk->range};
    if (!scanner_attempt(scan->scanner, digest_step, &digests, error))
        return false;
    chunk_add_counts(scan->scanner->check, scan->chunk,
                     &(Counts){.rows = digests.sides[SIDE_SOURCE].rows});
    bool agree = digests_agree(&digests);
    if (!agree && !narrow(scan, &digests, 0, error))
        return false;
    bool futile = !agree && scan->suspects == 0 && !scan->sparse;
    scan->experience.futile = futile ? scan->experience.futile + 1 : 0;
    return true;
}

static bool give_way_step(Scanner *scanner, void *data, GError **error)
{
    const CheckChunk *chunk = data;
    /* The last chunk, as every small table's is, may be nearly empty. */
    uint64_t rows = chunk->range.through ? chunk->planned_rows : 0;
    return scanner_give_way(scanner, chunk->run->table, rows, error);
}

/* Returns the chunk's rows. */
static uint64_t learn(const ChunkScan *scan)
{
    LOCK_SCOPE(&scan->scanner->check->lock);
    const CheckChunk *chunk = scan->chunk;
    TableRun *run = chunk->run;
    run->experience = scan->experience;
    run->thin |= chunk->counts.rows < chunk->planned_rows / THIN_FACTOR;
    run->recent_rows = run->recent_rows / 2 + (double)MAX(chunk->counts.rows, scan->suspects);
    run->recent_suspects =
        run->recent_suspects / 2 + (double)MIN(scan->suspects, MOST_WEIGHED_SUSPECTS);
    return chunk->counts.rows;
}

bool scanner_scan(Scanner *scanner, CheckChunk *chunk, GError **error)
{
    Check *check = scanner->check;
    TableRun *run = chunk->run;
    ChunkScan scan = {scanner, chunk, run->table, .suspects = 0};
    if (!run->table->aligned)
        return compare_rows(&scan, &chunk->range, false, error);
    /* The last chunk may be nearly empty, as every small table's is, so it pays afterwards. */
    bool is_last = !chunk->range.through;
    if ((!is_last && !check_pay(check, run->table, chunk->planned_rows, error)) ||
        !scanner_attempt(scanner, give_way_step, chunk, error))
        return false;
    pthread_mutex_lock(&check->lock);
    scan.experience = run->experience;
    pthread_mutex_unlock(&check->lock);
    scan.experience.rows = chunk->planned_rows;
    scan.experience.took_ms = 0;
    bool digests = run->table->method == METHOD_DIGEST && !is_dense(&scan) &&
                   scan.experience.futile < MAX_FUTILE_CHUNKS;
    if (!(digests ? compare_digests(&scan, error)
                  : compare_rows(&scan, &chunk->range, false, error)))
        return false;
    uint64_t rows = learn(&scan);
    return !is_last || check_pay(check, run->table, MIN(rows, chunk->planned_rows), error);
}
