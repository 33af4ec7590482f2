#define XXH_INLINE_ALL
#include <stdlib.h>
#include <xxhash.h>

#include "checker/row/row.h"

typedef struct {
    uint32_t hash;   /* spares comparing most other keys */
    uint32_t number; /* a key's plus one, or 0 */
} KeySlot;

struct KeyIndex {
    GArray *keys; /* Slice */
    /* At most half are taken. NULL while the keys came in order, as a scan's mostly do. */
    KeySlot *slots;
    size_t slot_count;
};

KeyIndex *key_index_new(void)
{
    KeyIndex *index = g_new(KeyIndex, 1);
    *index = (KeyIndex){.keys = ARRAY_OF(Slice)};
    return index;
}

void key_index_free(KeyIndex *index)
{
    g_array_unref(index->keys);
    g_free(index->slots);
    g_free(index);
}

static uint32_t hash_of(Slice key)
{
    return (uint32_t)XXH3_64bits(key.data, key.size);
}

static KeySlot *find_slot(const KeyIndex *index, Slice key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        KeySlot *slot = &index->slots[at & (index->slot_count - 1)];
        if (slot->number == 0 ||
            (slot->hash == hash && slice_equal(key_index_at(index, slot->number - 1), key)))
            return slot;
    }
}

static void rehash(KeyIndex *index)
{
    g_free(index->slots);
    index->slot_count = (size_t)2 << g_bit_storage(index->keys->len);
    index->slots = g_new0(KeySlot, index->slot_count);
    for (unsigned i = 0; i < index->keys->len; i++) {
        uint32_t hash = hash_of(key_index_at(index, i));
        *find_slot(index, key_index_at(index, i), hash) = (KeySlot){hash, i + 1};
    }
}

static int compare_keys(const void *a, const void *b)
{
    const Slice *left = a, *right = b;
    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    return left->size ? memcmp(left->data, right->data, left->size) : 0;
}

static bool keeps_order(const KeyIndex *index, Slice key)
{
    guint count = index->keys->len;
    return !index->slots &&
           (count == 0 || compare_keys(&key, &g_array_index(index->keys, Slice, count - 1)) > 0);
}

unsigned key_index_add(KeyIndex *index, Slice key)
{
    if (keeps_order(index, key))
        return g_array_append_val(index->keys, key)->len - 1;
    if (index->keys->len >= index->slot_count / 2)
        rehash(index);
    uint32_t hash = hash_of(key);
    KeySlot *slot = find_slot(index, key, hash);
    if (slot->number == 0)
        *slot = (KeySlot){hash, g_array_append_val(index->keys, key)->len};
    return slot->number - 1;
}

int key_index_find(const KeyIndex *index, Slice key)
{
    if (index->slots)
        return (int)find_slot(index, key, hash_of(key))->number - 1;
    const Slice *keys = (const Slice *)index->keys->data;
    const Slice *found = keeps_order(index, key)
                             ? NULL
                             : bsearch(&key, keys, index->keys->len, sizeof key, compare_keys);
    return found ? (int)(found - keys) : -1;
}

unsigned key_index_count(const KeyIndex *index)
{
    return index->keys->len;
}

Slice key_index_at(const KeyIndex *index, unsigned number)
{
    return g_array_index(index->keys, Slice, number);
}
