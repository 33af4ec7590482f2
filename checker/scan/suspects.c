/* Suspects, from a tally to their verdicts. */
#include "checker/repair/unique_conflict.h"
#include "checker/scan/check_private.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/rpc/json.h"

enum {
    MAX_QUEUED_BYTES = 12 << 20,
    MAX_HELD_BYTES = 3 << 20, /* of one side's rows in a batch */
    MAX_KEYS = 4096,
    KEYLESS_FACTOR = 3,   /* each batch of a keyless table reads all of it, so few are best */
    MAX_SLOW_BATCHES = 2, /* with no index; further suspects go to a BulkRecheck */
    SUSPECT_BYTES = sizeof(Suspect) + 2 * sizeof(Slice),
};

void suspect_batch_free(SuspectBatch *batch)
{
    arena_free(batch->arena);
    key_index_free(batch->keys);
    g_array_unref(batch->suspects);
    g_free(batch);
}

SuspectBatch *check_take_batch(Check *check, bool only_ripe)
{
    SuspectBatch *batch = g_queue_peek_head(&check->batches);
    if (!batch || (only_ripe && check->queued_bytes <= MAX_QUEUED_BYTES &&
                   clock_now_ms() - batch->seen_ms < check->options.judge.timeout_ms))
        return NULL;
    check->queued_bytes -= batch->bytes;
    return g_queue_pop_head(&check->batches);
}

bool check_remark(Check *check, const CheckServer *server, const char *text, GError **error)
{
    const RepairSink *sink = &check->options.repairs;
    g_autofree char *line = g_strdup_printf("-- %s\n", text);
    for (char *c = line; c[1]; c++) /* some clients look for these even in a comment */
        *c = g_ascii_iscntrl(*c) || *c == '\\' ? '?' : *c == ';' ? ',' : *c;
    LOCK_SCOPE(&check->sink_lock);
    return !sink->take ||
           sink->take(sink->data, server, REPAIR_REMOVE, slice_of_string(line), error);
}

static bool write_repair(Check *check, const CheckTable *table, const Verdict *verdict,
                         GError **error)
{
    if (!check->options.repairs.take || verdict->repaired)
        return true;
    g_autofree char *obstacle = repair_obstacle(table, verdict);
    if (!obstacle && verdict_wants_repair(verdict)) {
        LOCK_SCOPE(&check->sink_lock);
        return repair_write(table, verdict, &check->options.repairs, error);
    }
    g_autoptr(json_t) finding = finding_of(table, verdict);
    g_autofree char *text = finding_format(finding);
    return check_remark(check, check_table_part(table, SIDE_TARGET, 0)->server, text, error);
}

static bool has_room_for_finding(Check *check)
{
    LOCK_SCOPE(&check->lock);
    return json_array_size(check->findings) < check->options.max_findings;
}

static void keep_finding(Check *check, CheckChunk *chunk, const Verdict *verdict)
{
    g_autoptr(json_t) finding = finding_of(chunk->run->table, verdict);
    LOCK_SCOPE(&check->lock);
    if (json_array_size(check->findings) < check->options.max_findings) {
        json_array_append_new(check->findings, json_deep_copy(finding));
        json_array_append_new(chunk->findings, g_steal_pointer(&finding));
    }
}

static void note_obstacle(Check *check, TableRun *run, const Verdict *verdict)
{
    LOCK_SCOPE(&check->lock);
    if (!run->obstacle)
        run->obstacle = repair_obstacle(run->table, verdict);
    if (!run->obstacle)
        run->obstacle = g_strdup(verdict->cause);
}

