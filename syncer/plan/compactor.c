#include "syncer/plan/compactor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "target/row/row_sql.h"

typedef struct {
    uint32_t hash;
    uint32_t row; /* an index plus 1; 0 if the slot is free */
} CompactorSlot;

/* What is kept beside a NetRow, and out of the slots so that they fit a cache. */
typedef struct {
    const Cell *identity;  /* any image of the row */
    const Binding *writer; /* of its last change */
} NetRowOrigin;

struct Compactor {
    GArray *rows;
    GArray *key_updates;
    Grouping *grouping;
    KeyHasher *hasher;
    CompactorSlot *slots;
    size_t mask;
    NetRowOrigin *traces;
};

Compactor *compactor_new(GArray *rows, GArray *key_updates, Grouping *grouping, KeyHasher *hasher,
                         size_t changes)
{
    Compactor *compactor = g_new0(Compactor, 1);
    size_t size = (size_t)1 << g_bit_storage(changes * 2);
    *compactor = (Compactor){rows,
                             key_updates,
                             grouping,
                             hasher,
                             g_new0(CompactorSlot, size),
                             size - 1,
                             g_new(NetRowOrigin, changes)};
    return compactor;
}

void compactor_free(Compactor *compactor)
{
    g_free(compactor->slots);
    g_free(compactor->traces);
    g_free(compactor);
}

static uint64_t hash_cells(const Binding *binding, const GArray *cells, const Cell *row)
{
    uint64_t hash = XXH3_64bits(&binding->target->id, sizeof binding->target->id);
    for (guint i = 0; i < cells->len; i++) {
        const Cell *cell = &row[g_array_index(cells, unsigned, i)];
        hash = XXH3_64bits_withSeed(cell->data, cell->size, hash);
    }
    return hash;
}

static uint64_t order_of(const BoundColumn *column, const Cell *cell)
{
    Slice bytes = cell_bytes(cell);
    switch (column->encoding->type) {
    case CELL_INTEGER:
        return slice_little_endian(bytes) ^
               (column->source->is_unsigned ? 0 : (uint64_t)1 << (MAX(bytes.size, 1) * 8 - 1));
    case CELL_DATE:
    case CELL_ENUM:
        return slice_little_endian(bytes);
    default: {
        uint8_t prefix[sizeof(uint64_t)] = {0};
        if (bytes.size > 0)
            memcpy(prefix, bytes.data, MIN(bytes.size, sizeof prefix));
        return slice_big_endian(slice_of(prefix, sizeof prefix));
    }
    }
}

/* A row met for the first time is taken to be as this image says: there if exists. NULL if it is
 * there as another shard's, which a net effect would hide. */
static NetRow *find_row(Compactor *compactor, const Change *change, const Cell *image, bool exists)
{
    const Binding *binding = change->binding;
    const GArray *identity = binding_key(binding, 0)->inputs;
    uint64_t hash = hash_cells(binding, identity, image);
    size_t index = hash & compactor->mask;
    for (; compactor->slots[index].row; index = (index + 1) & compactor->mask) {
        const CompactorSlot *slot = &compactor->slots[index];
        if (slot->hash != (uint32_t)(hash >> 32))
            continue;
        NetRow *row = &g_array_index(compactor->rows, NetRow, slot->row - 1);
        NetRowOrigin *trace = &compactor->traces[slot->row - 1];
        if (row->binding->target == binding->target &&
            cells_equal(identity, trace->identity, image)) {
            grouping_join(compactor->grouping, row->transaction, change->transaction);
            bool foreign = row->current && trace->writer != binding;
            trace->writer = binding;
            return foreign ? NULL : row;
        }
    }
    NetRow row = {.binding = binding, .transaction = change->transaction};
    row.original = row.current = exists ? image : NULL;
    for (guint i = 0; i < MIN(identity->len, G_N_ELEMENTS(row.order)); i++) {
        unsigned cell = g_array_index(identity, unsigned, i);
        row.order[i] = order_of(binding_column(binding, cell), &image[cell]);
    }
    compactor->traces[compactor->rows->len] = (NetRowOrigin){image, binding};
    g_array_append_val(compactor->rows, row);
    compactor->slots[index] = (CompactorSlot){(uint32_t)(hash >> 32), compactor->rows->len};
    return &g_array_index(compactor->rows, NetRow, compactor->rows->len - 1);
}

static void touch_key(Compactor *compactor, const Change *change, unsigned index, const Cell *image)
{
    uint64_t hash = 0;
    if (key_hash_unique(compactor->hasher, change->binding, index, image, &hash))
        grouping_touch(compactor->grouping, change->transaction, hash);
}

/* Only taking or freeing a key's value can collide with another row. */
static void touch_keys(Compactor *compactor, const Change *change)
{
    const Binding *binding = change->binding;
    bool same_row = change->before && change->after;
    for (guint i = binding_key(binding, 0)->exact ? 1 : 0; i < binding->keys->len; i++) {
        if (same_row && cells_equal(binding_key(binding, i)->inputs, change->before, change->after))
            continue;
        if (change->before)
            touch_key(compactor, change, i, change->before);
        if (change->after)
            touch_key(compactor, change, i, change->after);
    }
}

bool compactor_takes(const Change *change)
{
    const Binding *binding = change->binding;
    if (!binding->has_identity || !binding->target->transactional || change->partial ||
        change->may_be_gone || change->tolerant)
        return false;
    if ((change->before && !row_sql_has_identity(binding, change->before)) ||
        (change->after && binding_row_has_enum_error(binding, change->after)))
        return false;
    if (!change->before || !change->after)
        return true;
    /* Only an UPDATE changes an identity. An upsert would try the defaults of the columns that only
     * the target has in its unique keys. */
    return binding->has_extras
               ? binding_keys_equal(binding, change->before, change->after)
               : cells_equal(binding_key(binding, 0)->inputs, change->before, change->after);
}

bool compactor_add(Compactor *compactor, const Change *change)
{
    touch_keys(compactor, change);
    bool exists = change->before != NULL;
    NetRow *row = find_row(compactor, change, exists ? change->before : change->after, exists);
    if (!row || exists != (row->current != NULL))
        return false;
    row->current = change->after;
    row->reborn |= !change->after;
    if (exists && change->after && change->binding->keys->len > 1 &&
        !binding_keys_equal(change->binding, change->before, change->after)) {
        KeyUpdate update = {(guint)(row - (NetRow *)compactor->rows->data), change->after};
        g_array_append_val(compactor->key_updates, update);
        row->rekeyed = true;
    }
    return true;
}
