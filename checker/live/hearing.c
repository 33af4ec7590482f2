/* The verdicts on suspect keys: looks are taken until each key has one. */
#include "checker/excuses.h"
#include "checker/live/court_private.h"
#include "checker/live/key_history.h"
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
    const Verdict *mended; /* of a keyless table: what was repaired, for a later look to confirm */
} Case;

typedef struct {
    Court *court;
    const Hearing *hearing;
    GArray *cases;
    Attempts attempts;
    bool mending; /* a difference has been found that the next look is to repair */
    int64_t took_ms;
    GPtrArray *arenas; /* that hold the mended verdicts */
    /* The target has all that the sources had at passed_ms. To move that on, it has to reach
     * `ends`, which are of goal_ms. */
    int64_t passed_ms;
    int64_t goal_ms;
    GArray *ends; /* BinlogPoint, by strand */
} Trial;

/* One look and all that it gave. The arrays are by case. */
typedef struct {
    int64_t began_ms;
    Arena *arena;
    KeyIndex *keys;
    Look *look;
    RowList *rows[SIDE_COUNT];
    KeyHistory *history;
    Excuses excuses;
    bool doubtful;
    bool drops;
    bool paused;
    Verdict *verdicts;
} Evidence;

static void evidence_clear(Evidence *evidence)
{
    g_clear_pointer(&evidence->look, look_free);
    excuses_clear(&evidence->excuses);
    key_index_free(evidence->keys);
    g_clear_pointer(&evidence->arena, arena_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, evidence_clear)

static Case *case_at(const Trial *trial, guint index)
{
    return &g_array_index(trial->cases, Case, index);
}

static bool add_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    Evidence *evidence = data;
    key_history_add(evidence->history, change, evidence->look->transaction);
    return true;
}

static bool gather(Trial *trial, Evidence *evidence, GError **error)
{
    const Hearing *hearing = trial->hearing;
    const CheckTable *table = hearing->table;
    bool keeps = trial->mending || !side_is_transactional(table, SIDE_TARGET);
    LookOptions options = {.feed = court_feed_of(trial->court, table),
                           .table = table,
                           .readers = hearing->readers,
                           .cancel = hearing->cancel,
                           .pinned = check_table_is_keyless(table),
                           .patience_ms = trial->attempts.patience_ms,
                           .keep_ms = keeps ? KEEP_MS + KEEP_FACTOR * trial->took_ms : 0};
    Look *look = evidence->look = look_open(&options, error);
    for (Side side = 0; look && side <= SIDE_TARGET; side++) {
        evidence->rows[side] = arena_array(evidence->arena, RowList, trial->cases->len);
        if (!readers_look_up(hearing->readers, table, side, evidence->keys, evidence->rows[side],
                             evidence->arena, error))
            return false;
    }
    if (!look || !look_end_snapshots(look, error) ||
        !excuses_read(&evidence->excuses, table, hearing->readers, error))
        return false;
    evidence->history =
        key_history_new(table, evidence->keys, evidence->rows[SIDE_SOURCE], evidence->arena);
    evidence->doubtful = !options.feed;
    for (guint i = 0; i < look->strands->len; i++) {
        const Strand *strand = look_strand(look, i);
        Replay replay;
        if (!court_replay(trial->court, look, strand, add_change, evidence, &replay, error))
            return false;
        key_history_end_source(evidence->history, replay.seen);
        evidence->doubtful |= replay.doubtful;
        evidence->drops |= replay.drops;
        evidence->paused |= strand->stand.paused;
    }
    return look_confirm(look, error);
}

static bool has_reached_ends(const Trial *trial, const Look *look)
{
    for (guint i = 0; i < trial->ends->len; i++)
        if (!point_reached(&look_strand(look, i)->stand.at,
                           &g_array_index(trial->ends, BinlogPoint, i)))
            return false;
    return true;
}

static void follow_replication(Trial *trial, const Evidence *evidence)
{
    if (!has_reached_ends(trial, evidence->look))
        return;
    trial->passed_ms = trial->goal_ms;
    trial->goal_ms = evidence->began_ms;
    g_array_set_size(trial->ends, 0);
    for (guint i = 0; i < evidence->look->strands->len; i++)
        g_array_append_val(trial->ends, look_strand(evidence->look, i)->cut.late);
    if (has_reached_ends(trial, evidence->look))
        trial->passed_ms = trial->goal_ms;
}

