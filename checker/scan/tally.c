#include "checker/scan/tally.h"

#include <xxhash.h>

#include "lib/base/scratch.h"

enum {
    FILE_COUNT = 32,
    ENTRY_BYTES = sizeof(TallyEntry) + sizeof(Slice) + 4 * sizeof(unsigned),
};

struct Tally {
    size_t budget_bytes;
    unsigned depth; /* seeds the choice of a file, so that one file's keys spread again */
    KeyIndex *keys;
    Arena *key_bytes;
    GArray *entries; /* TallyEntry, by the keys' numbers */
    unsigned next;   /* the number after that of the key last found */
    FILE *files[FILE_COUNT];
    bool spilled;
    uint64_t rows;
    uint64_t row_bytes;
};

/* In a file, the key follows it. */
typedef struct {
    TallyEntry entry;
    uint64_t key_size;
} Record;

Tally *tally_new(size_t budget_bytes)
{
    Tally *tally = g_new(Tally, 1);
    *tally = (Tally){.budget_bytes = budget_bytes,
                     .keys = key_index_new(),
                     .key_bytes = arena_new(),
                     .entries = g_array_new(false, true, sizeof(TallyEntry))};
    return tally;
}

static void release_memory(Tally *tally)
{
    g_clear_pointer(&tally->keys, key_index_free);
    g_clear_pointer(&tally->key_bytes, arena_free);
    g_clear_pointer(&tally->entries, g_array_unref);
}

void tally_free(Tally *tally)
{
    release_memory(tally);
    for (size_t i = 0; i < FILE_COUNT; i++)
        g_clear_pointer(&tally->files[i], fclose);
    g_free(tally);
}

static bool spill(Tally *tally, GError **error)
{
    for (guint i = 0; i < tally->entries->len; i++) {
        Slice key = key_index_at(tally->keys, i);
        Record record = {g_array_index(tally->entries, TallyEntry, i), key.size};
        FILE **file =
            &tally->files[XXH3_64bits_withSeed(key.data, key.size, tally->depth + 1) % FILE_COUNT];
        if (!*file && !(*file = scratch_open(error)))
            return false;
        if (fwrite(&record, sizeof record, 1, *file) != 1 ||
            fwrite(key.data, 1, key.size, *file) != key.size)
            return scratch_fail(error);
    }
    key_index_free(tally->keys);
    tally->keys = key_index_new();
    arena_reset(tally->key_bytes);
    g_array_set_size(tally->entries, 0);
    tally->spilled = true;
    return true;
}

/* The second side's keys mostly come in the order of the first's, which spares a search. */
static int find_key(Tally *tally, Slice key)
{
    bool is_next = tally->next < tally->entries->len &&
                   slice_equal(key_index_at(tally->keys, tally->next), key);
    int number = is_next ? (int)tally->next : key_index_find(tally->keys, key);
    tally->next = number < 0 ? tally->next : (unsigned)number + 1;
    return number;
}

static bool add_entry(Tally *tally, Slice key, const TallyEntry *added, GError **error)
{
    int number = find_key(tally, key);
    if (number < 0) {
        size_t used = arena_used(tally->key_bytes) + tally->entries->len * (size_t)ENTRY_BYTES;
        if (used > tally->budget_bytes && !spill(tally, error))
            return false;
        key_index_add(tally->keys, arena_copy(tally->key_bytes, key));
        g_array_append_vals(tally->entries, added, 1);
        return true;
    }
    TallyEntry *entry = &g_array_index(tally->entries, TallyEntry, number);
    for (Side side = 0; side <= SIDE_TARGET; side++) {
        entry->marks[side].count += added->marks[side].count;
        entry->marks[side].sum += added->marks[side].sum;
    }
    entry->doubts += added->doubts;
    entry->bytes = MAX(entry->bytes, added->bytes);
    return true;
}

bool tally_add(Tally *tally, Side side, const Row *row, GError **error)
{
    TallyEntry entry = {.bytes = row->size};
    entry.marks[side] = (RowsMark){1, row->hash};
    tally->rows++;
    tally->row_bytes += row->size;
    return add_entry(tally, row->key, &entry, error);
}

bool tally_doubt(Tally *tally, const Row *row, GError **error)
{
    return add_entry(tally, row->key, &(TallyEntry){.bytes = row->size, .doubts = 1}, error);
}

uint64_t tally_row_bytes(const Tally *tally, size_t overhead)
{
    return tally->row_bytes + tally->rows * overhead;
}

static bool drain_file(const Tally *whole, FILE *file, TallyVisit *visit, void *data,
                       GError **error)
{
    g_autoptr(Tally) tally = tally_new(whole->budget_bytes);
    tally->depth = whole->depth + 1;
    g_autoptr(GString) key = g_string_new(NULL);
    if (fflush(file) != 0 || fseek(file, 0, SEEK_SET) != 0)
        return scratch_fail(error);
    for (Record record; fread(&record, sizeof record, 1, file) == 1;) {
        g_string_set_size(key, record.key_size);
        if (fread(key->str, 1, key->len, file) != key->len)
            return scratch_fail(error);
        if (!add_entry(tally, slice_of(key->str, key->len), &record.entry, error))
            return false;
    }
    return ferror(file) ? scratch_fail(error) : tally_drain(tally, visit, data, error);
}

bool tally_drain(Tally *tally, TallyVisit *visit, void *data, GError **error)
{
    if (tally->spilled && !spill(tally, error))
        return false;
    for (guint i = 0; i < tally->entries->len; i++) {
        const TallyEntry *entry = &g_array_index(tally->entries, TallyEntry, i);
        if ((entry->doubts > 0 ||
             !rows_mark_equal(entry->marks[SIDE_SOURCE], entry->marks[SIDE_TARGET])) &&
            !visit(data, key_index_at(tally->keys, i), entry, error))
            return false;
    }
    release_memory(tally);
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (tally->files[i] && !drain_file(tally, tally->files[i], visit, data, error))
            return false;
        g_clear_pointer(&tally->files[i], fclose);
    }
    return true;
}