bool scanner_take_verdict(Scanner *scanner, CheckChunk *chunk, const Verdict *verdict,
                          GError **error)
{
    if (verdict->kind == VERDICT_EQUAL)
        return true;
    Check *check = scanner->check;
    const CheckTable *table = chunk->run->table;
    bool is_kept = has_room_for_finding(check);
    g_autofree char *obstacle = NULL;
    if ((is_kept || check->options.repairs.take) &&
        !unique_conflict_find(scanner->readers, table, verdict, &obstacle, error))
        return false;
    uint64_t rows = MAX(verdict->rows, 1);
    Counts counts = {.repaired = verdict->repaired ? rows : 0};
    counts.of_kind[verdict->kind] = rows;
    counts.kept = verdict->kind == VERDICT_EXTRA && verdict->obstacle ? rows : 0;
    if (table->is_resynced && counts_differences(&counts) > counts.repaired + counts.kept)
        note_obstacle(check, chunk->run, verdict);
    if (verdict->kind == VERDICT_FILTERED) {
        counts.excused[verdict->excused] = rows;
        counts.unrecorded = verdict->unrecorded ? rows : 0;
    }
    chunk_add_counts(check, chunk, &counts);
    if (verdict->kind == VERDICT_FILTERED)
        return true;
    Verdict whole = *verdict;
    whole.obstacle = obstacle ? obstacle : verdict->obstacle;
    if (is_kept)
        keep_finding(check, chunk, &whole);
    return write_repair(check, table, &whole, error) || check_abort(check, error);
}

/* One call of the judge, on the keys of a batch that have no verdict yet. */
typedef struct {
    Scanner *scanner;
    SuspectBatch *batch;
    bool *delivered; /* by the batch's numbers */
    GArray *numbers; /* from a RecheckBatch's key numbers to the batch's */
} JudgeCall;

static bool deliver(const RecheckBatch *batch, unsigned number, const Verdict *verdict,
                    GError **error)
{
    const JudgeCall *call = batch->data;
    g_autoptr(GError) cause = NULL;
    if (!scanner_take_verdict(call->scanner, call->batch->chunk, verdict, &cause))
        return error_move(error, &cause);
    call->delivered[g_array_index(call->numbers, unsigned, number)] = true;
    return true;
}

static bool recheck_rest(Scanner *scanner, void *data, GError **error)
{
    JudgeCall *call = data;
    const SuspectBatch *batch = call->batch;
    const Judge *judge = &scanner->check->options.judge;
    g_autoptr(KeyIndex) keys = key_index_new();
    g_autoptr(GArray) suspects = ARRAY_OF(Suspect);
    g_array_set_size(call->numbers, 0);
    for (unsigned i = 0; i < batch->suspects->len; i++) {
        if (call->delivered[i])
            continue;
        key_index_add(keys, key_index_at(batch->keys, i));
        g_array_append_val(suspects, g_array_index(batch->suspects, Suspect, i));
        g_array_append_val(call->numbers, i);
    }
    RecheckBatch rest = {batch->chunk->run->table,
                         keys,
                         (Suspect *)suspects->data,
                         scanner->readers,
                         scanner->check->stop,
                         deliver,
                         call};
    return suspects->len == 0 || (scanner_give_way(scanner, rest.table, suspects->len, error) &&
                                  judge->recheck(judge->data, &rest, error));
}

static bool has_failed(Check *check, const TableRun *run)
{
    LOCK_SCOPE(&check->lock);
    return run->error != NULL;
}

void scanner_recheck(Scanner *scanner, SuspectBatch *batch)
{
    Check *check = scanner->check;
    unsigned count = batch->suspects->len;
    g_autofree bool *delivered = g_new0(bool, count);
    g_autoptr(GArray) numbers = ARRAY_OF(unsigned);
    JudgeCall call = {scanner, batch, delivered, numbers};
    GError *error = NULL;
    if (!has_failed(check, batch->chunk->run))
        scanner_attempt(scanner, recheck_rest, &call, &error);
    Counts left_out = {0};
    for (unsigned i = 0; i < count; i++)
        left_out.of_kind[VERDICT_UNDECIDED] += !delivered[i];
    chunk_add_counts(check, batch->chunk, &left_out);
    chunk_release(check, batch->chunk, error);
    suspect_batch_free(batch);
    LOCK_SCOPE(&check->lock);
    check->suspects -= count;
}

