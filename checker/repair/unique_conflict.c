#include "checker/repair/unique_conflict.h"

#include "lib/db/quote.h"

typedef struct {
    const CheckTable *table;
    Slice own_key;
    Arena *arena;
    Row *holder;
} ConflictSearch;

static bool take_holder(void *data, const Row *row, G_GNUC_UNUSED GError **error)
{
    ConflictSearch *search = data;
    if (!search->holder &&
        !slice_equal(row_key_of(search->table, row->values, search->arena), search->own_key))
        search->holder = row_copy(row, search->arena);
    return true;
}

/* A NULL takes no unique value. */
static bool needs_value(const CheckTable *by_index, const Row *expected, const Row *actual)
{
    bool changes = !actual;
    for (unsigned i = 0; i < by_index->key->len; i++) {
        unsigned column = check_table_key_column(by_index, i);
        if (!expected->values[column].data)
            return false;
        changes |= actual && !row_values_equal(by_index, column, expected, actual);
    }
    return changes;
}

/* Sets *held if a row has the value and is to keep it, because its source has it too. */
static bool is_held(Readers *readers, const CheckTable *table, const CheckTable *by_index,
                    const Row *expected, bool *held, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Slice value = row_key_of(by_index, expected->values, arena);
    ConflictSearch search = {table, expected->key, arena, NULL};
    if (!readers_read(readers, by_index, check_table_part(table, SIDE_TARGET, 0),
                      &(Selection){.keys = &value, .key_count = 1, .whole = true}, take_holder,
                      &search, error))
        return false;
    if (!search.holder)
        return true;
    g_autoptr(KeyIndex) keys = key_index_new();
    key_index_add(keys, row_key_of(table, search.holder->values, arena));
    RowList originals = {0};
    if (!readers_look_up(readers, table, SIDE_SOURCE, keys, &originals, arena, error))
        return false;
    for (const Row *row = originals.first; row; row = row->next)
        *held |= slice_equal(row_key_of(by_index, row->values, arena), search.holder->key);
    return true;
}

bool unique_conflict_find(Readers *readers, const CheckTable *table, const Verdict *verdict,
                          char **obstacle, GError **error)
{
    const Row *expected = verdict->expected.first;
    if (!expected || !verdict_wants_repair(verdict) || verdict->repaired)
        return true;
    for (guint i = 0; i < table->stricter_keys->len && !*obstacle; i++) {
        CheckTable by_index = *table;
        by_index.key = table->stricter_keys->pdata[i];
        bool held = false;
        if (needs_value(&by_index, expected, verdict->actual.first) &&
            !is_held(readers, table, &by_index, expected, &held, error))
            return false;
        if (held)
            *obstacle = sql_format("the target cannot hold the value: its unique key on %n takes "
                                   "it for that of another source row",
                                   table->columns[check_table_key_column(&by_index, 0)].name);
    }
    return true;
}
