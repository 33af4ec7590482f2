#include "checker/row/row.h"

#include "checker/row/json_hash.h"
#include "checker/row/value.h"

/* A key is its values, each after its length. */
typedef uint32_t KeyLength;
#define NULL_LENGTH UINT32_MAX

static KeyLength length_of(Slice value)
{
    return GUINT32_TO_LE(value.data ? (KeyLength)value.size : NULL_LENGTH);
}

static XXH128_hash_t hash_value(const CheckColumn *column, Slice value, Arena *arena)
{
    XXH128_hash_t hash = {0, 0};
    if (value.data && !(column->form == FORM_JSON && json_hash(value, arena, &hash)))
        hash = XXH3_128bits(value.data, value.size);
    hash.low64 += value_has_typed_strings(column, value);
    return hash;
}

Slice row_key_of(const CheckTable *table, const Slice *values, Arena *arena)
{
    size_t size = 0;
    for (unsigned i = 0; i < table->key->len; i++)
        size += sizeof(KeyLength) + values[check_table_key_column(table, i)].size;
    uint8_t *key = arena_alloc(arena, size), *end = key;
    for (unsigned i = 0; i < table->key->len; i++) {
        Slice value = values[check_table_key_column(table, i)];
        KeyLength length = length_of(value);
        end = mempcpy(end, &length, sizeof length);
        if (value.data)
            end = mempcpy(end, value.data, value.size);
    }
    return slice_of(key, size);
}

Slice row_key_next(ByteReader *key)
{
    uint64_t length = byte_reader_le(key, sizeof(KeyLength));
    return length == NULL_LENGTH ? (Slice){0} : byte_reader_take(key, length);
}

static bool map_value(const TablePart *part, Slice *value, Arena *arena, GError **error)
{
    g_autoptr(GString) mapped = g_string_new(NULL);
    if (!column_mapping_apply(part->mapping, *value, mapped, error))
        return false;
    *value = arena_copy(arena, slice_of(mapped->str, mapped->len));
    return true;
}

Row *row_from_wire(const CheckTable *table, const TablePart *part, const Slice *wire,
                   unsigned count, Arena *arena, GError **error)
{
    Row *row = arena_alloc(arena, sizeof *row);
    *row = (Row){.part = part, .values = arena_alloc(arena, count * sizeof(Slice)), .count = count};
    XXH128_hash_t *hashes = arena_alloc(arena, table->compared_count * sizeof *hashes);
    for (unsigned i = 0; i < count; i++) {
        Slice value = wire[i].data ? wire[i] : (Slice){0};
        if (value.data && part->columns[i].mapped && !map_value(part, &value, arena, error))
            return NULL;
        if (value.data)
            value = value_from_wire(&table->columns[i], part->columns[i].def, value, arena);
        if (i < table->compared_count)
            hashes[i] = hash_value(&table->columns[i], value, arena);
        row->values[i] = value;
        row->size += value.size;
    }
    XXH128_hash_t hash = XXH3_128bits(hashes, table->compared_count * sizeof *hashes);
    row->hash = hash.low64;
    row->key = check_table_is_keyless(table) ? arena_copy(arena, slice_of(&hash, sizeof hash))
                                             : row_key_of(table, row->values, arena);
    return row;
}

Row *row_copy(const Row *row, Arena *arena)
{
    Row *copy = arena_alloc(arena, sizeof *copy);
    *copy = *row;
    copy->next = NULL;
    copy->key = arena_copy(arena, row->key);
    copy->values = arena_array(arena, Slice, row->count);
    for (unsigned i = 0; i < row->count; i++)
        if (row->values[i].data)
            copy->values[i] = arena_copy(arena, row->values[i]);
    return copy;
}

/* The Row with its pointers, its key, and then each value after its length. */
void row_pack(const Row *row, GString *packed)
{
    g_string_append_len(packed, (const char *)row, sizeof *row);
    g_string_append_len(packed, (const char *)row->key.data, (gssize)row->key.size);
    for (unsigned i = 0; i < row->count; i++) {
        KeyLength length = length_of(row->values[i]);
        g_string_append_len(packed, (const char *)&length, sizeof length);
        g_string_append_len(packed, (const char *)row->values[i].data, (gssize)row->values[i].size);
    }
}

Row *row_unpack(Slice packed, Arena *arena)
{
    ByteReader reader = byte_reader_of(packed);
    Row *row = arena_alloc(arena, sizeof *row);
    memcpy(row, byte_reader_take(&reader, sizeof *row).data, sizeof *row);
    row->key = byte_reader_take(&reader, row->key.size);
    row->values = arena_array(arena, Slice, row->count);
    for (unsigned i = 0; i < row->count; i++)
        row->values[i] = row_key_next(&reader);
    return row;
}

bool row_values_equal(const CheckTable *table, unsigned column, const Row *a, const Row *b)
{
    if (!part_column_is_supplied(&a->part->columns[column]) ||
        !part_column_is_supplied(&b->part->columns[column]))
        return true;
    Slice first = a->values[column], second = b->values[column];
    if (!first.data || !second.data || slice_equal(first, second))
        return !first.data == !second.data;
    if (table->columns[column].form != FORM_JSON)
        return false;
    g_autoptr(Arena) arena = arena_new();
    return XXH128_isEqual(hash_value(&table->columns[column], first, arena),
                          hash_value(&table->columns[column], second, arena));
}

void row_list_add(RowList *list, const Row *row, Arena *arena)
{
    enum {
        MAX_LISTED = 1024 /* of a key that is not unique on this side */
    };
    list->mark.count++;
    list->mark.sum += row->hash;
    Row **end = &list->first;
    for (unsigned listed = 0; *end; end = &(*end)->next)
        if (((*end)->hash == row->hash && (*end)->part == row->part) || ++listed == MAX_LISTED)
            return;
    *end = row_copy(row, arena);
}
