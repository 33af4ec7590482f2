/* The verdicts on suspect keys: each round takes a snapshot pair, until every key has a verdict. */
#include "checker/binlog/key_history.h"
#include "checker/read/excuses.h"
#include "checker/recheck/recheck_private.h"
#include "stream/events/point.h"

enum {
    KEEP_MS = 5000,
    KEEP_FACTOR = 4, /* times the duration of the last round */
};

typedef struct {
    unsigned number;            /* in the batch */
    RowsMark marks[SIDE_COUNT]; /* as last read */
    int64_t since_ms;           /* when those marks were first seen */
    bool ripe;                  /* the present round has a verdict on it */
    const Verdict
        *repaired; /* of a keyless table: what was repaired, for a later round to confirm */
} OpenKey;

typedef struct {
    Recheck *recheck;
    const RecheckBatch *batch;
    GArray *open_keys;
    Attempts attempts;
    bool repairs_next; /* the next round is to repair a difference that was found */
    int64_t took_ms;
    GPtrArray *arenas; /* that hold the repaired verdicts */
    /* The target has all that the sources had at passed_ms. passed_ms moves on to goal_ms once the
     * syncers reach `ends`, the sources' binlog ends at goal_ms. */
    int64_t passed_ms;
    int64_t goal_ms;
    GArray *ends; /* BinlogPoint, as SnapshotPair.sources */
} BatchRecheck;

/* One snapshot pair and all that it gave. The arrays are parallel to open_keys. */
typedef struct {
    int64_t began_ms;
    Arena *arena;
    KeyIndex *keys;
    SnapshotPair *pair;
    RowList *rows[SIDE_COUNT];
    KeyHistory *history;
    Excuses excuses;
    bool doubtful;
    bool drops;
    bool paused;
    Verdict *verdicts;
} RecheckRound;

static void round_clear(RecheckRound *round)
{
    g_clear_pointer(&round->pair, snapshot_pair_free);
    excuses_clear(&round->excuses);
    key_index_free(round->keys);
    g_clear_pointer(&round->arena, arena_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecheckRound, round_clear)

static OpenKey *open_key_at(const BatchRecheck *work, guint index)
{
    return &g_array_index(work->open_keys, OpenKey, index);
}

static bool add_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    RecheckRound *round = data;
    key_history_add(round->history, change, round->pair->transaction);
    return true;
}

static bool gather(BatchRecheck *work, RecheckRound *round, GError **error)
{
    const RecheckBatch *batch = work->batch;
    const CheckTable *table = batch->table;
    bool keeps = work->repairs_next || !side_is_transactional(table, SIDE_TARGET);
    SnapshotPairOptions options = {.feed = recheck_feed_of(work->recheck, table),
                                   .table = table,
                                   .readers = batch->readers,
                                   .cancel = batch->cancel,
                                   .pinned = check_table_is_keyless(table),
                                   .timeout_ms = work->attempts.timeout_ms,
                                   .keep_ms = keeps ? KEEP_MS + KEEP_FACTOR * work->took_ms : 0};
    SnapshotPair *pair = round->pair = snapshot_pair_open(&options, error);
    for (Side side = 0; pair && side <= SIDE_TARGET; side++) {
        round->rows[side] = arena_array(round->arena, RowList, work->open_keys->len);
        if (!readers_look_up(batch->readers, table, side, round->keys, round->rows[side],
                             round->arena, error))
            return false;
    }
    if (!pair || !snapshot_pair_close(pair, error) ||
        !excuses_read(&round->excuses, table, batch->readers, error))
        return false;
    round->history = key_history_new(table, round->keys, round->rows[SIDE_SOURCE], round->arena);
    round->doubtful = !options.feed;
    FOR_EACH_ELEMENT (const SourceSnapshot, source, pair->sources) {
        Replay replay;
        if (!recheck_replay(work->recheck, pair, source, add_change, round, &replay, error))
            return false;
        key_history_end_source(round->history, replay.seen);
        round->doubtful |= replay.doubtful;
        round->drops |= replay.drops;
        round->paused |= source->position.paused;
    }
    return snapshot_pair_confirm(pair, error);
}

static bool has_reached_ends(const BatchRecheck *work, const SnapshotPair *pair)
{
    for (guint i = 0; i < work->ends->len; i++)
        if (!point_reached(&snapshot_pair_source(pair, i)->position.at,
                           &g_array_index(work->ends, BinlogPoint, i)))
            return false;
    return true;
}

static void follow_replication(BatchRecheck *work, const RecheckRound *round)
{
    if (!has_reached_ends(work, round->pair))
        return;
    work->passed_ms = work->goal_ms;
    work->goal_ms = round->began_ms;
    g_array_set_size(work->ends, 0);
    for (guint i = 0; i < round->pair->sources->len; i++)
        g_array_append_val(work->ends, snapshot_pair_source(round->pair, i)->snapshot_at.late);
    if (has_reached_ends(work, round->pair))
        work->passed_ms = work->goal_ms;
}