/* All that the source logged up to a known place is applied, once, and nothing else is. */
static const char *foreign_write(const Court *court)
{
    return court->options.plan.task->mode == TASK_MODE_ALL
               ? "changed on the target, or absent from the binlog"
               : "changed on the target, or absent from the binlog, or different before the task "
                 "began";
}

/* Sets the case's verdict. True if that is final. */
static bool weigh(Trial *trial, const Evidence *evidence, guint index)
{
    const CheckTable *table = trial->hearing->table;
    Case *key = case_at(trial, index);
    RowList read = evidence->rows[SIDE_SOURCE][index], actual = evidence->rows[SIDE_TARGET][index];
    bool source_moved = !rows_mark_equal(key->marks[SIDE_SOURCE], read.mark);
    if (source_moved || !rows_mark_equal(key->marks[SIDE_TARGET], actual.mark))
        *key =
            (Case){key->number, {read.mark, actual.mark}, evidence->began_ms, false, key->mended};

    RowList past;
    PastKind kind = key_history_past(evidence->history, index, &past);
    Verdict then = excuses_verdict(&evidence->excuses, past, actual);
    Verdict now = excuses_verdict(&evidence->excuses, read, actual);
    Verdict *verdict = &evidence->verdicts[index];
    *verdict = now;
    /* Counts can agree by chance, and keyed rows cannot. */
    bool keyed = !check_table_is_keyless(table);
    if (kind == PAST_AMBIGUOUS)
        return now.kind == VERDICT_EQUAL && keyed;
    /* A collision stops the task before the second row is in. */
    if (evidence->paused && now.kind == VERDICT_COLLISION && !source_moved)
        return true;
    /* Should a key be misread from its image, its row would seem to move by itself. */
    bool exact = !evidence->doubtful && !(evidence->drops && then.kind == VERDICT_EXTRA) &&
                 (kind == PAST_UNTOUCHED ? !source_moved : kind == PAST_EXACT);
    if (exact || (then.kind == VERDICT_EQUAL && (keyed || !evidence->doubtful))) {
        *verdict = then;
        if (verdict_wants_repair(verdict))
            verdict->last_cause = foreign_write(trial->court);
        if (!rows_mark_equal(past.mark, read.mark))
            court_note_backlog(trial->court, evidence->look);
        return true;
    }
    if (now.kind == VERDICT_EQUAL && keyed)
        return evidence->doubtful || kind == PAST_LIKELY;
    return key->since_ms <= trial->passed_ms &&
           evidence->began_ms - key->since_ms >= trial->court->recheck->settle_ms;
}

static bool is_to_be_repaired(const Trial *trial)
{
    return trial->court->options.repair && court_owns_target(trial->court, trial->hearing->table);
}

/* Leaves a verdict undecided unless it is to be delivered. */
static void weigh_all(Trial *trial, const Evidence *evidence)
{
    const CheckTable *table = trial->hearing->table;
    bool refuses = is_to_be_repaired(trial) && !table->is_resynced &&
                   !side_is_transactional(table, SIDE_TARGET);
    bool repairs = is_to_be_repaired(trial) && !refuses && !check_table_is_keyless(table);
    bool was_mending = trial->mending;
    /* Nothing more can be learnt about a place that is not known. */
    bool stuck = evidence->paused && (evidence->doubtful || evidence->drops) &&
                 trial->passed_ms < trial->goal_ms &&
                 evidence->began_ms - trial->goal_ms >= trial->court->recheck->settle_ms;
    trial->mending = false;
    for (guint i = 0; i < trial->cases->len; i++) {
        Verdict *verdict = &evidence->verdicts[i];
        bool final = weigh(trial, evidence, i);
        bool deferred = final && repairs && !was_mending && verdict_wants_repair(verdict);
        trial->mending |= deferred || (was_mending && !final);
        case_at(trial, i)->ripe = !deferred && (final || stuck || trial->attempts.last);
        if (!final || deferred)
            verdict->kind = VERDICT_UNDECIDED;
        if (refuses && verdict_wants_repair(verdict))
            verdict->obstacle =
                "--repair needs a table that can roll back; use --fix-sql while the task is paused";
        if (!final && evidence->paused)
            verdict->cause = "the task is paused, or the table waits for a shard DDL";
    }
}

static bool deliver_ripe(Trial *trial, const Verdict *verdicts, GError **error)
{
    guint left = 0;
    for (guint i = 0; i < trial->cases->len; i++) {
        const Case *key = case_at(trial, i);
        Verdict verdict = verdicts[i];
        if (key->mended && verdict.kind != VERDICT_UNDECIDED) {
            verdict = *key->mended;
            verdict.repaired = verdicts[i].kind == VERDICT_EQUAL;
        }
        if (!key->ripe)
            *case_at(trial, left++) = *key;
        else if (!trial->hearing->deliver(trial->hearing, key->number, &verdict, error))
            return false;
    }
    g_array_set_size(trial->cases, left);
    return true;
}

