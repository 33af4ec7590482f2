/* The verdicts on suspect keys: looks are taken until each key has one. */
#include "checker/binlog/key_history.h"
#include "checker/read/excuses.h"
#include "checker/recheck/recheck_private.h"
#include "lib/base/error.h"
#include "stream/events/point.h"

enum {
    KEEP_MS = 5000,
    KEEP_FACTOR = 4, /* times the duration of the last look */
};

typedef struct {
    unsigned number;            /* in the hearing */
    RowsMark marks[SIDE_COUNT]; /* as last read */
    int64_t since_ms;           /* they have been so since then */
    bool ripe;                  /* the present look has a verdict on it */
    const Verdict
        *repaired; /* of a keyless table: what was repaired, for a later look to confirm */
} Case;

typedef struct {
    Recheck *recheck;
    const RecheckBatch *batch;
    GArray *cases;
    Attempts attempts;
    bool run; /* a difference has been found that the next look is to repair */
    int64_t took_ms;
    GPtrArray *arenas; /* that hold the mended verdicts */
    /* The target has all that the sources had at passed_ms. To move that on, it has to reach
     * `ends`, which are of goal_ms. */
    int64_t passed_ms;
    int64_t goal_ms;
    GArray *ends; /* BinlogPoint, by strand */
} BatchRecheck;

/* One look and all that it gave. The arrays are by case. */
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

static Case *case_at(const BatchRecheck *trial, guint index)
{
    return &g_array_index(trial->cases, Case, index);
}

static bool add_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    RecheckRound *round = data;
    key_history_add(round->history, change, round->pair->transaction);
    return true;
}

static bool gather(BatchRecheck *trial, RecheckRound *round, GError **error)
{
    const RecheckBatch *batch = trial->batch;
    const CheckTable *table = batch->table;
    bool keeps = trial->run || !side_is_transactional(table, SIDE_TARGET);
    SnapshotPairOptions options = {.feed = recheck_feed_of(trial->recheck, table),
                                   .table = table,
                                   .readers = batch->readers,
                                   .cancel = batch->cancel,
                                   .pinned = check_table_is_keyless(table),
                                   .timeout_ms = trial->attempts.timeout_ms,
                                   .keep_ms = keeps ? KEEP_MS + KEEP_FACTOR * trial->took_ms : 0};
    SnapshotPair *pair = round->pair = snapshot_pair_open(&options, error);
    for (Side side = 0; pair && side <= SIDE_TARGET; side++) {
        round->rows[side] = arena_array(round->arena, RowList, trial->cases->len);
        if (!readers_look_up(batch->readers, table, side, round->keys, round->rows[side],
                             round->arena, error))
            return false;
    }
    if (!pair || !snapshot_pair_close(pair, error) ||
        !excuses_read(&round->excuses, table, batch->readers, error))
        return false;
    round->history = key_history_new(table, round->keys, round->rows[SIDE_SOURCE], round->arena);
    round->doubtful = !options.feed;
    for (guint i = 0; i < pair->shares->len; i++) {
        const SourceSnapshot *share = snapshot_pair_source(pair, i);
        Replay replay;
        if (!recheck_replay(trial->recheck, pair, share, add_change, round, &replay, error))
            return false;
        key_history_end_source(round->history, replay.seen);
        round->doubtful |= replay.doubtful;
        round->drops |= replay.drops;
        round->paused |= share->position.paused;
    }
    return snapshot_pair_confirm(pair, error);
}

static bool has_reached_ends(const BatchRecheck *trial, const SnapshotPair *pair)
{
    for (guint i = 0; i < trial->ends->len; i++)
        if (!point_reached(&snapshot_pair_source(pair, i)->position.at,
                           &g_array_index(trial->ends, BinlogPoint, i)))
            return false;
    return true;
}

static void follow_replication(BatchRecheck *trial, const RecheckRound *round)
{
    if (!has_reached_ends(trial, round->pair))
        return;
    trial->passed_ms = trial->goal_ms;
    trial->goal_ms = round->began_ms;
    g_array_set_size(trial->ends, 0);
    for (guint i = 0; i < round->pair->shares->len; i++)
        g_array_append_val(trial->ends, snapshot_pair_source(round->pair, i)->snapshot_at.late);
    if (has_reached_ends(trial, round->pair))
        trial->passed_ms = trial->goal_ms;
}