/* All that the source logged up to a known place is applied, once, and nothing else is. */
static const char *foreign_write(const Recheck *recheck)
{
    return recheck->options.plan.task->mode == TASK_MODE_ALL
               ? "changed on the target, or absent from the binlog"
               : "changed on the target, or absent from the binlog, or different before the task "
                 "began";
}

/* Sets the key's verdict. True if the verdict is final. */
static bool weigh(BatchRecheck *work, const RecheckRound *round, guint index)
{
    const CheckTable *table = work->batch->table;
    OpenKey *key = open_key_at(work, index);
    RowList read = round->rows[SIDE_SOURCE][index], actual = round->rows[SIDE_TARGET][index];
    bool source_moved = !rows_mark_equal(key->marks[SIDE_SOURCE], read.mark);
    if (source_moved || !rows_mark_equal(key->marks[SIDE_TARGET], actual.mark))
        *key =
            (OpenKey){key->number, {read.mark, actual.mark}, round->began_ms, false, key->repaired};

    RowList past;
    PastKind kind = key_history_past(round->history, index, &past);
    Verdict then = excuses_verdict(&round->excuses, past, actual);
    Verdict now = excuses_verdict(&round->excuses, read, actual);
    Verdict *verdict = &round->verdicts[index];
    *verdict = now;
    /* Counts can agree by chance, and keyed rows cannot. */
    bool keyed = !check_table_is_keyless(table);
    if (kind == PAST_AMBIGUOUS)
        return now.kind == VERDICT_EQUAL && keyed;
    /* A collision stops the task before the second row is in. */
    if (round->paused && now.kind == VERDICT_COLLISION && !source_moved)
        return true;
    /* Should a key be misread from its image, its row would seem to move by itself. */
    bool exact = !round->doubtful && !(round->drops && then.kind == VERDICT_EXTRA) &&
                 (kind == PAST_UNTOUCHED ? !source_moved : kind == PAST_EXACT);
    if (exact || (then.kind == VERDICT_EQUAL && (keyed || !round->doubtful))) {
        *verdict = then;
        if (verdict_wants_repair(verdict))
            verdict->last_cause = foreign_write(work->recheck);
        if (!rows_mark_equal(past.mark, read.mark))
            recheck_note_backlog(work->recheck, round->pair);
        return true;
    }
    if (now.kind == VERDICT_EQUAL && keyed)
        return round->doubtful || kind == PAST_LIKELY;
    return key->since_ms <= work->passed_ms &&
           round->began_ms - key->since_ms >= work->recheck->config->settle_ms;
}

static bool is_to_be_repaired(const BatchRecheck *work)
{
    return work->recheck->options.repair && recheck_owns_target(work->recheck, work->batch->table);
}

/* Leaves a verdict undecided unless it is to be delivered. */
static void weigh_all(BatchRecheck *work, const RecheckRound *round)
{
    const CheckTable *table = work->batch->table;
    bool refuses = is_to_be_repaired(work) && !table->is_resynced &&
                   !side_is_transactional(table, SIDE_TARGET);
    bool repairs = is_to_be_repaired(work) && !refuses && !check_table_is_keyless(table);
    bool is_repairing = work->repairs_next;
    /* Nothing more can be learnt about a place that is not known. */
    bool stuck = round->paused && (round->doubtful || round->drops) &&
                 work->passed_ms < work->goal_ms &&
                 round->began_ms - work->goal_ms >= work->recheck->config->settle_ms;
    work->repairs_next = false;
    for (guint i = 0; i < work->open_keys->len; i++) {
        Verdict *verdict = &round->verdicts[i];
        bool final = weigh(work, round, i);
        bool deferred = final && repairs && !is_repairing && verdict_wants_repair(verdict);
        work->repairs_next |= deferred || (is_repairing && !final);
        open_key_at(work, i)->ripe = !deferred && (final || stuck || work->attempts.last);
        if (!final || deferred)
            verdict->kind = VERDICT_UNDECIDED;
        if (refuses && verdict_wants_repair(verdict))
            verdict->obstacle =
                "--repair needs a table that can roll back; use --fix-sql while the task is paused";
        if (!final && round->paused)
            verdict->cause = "the task is paused, or the table waits for a shard DDL";
    }
}