typedef struct {
    Scanner *scanner;
    CheckChunk *chunk;
    SuspectBatch *batch; /* being filled; or NULL */
    unsigned batches;
    uint64_t count;
    int64_t seen_ms;
    uint64_t table_bytes;
    BulkRecheck *bulk;
} Raising;

static SuspectBatch *take_overflow(Check *check)
{
    LOCK_SCOPE(&check->lock);
    return check->queued_bytes > MAX_QUEUED_BYTES ? check_take_batch(check, false) : NULL;
}

static bool queue_batch(Raising *raising, GError **error)
{
    Check *check = raising->scanner->check;
    SuspectBatch *batch = g_steal_pointer(&raising->batch);
    if (batch) {
        batch->bytes =
            MAX(arena_used(batch->arena), 32 << 10) + batch->suspects->len * (size_t)SUSPECT_BYTES;
        LOCK_SCOPE(&check->lock);
        raising->chunk->holds++;
        check->suspects += batch->suspects->len;
        check->queued_bytes += batch->bytes;
        g_queue_push_tail(&check->batches, batch);
        pthread_cond_broadcast(&check->changed);
    }
    while (!cancel_fired(check->stop) && (batch = take_overflow(check)))
        scanner_recheck(raising->scanner, batch);
    return cancel_check(check->stop, error);
}

/* What a row takes during a recheck, beside its values and its key. */
static size_t row_overhead(const CheckTable *table)
{
    return sizeof(Row) + SUSPECT_BYTES + table->column_count * 2 * sizeof(Slice);
}

static bool add_suspect(void *data, Slice key, const TallyEntry *entry, GError **error)
{
    Raising *raising = data;
    const CheckTable *table = raising->chunk->run->table;
    if (!raising->batch) {
        raising->batch = g_new(SuspectBatch, 1);
        *raising->batch = (SuspectBatch){raising->chunk, arena_new(), key_index_new(),
                                         ARRAY_OF(Suspect), .seen_ms = raising->seen_ms};
    }
    SuspectBatch *batch = raising->batch;
    Suspect suspect = {{entry->marks[SIDE_SOURCE], entry->marks[SIDE_TARGET]}, raising->seen_ms};
    key_index_add(batch->keys, arena_copy(batch->arena, key));
    g_array_append_val(batch->suspects, suspect);
    batch->row_bytes += entry->bytes + key.size + row_overhead(table);
    bool full = check_table_is_keyless(table)
                    ? batch->row_bytes >= (uint64_t)KEYLESS_FACTOR * MAX_HELD_BYTES
                    : batch->row_bytes >= MAX_HELD_BYTES || batch->suspects->len == MAX_KEYS;
    raising->batches += full;
    return !full || queue_batch(raising, error);
}

static bool raise_suspect(void *data, Slice key, const TallyEntry *entry, GError **error)
{
    Raising *raising = data;
    raising->count++;
    const CheckTable *table = raising->chunk->run->table;
    if (raising->batches < MAX_SLOW_BATCHES || table->indexed || table->aligned ||
        !raising->scanner->check->options.judge.trusts_calm)
        return add_suspect(raising, key, entry, error);
    if (!raising->bulk)
        raising->bulk =
            bulk_recheck_new(raising->scanner, raising->chunk, raising->table_bytes, error);
    return raising->bulk && bulk_recheck_add(raising->bulk, key, entry, error);
}

bool scanner_raise(Scanner *scanner, CheckChunk *chunk, Tally *tally, uint64_t *count,
                   GError **error)
{
    Raising raising = {scanner, chunk, .seen_ms = clock_now_ms(),
                       .table_bytes = tally_row_bytes(tally, row_overhead(chunk->run->table))};
    bool raised =
        tally_drain(tally, raise_suspect, &raising, error) &&
        (!raising.bulk || (bulk_recheck_read(raising.bulk, raising.seen_ms, error) &&
                           bulk_recheck_judge(raising.bulk, add_suspect, &raising, error))) &&
        queue_batch(&raising, error);
    g_clear_pointer(&raising.batch, suspect_batch_free);
    g_clear_pointer(&raising.bulk, bulk_recheck_free);
    *count += raising.count;
    return raised;
}