/* All that the source logged up to a known place is applied, once, and nothing else is. */
static const char *foreign_write(const Recheck *recheck)
{
    return recheck->options.plan.task->mode == TASK_MODE_ALL
               ? "changed on the target, or absent from the binlog"
               : "changed on the target, or absent from the binlog, or different before the task "
                 "began";
}

/* Sets the case's verdict. True if that is final. */
static bool weigh(BatchRecheck *trial, const RecheckRound *round, guint index)
{
    const CheckTable *table = trial->batch->table;
    Case *key = case_at(trial, index);
    RowList read = round->rows[SIDE_SOURCE][index], actual = round->rows[SIDE_TARGET][index];
    bool source_moved = !rows_mark_equal(key->marks[SIDE_SOURCE], read.mark);
    if (source_moved || !rows_mark_equal(key->marks[SIDE_TARGET], actual.mark))
        *key = (Case){key->number, {read.mark, actual.mark}, round->began_ms, false, key->repaired};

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
            verdict->last_cause = foreign_write(trial->recheck);
        if (!rows_mark_equal(past.mark, read.mark))
            recheck_note_backlog(trial->recheck, round->pair);
        return true;
    }
    if (now.kind == VERDICT_EQUAL && keyed)
        return round->doubtful || kind == PAST_LIKELY;
    return key->since_ms <= trial->passed_ms &&
           round->began_ms - key->since_ms >= trial->recheck->config->settle_ms;
}

static bool is_to_be_repaired(const BatchRecheck *trial)
{
    return trial->recheck->options.repair &&
           recheck_owns_target(trial->recheck, trial->batch->table);
}

/* Leaves a verdict undecided unless it is to be delivered. */
static void weigh_all(BatchRecheck *trial, const RecheckRound *round)
{
    const CheckTable *table = trial->batch->table;
    bool refuses = is_to_be_repaired(trial) && !table->is_resynced &&
                   !side_is_transactional(table, SIDE_TARGET);
    bool repairs = is_to_be_repaired(trial) && !refuses && !check_table_is_keyless(table);
    bool was_mending = trial->run;
    /* Nothing more can be learnt about a place that is not known. */
    bool stuck = round->paused && (round->doubtful || round->drops) &&
                 trial->passed_ms < trial->goal_ms &&
                 round->began_ms - trial->goal_ms >= trial->recheck->config->settle_ms;
    trial->run = false;
    for (guint i = 0; i < trial->cases->len; i++) {
        Verdict *verdict = &round->verdicts[i];
        bool final = weigh(trial, round, i);
        bool deferred = final && repairs && !was_mending && verdict_wants_repair(verdict);
        trial->run |= deferred || (was_mending && !final);
        case_at(trial, i)->ripe = !deferred && (final || stuck || trial->attempts.last);
        if (!final || deferred)
            verdict->kind = VERDICT_UNDECIDED;
        if (refuses && verdict_wants_repair(verdict))
            verdict->obstacle =
                "--repair needs a table that can roll back; use --fix-sql while the task is paused";
        if (!final && round->paused)
            verdict->cause = "the task is paused, or the table waits for a shard DDL";
    }
}

static bool deliver_ripe(BatchRecheck *trial, const Verdict *verdicts, GError **error)
{
    guint left = 0;
    for (guint i = 0; i < trial->cases->len; i++) {
        const Case *key = case_at(trial, i);
        Verdict verdict = verdicts[i];
        if (key->repaired && verdict.kind != VERDICT_UNDECIDED) {
            verdict = *key->repaired;
            verdict.repaired = verdicts[i].kind == VERDICT_EQUAL;
        }
        if (!key->ripe)
            *case_at(trial, left++) = *key;
        else if (!trial->batch->deliver(trial->batch, key->number, &verdict, error))
            return false;
    }
    g_array_set_size(trial->cases, left);
    return true;
}