/* Replication leaves the number of a keyless table's surplus or lacking rows as it is. So they are
 * mended with no hold, which would last for whole scans, and the next look reads them back. */
static bool mend_keyless(Trial *trial, Evidence *evidence, GError **error)
{
    Verdict *fresh = arena_array(evidence->arena, Verdict, trial->cases->len);
    for (guint i = 0; i < trial->cases->len; i++)
        if (!case_at(trial, i)->mended && verdict_wants_repair(&evidence->verdicts[i]))
            fresh[i] = evidence->verdicts[i];
    if (!mend(trial->court, evidence->look, fresh, trial->cases->len, evidence->arena, error))
        return false;
    bool any = false;
    for (guint i = 0; i < trial->cases->len; i++) {
        Case *key = case_at(trial, i);
        if (!verdict_wants_repair(&fresh[i]) || fresh[i].obstacle)
            continue;
        key->mended = &fresh[i];
        key->ripe = false;
        any = true;
    }
    if (any)
        g_ptr_array_add(trial->arenas, g_steal_pointer(&evidence->arena));
    return true;
}

/* A difference stands only if the plan still does. Then its causes are sought, and it is mended. */
static bool follow_up(Trial *trial, Evidence *evidence, bool holds, GError **error)
{
    const CheckTable *table = trial->hearing->table;
    Verdict *verdicts = evidence->verdicts;
    bool any = false;
    for (guint i = 0; i < trial->cases->len; i++)
        any |= verdict_wants_repair(&verdicts[i]);
    if (!any)
        return true;
    if (!court_confirm_plan(trial->court, table, trial->hearing->cancel, error) ||
        !blame_task(trial->court, evidence->look, evidence->keys, verdicts, evidence->arena, error))
        return false;
    if (check_table_is_keyless(table) && is_to_be_repaired(trial))
        return mend_keyless(trial, evidence, error);
    return !holds ||
           (mend(trial->court, evidence->look, verdicts, trial->cases->len, evidence->arena,
                 error) &&
            mend_read_back(evidence->look, evidence->keys, verdicts, evidence->arena, error));
}

/* A failure that leaves no trace goes to setback. */
static bool take_look(Trial *trial, GError **setback, GError **error)
{
    g_auto(Evidence) evidence = {clock_now_ms(), arena_new(), .keys = key_index_new()};
    for (guint i = 0; i < trial->cases->len; i++)
        key_index_add(evidence.keys, key_index_at(trial->hearing->keys, case_at(trial, i)->number));
    evidence.verdicts = arena_array(evidence.arena, Verdict, trial->cases->len);
    bool mends = trial->mending;
    bool judged = gather(trial, &evidence, setback);
    if (judged) {
        follow_replication(trial, &evidence);
        weigh_all(trial, &evidence);
        judged = follow_up(trial, &evidence, mends, setback);
    }
    g_clear_pointer(&evidence.look, look_free);
    trial->took_ms = clock_now_ms() - evidence.began_ms;
    return !judged || deliver_ripe(trial, evidence.verdicts, error);
}

bool court_hear(void *court, const Hearing *hearing, GError **error)
{
    g_autoptr(GArray) cases = g_array_new(false, false, sizeof(Case));
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(BinlogPoint));
    for (unsigned i = 0; i < key_index_count(hearing->keys); i++) {
        const Suspect *suspect = &hearing->suspects[i];
        Case key = {i, {suspect->marks[0], suspect->marks[1]}, suspect->seen_ms, false, NULL};
        g_array_append_val(cases, key);
    }
    g_autoptr(GPtrArray) arenas = g_ptr_array_new_with_free_func((GDestroyNotify)arena_free);
    Trial trial = {court, hearing, cases, attempts_begin(court), .arenas = arenas, .ends = ends};
    /* A resync expects differences, so its first look is ready to repair them. */
    trial.mending = hearing->table->is_resynced && !check_table_is_keyless(hearing->table);
    while (cases->len > 0) {
        g_autoptr(GError) setback = NULL;
        if (!take_look(&trial, &setback, error) ||
            (cases->len > 0 &&
             !attempts_next(&trial.attempts, &setback, hearing->readers, hearing->cancel, error)))
            return false;
    }
    return true;
}
