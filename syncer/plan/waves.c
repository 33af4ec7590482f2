#include "syncer/plan/waves.h"

#include "syncer/plan/compactor.h"

/* One table, or all that are linked by foreign keys. */
typedef struct {
    bool has_late;   /* it has a change in the second wave */
    bool is_blocked; /* such a change has unknown dependencies, so all later ones follow */
} TableFamily;

typedef struct {
    TableFamily *family;
    uint64_t shape;
    bool is_opaque;   /* its rows do not show all that they depend on */
    bool is_unranked; /* a row's parent may be in its own table, or in a later one */
} TableFacts;

typedef struct {
    KeyHasher *hasher;
    GHashTable *tables;   /* TargetTable to TableFacts */
    GHashTable *families; /* a number to TableFamily */
    GHashTable *second_wave_keys;
} Splitter;

static const Change *change_at(const Batch *batch, guint index)
{
    return &g_array_index(batch->changes, Change, index);
}

static bool is_key_of(const ForeignKeyColumns *reference, const TableDef *table, const KeyDef *key)
{
    const GPtrArray *names = reference->parent_columns;
    bool same = key->parts->len == names->len;
    for (guint i = 0; same && i < names->len; i++) {
        KeyPart part = g_array_index(key->parts, KeyPart, i);
        same = part.column >= 0 && part.column == table_def_find_column(table, names->pdata[i]);
    }
    return same;
}

/* The binding's key that a child refers to; NULL if InnoDB has let it refer to a plain index. */
static const BoundKey *find_referenced(const Binding *binding, const ForeignKeyColumns *reference)
{
    for (guint i = 0; i < binding->keys->len; i++)
        if (is_key_of(reference, binding->target->def, binding_key(binding, i)->def))
            return binding_key(binding, i);
    return NULL;
}

static void describe_foreign_keys(const Binding *binding, TableFacts *facts)
{
    const TargetTable *table = binding->target;
    facts->is_opaque =
        !table->references || !table->referrers || table->has_triggers || binding->has_extras;
    facts->is_unranked = table->fk_group.rank == 0;
    for (guint i = 0; !facts->is_opaque && i < table->referrers->len; i++)
        facts->is_opaque = !find_referenced(binding, table->referrers->pdata[i]);
    for (guint i = 0; !facts->is_opaque && i < table->references->len; i++)
        facts->is_unranked |= table_name_equal(
            &((const ForeignKeyColumns *)table->references->pdata[i])->parent, &table->stored_name);
}

static const TableFacts *facts_of(Splitter *splitter, const Binding *binding)
{
    const TargetTable *table = binding->target;
    TableFacts *facts = g_hash_table_lookup(splitter->tables, table);
    if (facts)
        return facts;
    gpointer number = GSIZE_TO_POINTER(grouping_key_of_table(table));
    if (!g_hash_table_contains(splitter->families, number))
        g_hash_table_insert(splitter->families, number, g_new0(TableFamily, 1));
    facts = g_new0(TableFacts, 1);
    facts->family = g_hash_table_lookup(splitter->families, number);
    facts->shape = binding->shape;
    if (table->fk_group.group)
        describe_foreign_keys(binding, facts);
    g_hash_table_insert(splitter->tables, (gpointer)table, facts);
    return facts;
}

static bool changes_referenced_key(const Change *change)
{
    const Binding *binding = change->binding;
    const GPtrArray *referrers = binding->target->referrers;
    if (!change->before || !change->after ||
        binding_keys_equal(binding, change->before, change->after))
        return false;
    for (guint i = 0; i < referrers->len; i++)
        if (!cells_equal(find_referenced(binding, referrers->pdata[i])->inputs, change->before,
                         change->after))
            return true;
    return false;
}

static bool is_opaque(const Change *change, const TableFacts *facts)
{
    if (facts->is_opaque || facts->shape != change->binding->shape || !compactor_takes(change))
        return true;
    return change->binding->target->fk_group.group &&
           (!change->foreign_key_checks || changes_referenced_key(change));
}

/* A lane sends updates of unique keys before its inserts, one of which may be the row's parent. */
static bool needs_source_order(const Change *change, const TableFacts *facts)
{
    const Binding *binding = change->binding;
    const TargetTable *table = binding->target;
    if (facts->is_unranked)
        return true;
    if (!change->after)
        return table->referrers->len > 0;
    return change->before && table->references->len > 0 &&
           !binding_keys_equal(binding, change->before, change->after);
}

typedef bool (*KeyVisitor)(GHashTable *keys, gconstpointer key);

static bool is_among(GHashTable *keys, gconstpointer key)
{
    return g_hash_table_contains(keys, key);
}