static bool deliver_ripe(BatchRecheck *work, const Verdict *verdicts, GError **error)
{
    guint left = 0;
    for (guint i = 0; i < work->open_keys->len; i++) {
        const OpenKey *key = open_key_at(work, i);
        Verdict verdict = verdicts[i];
        if (key->repaired && verdict.kind != VERDICT_UNDECIDED) {
            verdict = *key->repaired;
            verdict.repaired = verdicts[i].kind == VERDICT_EQUAL;
        }
        if (!key->ripe)
            *open_key_at(work, left++) = *key;
        else if (!work->batch->deliver(work->batch, key->number, &verdict, error))
            return false;
    }
    g_array_set_size(work->open_keys, left);
    return true;
}

/* Replication leaves the number of a keyless table's surplus or lacking rows as it is. So they are
 * repaired without holding the syncers, which would wait for whole scans. The next round reads them
 * back. */
static bool repair_keyless(BatchRecheck *work, RecheckRound *round, GError **error)
{
    Verdict *fresh = arena_array(round->arena, Verdict, work->open_keys->len);
    for (guint i = 0; i < work->open_keys->len; i++)
        if (!open_key_at(work, i)->repaired && verdict_wants_repair(&round->verdicts[i]))
            fresh[i] = round->verdicts[i];
    if (!repair_apply(work->recheck, round->pair, fresh, work->open_keys->len, round->arena, error))
        return false;
    bool any = false;
    for (guint i = 0; i < work->open_keys->len; i++) {
        OpenKey *key = open_key_at(work, i);
        if (!verdict_wants_repair(&fresh[i]) || fresh[i].obstacle)
            continue;
        key->repaired = &fresh[i];
        key->ripe = false;
        any = true;
    }
    if (any)
        g_ptr_array_add(work->arenas, g_steal_pointer(&round->arena));
    return true;
}

/* A difference stands only if the plan still does. Then its causes are sought, and it is
 * repaired. */
static bool follow_up(BatchRecheck *work, RecheckRound *round, bool holds, GError **error)
{
    const CheckTable *table = work->batch->table;
    Verdict *verdicts = round->verdicts;
    bool any = false;
    for (guint i = 0; i < work->open_keys->len; i++)
        any |= verdict_wants_repair(&verdicts[i]);
    if (!any)
        return true;
    if (!recheck_confirm_plan(work->recheck, table, work->batch->cancel, error) ||
        !diff_cause_find(work->recheck, round->pair, round->keys, verdicts, round->arena, error))
        return false;
    if (check_table_is_keyless(table) && is_to_be_repaired(work))
        return repair_keyless(work, round, error);
    return !holds || (repair_apply(work->recheck, round->pair, verdicts, work->open_keys->len,
                                   round->arena, error) &&
                      repair_read_back(round->pair, round->keys, verdicts, round->arena, error));
}

/* A failure that leaves no trace goes to setback. */
static bool take_round(BatchRecheck *work, GError **setback, GError **error)
{
    g_auto(RecheckRound) round = {clock_now_ms(), arena_new(), .keys = key_index_new()};
    for (guint i = 0; i < work->open_keys->len; i++)
        key_index_add(round.keys, key_index_at(work->batch->keys, open_key_at(work, i)->number));
    round.verdicts = arena_array(round.arena, Verdict, work->open_keys->len);
    bool repairs = work->repairs_next;
    bool judged = gather(work, &round, setback);
    if (judged) {
        follow_replication(work, &round);
        weigh_all(work, &round);
        judged = follow_up(work, &round, repairs, setback);
    }
    g_clear_pointer(&round.pair, snapshot_pair_free);
    work->took_ms = clock_now_ms() - round.began_ms;
    return !judged || deliver_ripe(work, round.verdicts, error);
}

bool recheck_batch(void *recheck, const RecheckBatch *batch, GError **error)
{
    g_autoptr(GArray) open_keys = ARRAY_OF(OpenKey);
    g_autoptr(GArray) ends = ARRAY_OF(BinlogPoint);
    for (unsigned i = 0; i < key_index_count(batch->keys); i++) {
        const Suspect *suspect = &batch->suspects[i];
        OpenKey key = {i, {suspect->marks[0], suspect->marks[1]}, suspect->seen_ms, false, NULL};
        g_array_append_val(open_keys, key);
    }
    g_autoptr(GPtrArray) arenas = POINTERS_FREED_BY(arena_free);
    BatchRecheck work = {recheck,          batch,       open_keys, attempts_begin(recheck),
                         .arenas = arenas, .ends = ends};
    /* A resync expects differences, so its first round is ready to repair them. */
    work.repairs_next = batch->table->is_resynced && !check_table_is_keyless(batch->table);
    while (open_keys->len > 0) {
        g_autoptr(GError) setback = NULL;
        if (!take_round(&work, &setback, error) ||
            (open_keys->len > 0 &&
             !attempts_next(&work.attempts, &setback, batch->readers, batch->cancel, error)))
            return false;
    }
    return true;
}
