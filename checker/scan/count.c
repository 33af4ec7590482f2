/* METHOD_COUNT. Counts that differ are taken again, as keys are by settle_judge. */
#include "checker/read/excuses.h"
#include "checker/scan/check_private.h"
#include "lib/db/quote.h"

typedef struct {
    const CheckTable *table;
    bool complete; /* every table exists */
    bool asks_judge;
    uint64_t rows[SIDE_COUNT];
    uint64_t excused;    /* of the gap between those, by the task's filters */
    uint64_t unrecorded; /* of those, with no record of a dropped change */
    bool sure;
} RowCountScan;

static Side fuller_side(const RowCountScan *scan)
{
    return scan->rows[SIDE_SOURCE] > scan->rows[SIDE_TARGET] ? SIDE_SOURCE : SIDE_TARGET;
}

static uint64_t gap_of(const RowCountScan *scan)
{
    return scan->rows[fuller_side(scan)] - scan->rows[!fuller_side(scan)];
}

/* Adds the part's rows to *rows; with Excuse bits in matching, only those that match one of their
 * conditions. */
static bool count_part(Scanner *scanner, const CheckTable *table, const TablePart *part,
                       unsigned matching, uint64_t *rows, GError **error)
{
    TablePart picked = *part;
    g_autofree char *condition = NULL;
    if (matching)
        picked.condition = condition =
            sql_format("(%s\n) AND ((%s)&%u)<>0", part->condition ? part->condition : "TRUE",
                       part->columns[table->column_count - 1].expression, (uint64_t)matching);
    Digest digest = {0};
    Reader *reader = readers_get(scanner->readers, part->server, error);
    if (!reader || !scanner_give_way(scanner, table, part->estimated_rows, error) ||
        (part->shape.def &&
         !reader->ops->digest(reader, table, &picked, NULL, DIGEST_COUNT, &digest, error)))
        return false;
    *rows += digest.rows;
    return true;
}

/* Adds the rows of the fuller side that the excuse holds for. */
static bool count_fitting(Scanner *scanner, const RowCountScan *scan, const Excuses *excuses,
                          Excuse excuse, uint64_t *rows, GError **error)
{
    const CheckTable *table = scan->table;
    Side side = fuller_side(scan);
    for (guint i = 0; i < table->parts[side]->len && *rows < gap_of(scan); i++) {
        unsigned all = 0, matching = 0;
        for (guint k = 0; k < table->parts[SIDE_SOURCE]->len; k++) {
            if (side == SIDE_SOURCE && k != i)
                continue;
            all |= excuses_of_all_rows(excuses, check_table_part(table, SIDE_SOURCE, k));
            matching |= excuses_of_matching_rows(excuses, check_table_part(table, SIDE_SOURCE, k));
        }
        if (((all | matching) & excuse) &&
            !count_part(scanner, table, check_table_part(table, side, i), all & excuse ? 0 : excuse,
                        rows, error))
            return false;
    }
    return true;
}

static bool count_excused(Scanner *scanner, RowCountScan *scan, GError **error)
{
    const CheckTable *table = scan->table;
    scan->excused = scan->unrecorded = 0;
    if (!scan->complete || gap_of(scan) == 0)
        return true;
    bool lacks = fuller_side(scan) == SIDE_SOURCE;
    Excuse excuse = lacks ? EXCUSE_MISSING : EXCUSE_EXTRA;
    uint64_t uncopied = 0, filtered = 0;
    g_auto(Excuses) excuses = {0};
    if (!excuses_read(&excuses, table, scanner->readers, error) ||
        (lacks && !count_fitting(scanner, scan, &excuses, EXCUSE_UNCOPIED, &uncopied, error)) ||
        !count_fitting(scanner, scan, &excuses, excuse, &filtered, error))
        return false;
    uncopied = MIN(uncopied, gap_of(scan));
    filtered = MIN(filtered, gap_of(scan) - uncopied);
    filtered = MIN(filtered, excuses.limits[lacks ? VERDICT_MISSING : VERDICT_EXTRA]);
    unsigned recorded = 0;
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len; i++)
        recorded |= excuses.parts[i].recorded;
    scan->excused = uncopied + filtered;
    scan->unrecorded = recorded & excuse ? 0 : filtered;
    return true;
}

static bool count_step(Scanner *scanner, void *data, GError **error)
{
    RowCountScan *scan = data;
    const CheckTable *table = scan->table;
    const Judge *judge = &scanner->check->options.judge;
    if (scan->asks_judge && !judge->count(judge->data, table, scanner->readers,
                                          scanner->check->stop, scan->rows, &scan->sure, error))
        return false;
    scan->asks_judge = false;
    if (scan->sure)
        return count_excused(scanner, scan, error);
    scan->rows[SIDE_SOURCE] = scan->rows[SIDE_TARGET] = 0;
    FOR_EACH_PART (part, table)
        if (!count_part(scanner, table, part, 0, &scan->rows[part->server->side], error))
            return false;
    if (!count_excused(scanner, scan, error))
        return false;
    scan->sure = !scan->complete || scan->excused == gap_of(scan);
    return true;
}

/* Leaves scan->sure false if the counts keep changing. */
static bool settle(Scanner *scanner, RowCountScan *scan, GError **error)
{
    const RecheckConfig *config = &scanner->check->options.plan->config->recheck;
    Backoff delay = {config->first_delay_ms, config->settle_ms, 0};
    int64_t since_ms = clock_now_ms(), deadline_ms = since_ms + config->timeout_ms;
    while (!scan->sure) {
        RowCountScan before = *scan;
        if (!cancel_sleep(scanner->check->stop, backoff_next_ms(&delay), error))
            return false;
        int64_t began_ms = clock_now_ms();
        if (!scanner_attempt(scanner, count_step, scan, error))
            return false;
        bool moved = memcmp(before.rows, scan->rows, sizeof before.rows) != 0;
        if (moved && began_ms >= deadline_ms)
            break;
        since_ms = moved ? clock_now_ms() : since_ms;
        scan->sure |= began_ms - since_ms >= config->settle_ms;
    }
    return true;
}

bool scanner_count(Scanner *scanner, CheckChunk *chunk, GError **error)
{
    const CheckTable *table = chunk->run->table;
    RowCountScan scan = {.table = table, .complete = table->parts[SIDE_SOURCE]->len > 0};
    for (unsigned i = 0; i < check_table_part_count(table); i++)
        scan.complete &= check_table_nth_part(table, i)->shape.def != NULL;
    scan.asks_judge = scan.complete && scanner->check->options.judge.count;
    if (!scanner_attempt(scanner, count_step, &scan, error) || !settle(scanner, &scan, error))
        return false;
    VerdictKind kind = !scan.sure                          ? VERDICT_UNDECIDED
                       : fuller_side(&scan) == SIDE_SOURCE ? VERDICT_MISSING
                                                           : VERDICT_EXTRA;
    Counts counts = {.rows = scan.rows[SIDE_SOURCE], .unrecorded = scan.unrecorded};
    counts.of_kind[VERDICT_FILTERED] = scan.excused;
    counts.of_kind[kind] = gap_of(&scan) - scan.excused;
    chunk_add_counts(scanner->check, chunk, &counts);
    return true;
}