/* Replication leaves the number of a keyless table's surplus or lacking rows as it is. So they are
 * mended with no hold, which would last for whole scans, and the next look reads them back. */
static bool repair_keyless(BatchRecheck *trial, RecheckRound *round, GError **error)
{
    Verdict *fresh = arena_array(round->arena, Verdict, trial->cases->len);
    for (guint i = 0; i < trial->cases->len; i++)
        if (!case_at(trial, i)->repaired && verdict_wants_repair(&round->verdicts[i]))
            fresh[i] = round->verdicts[i];
    if (!repair_apply(trial->recheck, round->pair, fresh, trial->cases->len, round->arena, error))
        return false;
    bool any = false;
    for (guint i = 0; i < trial->cases->len; i++) {
        Case *key = case_at(trial, i);
        if (!verdict_wants_repair(&fresh[i]) || fresh[i].obstacle)
            continue;
        key->repaired = &fresh[i];
        key->ripe = false;
        any = true;
    }
    if (any)
        g_ptr_array_add(trial->arenas, g_steal_pointer(&round->arena));
    return true;
}

/* A difference stands only if the plan still does. Then its causes are sought, and it is mended. */
static bool follow_up(BatchRecheck *trial, RecheckRound *round, bool holds, GError **error)
{
    const CheckTable *table = trial->batch->table;
    Verdict *verdicts = round->verdicts;
    bool any = false;
    for (guint i = 0; i < trial->cases->len; i++)
        any |= verdict_wants_repair(&verdicts[i]);
    if (!any)
        return true;
    if (!recheck_confirm_plan(trial->recheck, table, trial->batch->cancel, error) ||
        !diff_cause_find(trial->recheck, round->pair, round->keys, verdicts, round->arena, error))
        return false;
    if (check_table_is_keyless(table) && is_to_be_repaired(trial))
        return repair_keyless(trial, round, error);
    return !holds || (repair_apply(trial->recheck, round->pair, verdicts, trial->cases->len,
                                   round->arena, error) &&
                      repair_read_back(round->pair, round->keys, verdicts, round->arena, error));
}

/* A failure that leaves no trace goes to setback. */
static bool take_round(BatchRecheck *trial, GError **setback, GError **error)
{
    g_auto(RecheckRound) round = {clock_now_ms(), arena_new(), .keys = key_index_new()};
    for (guint i = 0; i < trial->cases->len; i++)
        key_index_add(round.keys, key_index_at(trial->batch->keys, case_at(trial, i)->number));
    round.verdicts = arena_array(round.arena, Verdict, trial->cases->len);
    bool mends = trial->run;
    bool judged = gather(trial, &round, setback);
    if (judged) {
        follow_replication(trial, &round);
        weigh_all(trial, &round);
        judged = follow_up(trial, &round, mends, setback);
    }
    g_clear_pointer(&round.pair, snapshot_pair_free);
    trial->took_ms = clock_now_ms() - round.began_ms;
    return !judged || deliver_ripe(trial, round.verdicts, error);
}

bool recheck_batch(void *recheck, const RecheckBatch *batch, GError **error)
{
    g_autoptr(GArray) cases = g_array_new(false, false, sizeof(Case));
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(BinlogPoint));
    for (unsigned i = 0; i < key_index_count(batch->keys); i++) {
        const Suspect *suspect = &batch->suspects[i];
        Case key = {i, {suspect->marks[0], suspect->marks[1]}, suspect->seen_ms, false, NULL};
        g_array_append_val(cases, key);
    }
    g_autoptr(GPtrArray) arenas = g_ptr_array_new_with_free_func((GDestroyNotify)arena_free);
    BatchRecheck trial = {recheck,          batch,       cases, attempts_begin(recheck),
                          .arenas = arenas, .ends = ends};
    /* A resync expects differences, so its first look is ready to repair them. */
    trial.run = batch->table->is_resynced && !check_table_is_keyless(batch->table);
    while (cases->len > 0) {
        g_autoptr(GError) setback = NULL;
        if (!take_round(&trial, &setback, error) ||
            (cases->len > 0 &&
             !attempts_next(&trial.attempts, &setback, batch->readers, batch->cancel, error)))
            return false;
    }
    return true;
}
