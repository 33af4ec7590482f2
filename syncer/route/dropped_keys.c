#include "syncer/route/dropped_keys.h"

#include "lib/binlog/value.h"
#include "stream/rows/key_bloom.h"

struct DroppedKeys {
    const Scope *scope;
    const TableName *name;
    const TableMap *map;
    TableDef *def;
    GArray *columns; /* unsigned */
    uint64_t *ids;   /* for each of them */
    uint64_t signature;
    uint64_t *words; /* what has been noted; NULL before the first key */
    bool unknown;    /* so that further keys are of no use */
    GString *text;
};

DroppedKeys *dropped_keys_new(const Scope *scope, const TableName *name, const TableMap *map,
                              const TableDef *def)
{
    DroppedKeys *keys = g_new(DroppedKeys, 1);
    *keys = (DroppedKeys){scope, name, map, .def = def ? table_def_copy(def) : table_def_new(),
                          .text = g_string_new(NULL)};
    keys->columns = key_bloom_columns(keys->def);
    keys->ids = g_new(uint64_t, keys->columns->len);
    for (guint i = 0; i < keys->columns->len; i++) {
        const ColumnDef *column =
            table_def_column(keys->def, g_array_index(keys->columns, unsigned, i));
        keys->ids[i] = key_bloom_column_id(column->name, column);
        keys->signature += keys->ids[i];
    }
    return keys;
}

void dropped_keys_free(DroppedKeys *keys)
{
    table_def_free(keys->def);
    g_array_unref(keys->columns);
    g_free(keys->ids);
    g_free(keys->words);
    g_string_free(keys->text, true);
    g_free(keys);
}

void dropped_keys_add_unknown(DroppedKeys *keys)
{
    if (!keys->unknown)
        scope_filtered(keys->scope, keys->name)->has_unknown_keys = true;
    keys->unknown = true;
}

/* Cells that row lacks are taken from earlier, which may be NULL. */
static bool hash_key(DroppedKeys *keys, const Cell *row, const Cell *earlier, uint64_t *hash)
{
    for (guint i = 0; i < keys->columns->len; i++) {
        unsigned index = g_array_index(keys->columns, unsigned, i);
        const Cell *cell =
            earlier && row[index].state == CELL_ABSENT ? &earlier[index] : &row[index];
        const ColumnDef *column = table_def_column(keys->def, index);
        const MapColumn *encoding = &keys->map->columns[index];
        if (!keys->ids[i] || cell->state == CELL_NULL)
            continue;
        GString *text = g_string_truncate(keys->text, 0);
        if (cell->state != CELL_PRESENT || encoding->compressed)
            return false;
        if (column->charset)
            g_string_append_len(text, (const char *)cell->data, cell->size);
        else if (!value_append_text(text, encoding, column->is_unsigned, cell_bytes(cell), NULL))
            return false;
        if (!key_bloom_hash(hash, keys->ids[i], column, column->charset,
                            slice_of(text->str, text->len)))
            return false;
    }
    return keys->signature != 0;
}

static void note(DroppedKeys *keys, const Cell *row, const Cell *earlier, FilterRowEvent event)
{
    uint64_t hash = 0;
    if (keys->unknown || !hash_key(keys, row, earlier, &hash)) {
        dropped_keys_add_unknown(keys);
        return;
    }
    BloomBits bits = key_bloom_bits(hash, event);
    if (!keys->words)
        keys->words = g_new0(uint64_t, KEY_BLOOM_WORDS);
    if ((keys->words[bits.word] & bits.bits) == bits.bits)
        return;
    keys->words[bits.word] |= bits.bits;
    FilteredChanges *pending = scope_filtered(keys->scope, keys->name);
    pending->has_unknown_keys |= pending->signature && pending->signature != keys->signature;
    pending->signature = keys->signature;
    g_array_append_val(pending->keys, bits);
}

static bool changes_key(const DroppedKeys *keys, const Cell *before, const Cell *after)
{
    for (guint i = 0; i < keys->columns->len; i++) {
        unsigned index = g_array_index(keys->columns, unsigned, i);
        if (after[index].state != CELL_ABSENT && !cell_equal(&before[index], &after[index]))
            return true;
    }
    return false;
}

void dropped_keys_add(DroppedKeys *keys, const Cell *before, const Cell *after)
{
    bool updates = before && after, moves = updates && changes_key(keys, before, after);
    if (updates)
        note(keys, after, before, FILTER_UPDATE);
    if (before && (!after || moves))
        note(keys, before, NULL, FILTER_DELETE);
    if (after && (!before || moves))
        note(keys, after, before, FILTER_INSERT);
}

void dropped_keys_follow(DroppedKeys *keys, const Cell *before, const Cell *after)
{
    if (!changes_key(keys, before, after))
        return;
    note(keys, after, before, FILTER_INSERT);
    note(keys, after, before, FILTER_UPDATE);
}
