#include "checker/changes/changed_keys.h"

#include "checker/read/excuses.h"
#include "checker/row/verdict.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/rpc/json.h"

enum {
    MAX_HELD = 100000,
    BATCH_KEYS = 2000,
    BATCH_BYTES = 16 << 20,
    ROUNDS_TO_DIFFER = 3,
};

typedef struct {
    RowsMark marks[SIDE_COUNT];
    unsigned rounds; /* in a row that have found just those */
} HeldKey;

struct ChangedKeys {
    Doubts *doubts;
    Cancel *cancel;
    const CheckPlan *plan;
    CheckPace *pace;
    Readers *readers;
    GHashTable *tables; /* TableName to a map from GBytes to HeldKey */
    KeyCounts counts;
};

ChangedKeys *changed_keys_new(Doubts *doubts, Cancel *cancel)
{
    ChangedKeys *keys = g_new(ChangedKeys, 1);
    *keys = (ChangedKeys){.doubts = doubts,
                          .cancel = cancel,
                          .readers = readers_new(cancel),
                          .tables = table_name_map_new((GDestroyNotify)g_hash_table_unref)};
    return keys;
}

void changed_keys_free(ChangedKeys *keys)
{
    readers_free(keys->readers);
    g_hash_table_unref(keys->tables);
    g_free(keys);
}

void changed_keys_set_plan(ChangedKeys *keys, const CheckPlan *plan)
{
    readers_reset(keys->readers);
    keys->plan = plan;
}

void changed_keys_set_pace(ChangedKeys *keys, CheckPace *pace)
{
    keys->pace = pace;
}

KeyCounts changed_keys_count(const ChangedKeys *keys)
{
    return keys->counts;
}

static bool report_difference(const CheckTable *table, const Verdict *verdict, GError **error)
{
    g_autoptr(json_t) finding = finding_of(table, verdict);
    g_autofree char *line = finding_format(finding);
    error_report(error, ERROR_TARGET_DRIFT, "a row that has changed since the check differs: %s",
                 line);
    return shell_word_hint(error, "`check-data %s --repair` repairs rows", table->task->name);
}

typedef struct {
    const CheckTable *table;
    GHashTable *held;
    bool ends_round;
} TableLookUp;

static bool judge_key(ChangedKeys *keys, const TableLookUp *look_up, GBytes *key,
                      const Verdict *verdict, GError **error)
{
    if (verdict->kind == VERDICT_EQUAL || verdict->kind == VERDICT_FILTERED) {
        keys->counts.verified++;
        g_hash_table_remove(look_up->held, key);
        return true;
    }
    if (!look_up->ends_round)
        return true;
    HeldKey *held = g_hash_table_lookup(look_up->held, key);
    bool stands = rows_mark_equal(held->marks[SIDE_SOURCE], verdict->expected.mark) &&
                  rows_mark_equal(held->marks[SIDE_TARGET], verdict->actual.mark);
    *held =
        (HeldKey){{verdict->expected.mark, verdict->actual.mark}, stands ? held->rounds + 1 : 1};
    keys->counts.suspects += held->rounds > 1;
    return held->rounds < ROUNDS_TO_DIFFER || report_difference(look_up->table, verdict, error);
}

static bool look_up_batch(ChangedKeys *keys, const TableLookUp *look_up, GBytes *const *batch,
                          unsigned count, GError **error)
{
    const CheckTable *table = look_up->table;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(KeyIndex) index = key_index_new();
    for (unsigned i = 0; i < count; i++)
        key_index_add(index,
                      slice_of(g_bytes_get_data(batch[i], NULL), g_bytes_get_size(batch[i])));
    ThrottleAmount amount = {count, count * check_table_row_bytes(table)};
    if (keys->pace && !check_pace_pay(keys->pace, amount, keys->cancel, error))
        return false;
    RowList *lists[SIDE_COUNT];
    for (Side side = 0; side <= SIDE_TARGET; side++) {
        lists[side] = arena_array(arena, RowList, count);
        if (!readers_look_up(keys->readers, table, side, index, lists[side], arena, error))
            return false;
    }
    g_auto(Excuses) excuses = {0};
    if (!excuses_read(&excuses, table, keys->readers, error))
        return false;
    for (unsigned i = 0; i < count; i++) {
        Verdict verdict = excuses_verdict(&excuses, lists[SIDE_SOURCE][i], lists[SIDE_TARGET][i]);
        if (!judge_key(keys, look_up, batch[i], &verdict, error))
            return false;
    }
    return true;
}

static bool look_up_table(ChangedKeys *keys, const TableLookUp *look_up, GError **error)
{
    guint count = 0;
    g_autofree GBytes **all = (GBytes **)g_hash_table_get_keys_as_array(look_up->held, &count);
    /* Without an index each batch reads the whole table. */
    uint64_t most =
        look_up->table->indexed && !check_table_is_keyless(look_up->table) ? BATCH_KEYS : MAX_HELD;
    guint size = (guint)CLAMP(BATCH_BYTES / MAX(check_table_row_bytes(look_up->table), 1), 1, most);
    for (guint done = 0; done < count; done += size)
        if (!look_up_batch(keys, look_up, all + done, MIN(size, count - done), error))
            return false;
    return true;
}

static bool look_up_all(ChangedKeys *keys, bool ends_round, GError **error)
{
    g_autoptr(GError) cause = NULL;
    keys->counts.pending = keys->counts.suspects = 0;
    FOR_EACH_ENTRY (name, held, keys->tables) {
        const CheckTable *table =
            g_hash_table_size(held) > 0 ? check_plan_find(keys->plan, name) : NULL;
        if (table && !cause && !doubts_have(keys->doubts, name) &&
            !look_up_table(keys, &(TableLookUp){table, held, ends_round}, &cause))
            readers_reset(keys->readers);
        /* DDL that is yet to be read has outdated the plan. */
        bool is_stale = error_is(cause, ERROR_DB_REFUSED);
        keys->doubts->definitions |= is_stale;
        if (is_stale)
            g_clear_error(&cause);
        if (is_stale || (!cause && g_hash_table_size(held) > MAX_HELD / 2))
            doubts_add(keys->doubts, name);
        if (!table || doubts_have(keys->doubts, name))
            g_hash_table_remove_all(held);
        keys->counts.pending += g_hash_table_size(held);
    }
    return !cause || error_move(error, &cause);
}

bool changed_keys_add(ChangedKeys *keys, const TableName *table, Slice key, GError **error)
{
    GHashTable *held = g_hash_table_lookup(keys->tables, table);
    if (!held) {
        held = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                     g_free);
        g_hash_table_insert(keys->tables, table_name_copy(table), held);
    }
    bool is_new = g_hash_table_insert(held, g_bytes_new(key.data, key.size), g_new0(HeldKey, 1));
    keys->counts.pending += is_new;
    return !is_new || keys->counts.pending % MAX_HELD != 0 || look_up_all(keys, false, error);
}

bool changed_keys_end_round(ChangedKeys *keys, GError **error)
{
    return look_up_all(keys, true, error);
}
