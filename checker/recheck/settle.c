/* The judge that only reads again. It cannot know how far behind the target is, so a difference
 * must stay unchanged ("calm") for longer once any row is seen to change. */
#include "checker/read/excuses.h"
#include "checker/recheck/judge.h"
#include "lib/base/clock.h"

enum {
    CALM_FACTOR_UNDER_WRITES = 5,
};

typedef struct {
    unsigned number; /* in the batch */
    RowsMark marks[SIDE_COUNT];
    int64_t since_ms; /* when those were first seen */
} UnsettledKey;

typedef struct {
    const RecheckConfig *config;
    const RecheckBatch *batch;
    GArray *pending;
    int64_t deadline_ms;
    bool saw_writes;
} SettleJudge;

static int64_t calm_ms(const SettleJudge *recheck)
{
    return recheck->config->settle_ms * (recheck->saw_writes ? CALM_FACTOR_UNDER_WRITES : 1);
}

/* The target may also have reached what the source had at the last read. But counts of alike rows
 * can agree by chance while they change, so those must prove calm as a difference does. */
static bool has_healed(const CheckTable *table, const UnsettledKey *key, RowsMark expected,
                       RowsMark actual)
{
    if (check_table_is_keyless(table))
        return expected.count <= 1 && rows_mark_equal(expected, actual);
    return rows_mark_equal(expected, actual) || rows_mark_equal(key->marks[SIDE_SOURCE], actual);
}

static bool has_moved(const UnsettledKey *key, RowsMark expected, RowsMark actual)
{
    return !rows_mark_equal(key->marks[SIDE_SOURCE], expected) ||
           !rows_mark_equal(key->marks[SIDE_TARGET], actual);
}

/* Delivers the verdicts that are ripe, and leaves the other keys pending. */
static bool weigh(SettleJudge *recheck, RowList *const *lists, int64_t began_ms, GError **error)
{
    const RecheckBatch *batch = recheck->batch;
    UnsettledKey *keys = (UnsettledKey *)recheck->pending->data;
    const RowList *expected = lists[SIDE_SOURCE], *actual = lists[SIDE_TARGET];
    g_auto(Excuses) excuses = {0};
    if (!excuses_read(&excuses, batch->table, batch->readers, error))
        return false;
    /* A look-up without the scan's range finds rows that were there all along. */
    for (guint i = 0; i < recheck->pending->len; i++)
        recheck->saw_writes |=
            check_table_part(batch->table, SIDE_SOURCE, 0)->looks_past_condition
                ? has_healed(batch->table, &keys[i], expected[i].mark, actual[i].mark)
                : has_moved(&keys[i], expected[i].mark, actual[i].mark);
    guint left = 0;
    for (guint i = 0; i < recheck->pending->len; i++) {
        UnsettledKey key = keys[i];
        Verdict verdict = excuses_verdict(&excuses, expected[i], actual[i]);
        bool healed = has_healed(batch->table, &key, expected[i].mark, actual[i].mark) ||
                      (batch->table->ragged && verdict.kind == VERDICT_EQUAL);
        if (healed)
            verdict.kind = VERDICT_EQUAL;
        else if (has_moved(&key, expected[i].mark, actual[i].mark))
            key = (UnsettledKey){key.number, {expected[i].mark, actual[i].mark}, clock_now_ms()};
        bool ripe = healed || began_ms - key.since_ms >= calm_ms(recheck);
        bool given_up = began_ms >= recheck->deadline_ms && key.since_ms >= began_ms;
        if (!ripe && !given_up) {
            keys[left++] = key;
            continue;
        }
        verdict.kind = ripe ? verdict.kind : VERDICT_UNDECIDED;
        if (!batch->deliver(batch, key.number, &verdict, error))
            return false;
    }
    g_array_set_size(recheck->pending, left);
    return true;
}

static bool read_again(SettleJudge *recheck, GError **error)
{
    const RecheckBatch *batch = recheck->batch;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(KeyIndex) keys = key_index_new();
    for (guint i = 0; i < recheck->pending->len; i++)
        key_index_add(keys, key_index_at(batch->keys,
                                         g_array_index(recheck->pending, UnsettledKey, i).number));
    int64_t began_ms = clock_now_ms();
    RowList *lists[SIDE_COUNT];
    for (Side side = 0; side <= SIDE_TARGET; side++) {
        lists[side] = arena_array(arena, RowList, recheck->pending->len);
        if (!readers_look_up(batch->readers, batch->table, side, keys, lists[side], arena, error))
            return false;
    }
    return weigh(recheck, lists, began_ms, error);
}

/* How long until every pending key will have been calm for long enough. */
static int64_t until_ripe_ms(const SettleJudge *recheck)
{
    int64_t latest = INT64_MIN; /* some key is pending */
    for (guint i = 0; i < recheck->pending->len; i++)
        latest = MAX(latest, g_array_index(recheck->pending, UnsettledKey, i).since_ms);
    return MAX(latest + calm_ms(recheck) - clock_now_ms(), 0);
}

/* Rows have been calm since before the scan saw them, if the servers know that their tables have.
 */
static bool backdate(SettleJudge *recheck, GError **error)
{
    const RecheckBatch *batch = recheck->batch;
    int64_t since_ms = INT64_MIN,
            seen_ms = clock_now_ms() + until_ripe_ms(recheck) - calm_ms(recheck);
    if (until_ripe_ms(recheck) == 0)
        return true;
    FOR_EACH_PART (part, batch->table) {
        Reader *reader = readers_get(batch->readers, part->server, error);
        int64_t idle_ms = 0;
        if (!reader || (reader->ops->idle && !reader->ops->idle(reader, part, &idle_ms, error)))
            return false;
        since_ms = MAX(since_ms, clock_now_ms() - idle_ms);
        if (since_ms >= seen_ms)
            return true;
    }
    FOR_EACH_ELEMENT (UnsettledKey, key, recheck->pending)
        key->since_ms = MIN(key->since_ms, since_ms);
    return true;
}

static bool recheck(void *data, const RecheckBatch *batch, GError **error)
{
    const RecheckConfig *config = data;
    g_autoptr(GArray) pending = ARRAY_OF(UnsettledKey);
    for (unsigned i = 0; i < key_index_count(batch->keys); i++) {
        const Suspect *suspect = &batch->suspects[i];
        UnsettledKey key = {i, {suspect->marks[0], suspect->marks[1]}, suspect->seen_ms};
        g_array_append_val(pending, key);
    }
    SettleJudge recheck = {config, batch, pending, clock_now_ms() + config->timeout_ms, false};
    Backoff delay = {config->first_delay_ms, config->timeout_ms, 0};
    if (!backdate(&recheck, error))
        return false;
    while (pending->len > 0) {
        int64_t delay_ms = backoff_next_ms(&delay), ripe_ms = until_ripe_ms(&recheck);
        if (!cancel_sleep(batch->cancel, MIN(delay_ms, ripe_ms), error) ||
            !read_again(&recheck, error))
            return false;
    }
    return true;
}

Judge settle_judge(const RecheckConfig *config)
{
    return (Judge){.recheck = recheck,
                   .data = (void *)config,
                   .timeout_ms = config->settle_ms,
                   .trusts_calm = true,
                   .calm_ms = config->settle_ms * CALM_FACTOR_UNDER_WRITES};
}
