#include "syncer/plan/key_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "target/row/text_fold.h"

typedef enum {
    STYLE_NONE,
    STYLE_INTEGER,
    STYLE_TEXT,
    STYLE_BINARY,
    STYLE_ENCODED, /* bytes that compare only with those of a binding of the same shape */
} Style;

/* A column of a unique key. The foreign keys that refer to it share it. */
typedef struct {
    uint64_t id;
    Style style;
    uint64_t shape;
} Domain;

typedef struct {
    Domain *domain;
    const BoundColumn *column; /* NULL if the source lacks it */
    TextFold fold;
} HashedKeyPart;

struct KeyHasher {
    const Batch *batch;
    GHashTable *domains; /* by ID */
    /* A Binding to a GPtrArray with a GArray of HashedKeyPart for each key, and then for each
     * reference. NULL until the first hash is asked for. */
    GHashTable *recipes;
};

KeyHasher *key_hasher_new(const Batch *batch)
{
    KeyHasher *hasher = g_new(KeyHasher, 1);
    *hasher =
        (KeyHasher){batch, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free), NULL};
    return hasher;
}

void key_hasher_free(KeyHasher *hasher)
{
    g_clear_pointer(&hasher->recipes, g_hash_table_unref);
    g_hash_table_unref(hasher->domains);
    g_free(hasher);
}

static Style style_of(const BoundColumn *column)
{
    if (!column)
        return STYLE_NONE;
    if (text_fold_of(column) != FOLD_NONE)
        return STYLE_TEXT;
    if (!bound_column_compares_as_bytes(column))
        return STYLE_NONE;
    CellType type = column->encoding->type;
    return type == CELL_INTEGER                        ? STYLE_INTEGER
           : type == CELL_CHAR || type == CELL_VARCHAR ? STYLE_BINARY
                                                       : STYLE_ENCODED;
}

static const BoundColumn *find_column(const Binding *binding, const char *name)
{
    for (guint i = 0; i < binding->columns->len; i++)
        if (name_equal(binding_column(binding, i)->target->name, name))
            return binding_column(binding, i);
    return NULL;
}

/* The binding's column own holds values of the column name in table. */
static void add_part(KeyHasher *hasher, GArray *parts, const Binding *binding, const char *own,
                     const TableName *table, const char *name, bool is_whole)
{
    const BoundColumn *column = find_column(binding, own);
    Style style = is_whole ? style_of(column) : STYLE_NONE;
    g_autofree char *folded = name_fold(name);
    uint64_t id = XXH3_64bits_withSeed(folded, strlen(folded), table_name_hash(table));
    Domain *domain = g_hash_table_lookup(hasher->domains, &id);
    if (!domain) {
        domain = g_memdup2(&(Domain){id, style, binding->shape}, sizeof *domain);
        g_hash_table_insert(hasher->domains, &domain->id, domain);
    }
    if (domain->style != style || (style == STYLE_ENCODED && domain->shape != binding->shape))
        domain->style = STYLE_NONE;
    HashedKeyPart part = {domain, column && !column->target->generated ? column : NULL,
                          style == STYLE_TEXT ? text_fold_of(column) : FOLD_NONE};
    g_array_append_val(parts, part);
}

static GArray *add_key(GPtrArray *recipe)
{
    GArray *parts = ARRAY_OF(HashedKeyPart);
    g_ptr_array_add(recipe, parts);
    return parts;
}

static GPtrArray *recipe_new(KeyHasher *hasher, const Binding *binding)
{
    const TargetTable *table = binding->target;
    GPtrArray *recipe = POINTERS_FREED_BY(g_array_unref);
    for (guint i = 0; i < binding->keys->len; i++) {
        const GArray *defs = binding_key(binding, i)->def->parts;
        GArray *parts = add_key(recipe);
        for (guint k = 0; k < defs->len; k++) {
            KeyPart def = g_array_index(defs, KeyPart, k);
            const char *name =
                def.column < 0 ? "" : table_def_column(table->def, (unsigned)def.column)->name;
            add_part(hasher, parts, binding, name, &table->stored_name, name, !def.prefix);
        }
    }
    FOR_EACH (const ForeignKeyColumns, reference, table->references) {
        GArray *parts = add_key(recipe);
        for (guint k = 0; k < reference->columns->len; k++)
            add_part(hasher, parts, binding, reference->columns->pdata[k], &reference->parent,
                     reference->parent_columns->pdata[k], true);
    }
    return recipe;
}

static void check_texts(const GPtrArray *recipe, const Cell *image)
{
    for (guint i = 0; image && i < recipe->len; i++) {
        const GArray *parts = recipe->pdata[i];
        FOR_EACH_ELEMENT (const HashedKeyPart, part, parts) {
            uint64_t hash = 0;
            if (part->domain->style == STYLE_TEXT &&
                !text_fold_hash(part->fold, cell_bytes(&image[part->column->cell]), &hash))
                part->domain->style = STYLE_NONE;
        }
    }
}

static void classify_batch(KeyHasher *hasher)
{
    hasher->recipes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH_ELEMENT (const Change, change, hasher->batch->changes) {
        if (!change->binding)
            continue;
        GPtrArray *recipe = g_hash_table_lookup(hasher->recipes, change->binding);
        if (!recipe) {
            recipe = recipe_new(hasher, change->binding);
            g_hash_table_insert(hasher->recipes, (gpointer)change->binding, recipe);
        }
        check_texts(recipe, change->before);
        check_texts(recipe, change->after);
    }
}

static uint64_t value_of(const HashedKeyPart *part, Slice bytes)
{
    uint64_t value = 0;
    switch (part->domain->style) {
    case STYLE_NONE:
        break;
    case STYLE_INTEGER:
        value = slice_little_endian(bytes);
        if (!part->column->source->is_unsigned && bytes.size > 0 && bytes.size < sizeof value &&
            bytes.data[bytes.size - 1] >= 0x80)
            value |= UINT64_MAX << bytes.size * 8;
        break;
    case STYLE_TEXT:
        text_fold_hash(part->fold, bytes, &value);
        break;
    case STYLE_BINARY: /* BINARY pads with zeros */
        while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
            bytes.size--;
        return XXH3_64bits(bytes.data, bytes.size);
    case STYLE_ENCODED:
        return XXH3_64bits(bytes.data, bytes.size);
    }
    return value;
}

/* A sum, since a foreign key may name the parent's columns in another order than its key. */
bool key_hash_unique(KeyHasher *hasher, const Binding *binding, unsigned index, const Cell *image,
                     uint64_t *hash)
{
    if (!hasher->recipes)
        classify_batch(hasher);
    const GPtrArray *recipe = g_hash_table_lookup(hasher->recipes, binding);
    const GArray *parts = recipe->pdata[index];
    *hash = 0;
    FOR_EACH_ELEMENT (const HashedKeyPart, part, parts) {
        const Cell *cell = part->column ? &image[part->column->cell] : NULL;
        if (cell && cell->state == CELL_NULL)
            return false;
        uint64_t value = cell ? value_of(part, cell_bytes(cell)) : 0;
        *hash += XXH3_64bits_withSeed(&value, sizeof value, part->domain->id);
    }
    return true;
}

bool key_hash_reference(KeyHasher *hasher, const Binding *binding, unsigned index,
                        const Cell *image, uint64_t *hash)
{
    return key_hash_unique(hasher, binding, binding->keys->len + index, image, hash);
}