static bool add_to(GHashTable *keys, gconstpointer key)
{
    g_hash_table_add(keys, (gpointer)key);
    return false;
}

/* Visits the row's values of its unique keys, until visit returns true. */
static bool visit_keys(KeyHasher *hasher, const Change *change, KeyVisitor visit, GHashTable *keys)
{
    const Cell *images[] = {change->before, change->after};
    for (guint i = 0; i < change->binding->keys->len * 2; i++) {
        uint64_t hash = 0;
        if (images[i % 2] &&
            key_hash_unique(hasher, change->binding, i / 2, images[i % 2], &hash) &&
            visit(keys, GSIZE_TO_POINTER(hash)))
            return true;
    }
    return false;
}

static bool has_late_parent(const Splitter *splitter, const Change *change)
{
    for (guint i = 0; change->after && i < change->binding->target->references->len; i++) {
        uint64_t hash = 0;
        if (key_hash_reference(splitter->hasher, change->binding, i, change->after, &hash) &&
            g_hash_table_contains(splitter->second_wave_keys, GSIZE_TO_POINTER(hash)))
            return true;
    }
    return false;
}

static bool must_be_late(Splitter *splitter, const Change *change)
{
    const TableFacts *facts = facts_of(splitter, change->binding);
    bool is_linked = change->binding->target->fk_group.group != 0;
    if (facts->family->is_blocked)
        return true;
    if (is_opaque(change, facts))
        return is_linked || facts->family->has_late;
    if (is_linked && needs_source_order(change, facts))
        return true;
    return facts->family->has_late &&
           (visit_keys(splitter->hasher, change, is_among, splitter->second_wave_keys) ||
            (is_linked && has_late_parent(splitter, change)));
}

static void note_late(Splitter *splitter, const Change *change)
{
    const TableFacts *facts = facts_of(splitter, change->binding);
    facts->family->has_late = true;
    facts->family->is_blocked |= is_opaque(change, facts);
    if (!facts->family->is_blocked)
        visit_keys(splitter->hasher, change, add_to, splitter->second_wave_keys);
}

static bool may_split(const Batch *batch)
{
    bool has_foreign_keys = false;
    for (guint i = 0; i < batch->changes->len; i++) {
        const Binding *binding = change_at(batch, i)->binding;
        if (!binding || !binding->target->transactional || binding->target->is_union)
            return false;
        has_foreign_keys |= binding->target->fk_group.group != 0;
    }
    return has_foreign_keys;
}

bool *waves_split(const Batch *batch, KeyHasher *hasher)
{
    if (batch->idempotent || batch->row_by_row || batch->keeps_fk_order || !may_split(batch))
        return NULL;
    g_autoptr(GHashTable) tables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) families = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) second_wave_keys = g_hash_table_new(NULL, NULL);
    Splitter splitter = {hasher, tables, families, second_wave_keys};
    g_autofree bool *is_late = g_new0(bool, batch->transactions->len);
    guint count = batch->changes->len, late_changes = 0;
    for (guint first = 0, end = 0; first < count; first = end) {
        uint32_t transaction = change_at(batch, first)->transaction;
        for (; end < count && change_at(batch, end)->transaction == transaction; end++)
            is_late[transaction] =
                is_late[transaction] || must_be_late(&splitter, change_at(batch, end));
        for (guint i = first; is_late[transaction] && i < end; i++, late_changes++)
            note_late(&splitter, change_at(batch, i));
        if (late_changes > count / 2)
            return NULL;
    }
    return g_steal_pointer(&is_late);
}

void waves_join_families(const Batch *batch, const bool *is_late, KeyHasher *hasher,
                         Grouping *grouping)
{
    FOR_EACH_ELEMENT (const Change, change, batch->changes) {
        const Binding *binding = change->binding;
        if (is_late[change->transaction] || !binding->target->fk_group.group ||
            binding->target->referrers->len == 0)
            continue;
        for (guint k = 0; k < binding->keys->len; k++) {
            uint64_t hash = 0;
            if (key_hash_unique(hasher, binding, k, change->after, &hash))
                grouping_touch(grouping, change->transaction, hash);
        }
    }
    FOR_EACH_ELEMENT (const Change, change, batch->changes) {
        const Binding *binding = change->binding;
        if (is_late[change->transaction] || !binding->target->fk_group.group || !change->after)
            continue;
        for (guint k = 0; k < binding->target->references->len; k++) {
            uint64_t hash = 0;
            if (key_hash_reference(hasher, binding, k, change->after, &hash))
                grouping_follow(grouping, change->transaction, hash);
        }
    }
}
