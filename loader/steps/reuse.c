#include "loader/steps/reuse.h"

#include "lib/base/error.h"
#include "lib/rules/expression.h"

/* A partly copied table. Both are NULL if it has no key to place a row by. */
typedef struct {
    RangeKey *key;
    KeySpans *copied;
} Partial;

struct ChunkGate {
    const Ledger *ledger;
    const Inventory *inventory;
    GHashTable *checked;  /* TableName: the tables whose changes keep their foreign_key_checks */
    GHashTable *partials; /* TableName to Partial */
};

static bool has_timestamp_key(const TableDef *def)
{
    FOR_EACH (const KeyDef, key, def->keys) {
        for (guint k = 0; key->unique && k < key->parts->len; k++) {
            int column = g_array_index(key->parts, KeyPart, k).column;
            if (column >= 0 && table_def_column(def, (unsigned)column)->type == COLUMN_TIMESTAMP)
                return true;
        }
    }
    return false;
}

RangeKey *reuse_range_key(const Inventory *inventory, const SourceObject *table)
{
    /* For the user's condition the readers keep local time, in which an hour can come twice. */
    const SyncerOptions *subtask = &inventory->options->subtask;
    bool zoned = subtask->instance->copy.where && subtask->task->timezone;
    return table->in_snapshot && !(zoned && has_timestamp_key(table->def))
               ? range_key_new(table->def)
               : NULL;
}

static bool is_complete(const LedgerEntry *entry)
{
    g_autoptr(GArray) gaps = ledger_entry_gaps(entry);
    return gaps->len == 0;
}

static bool has_sound_bounds(const LedgerEntry *entry, const Inventory *inventory,
                             const SourceObject *table)
{
    const KeyRange *range = &g_array_index(entry->chunks, CopyChunk, 0).range;
    g_autoptr(RangeKey) key = reuse_range_key(inventory, table);
    return range_key_takes(key, range->after) && range_key_takes(key, range->through);
}

static ColumnMask columns_of(const RangeKey *key, const TableDef *def)
{
    ColumnMask mask = 0;
    for (unsigned i = 0; i < range_key_width(key); i++)
        mask |=
            column_mask_of((unsigned)table_def_find_column(def, range_key_column(key, i)->name));
    return mask;
}

/* NULL if the binlog can bring its chunks up to date. */
static const char *obstacle_to_patching(const LedgerEntry *entry, const Inventory *inventory,
                                        const SourceObject *table, Touch touch)
{
    const SyncerOptions *subtask = &inventory->options->subtask;
    if (subtask->instance->copy.where)
        return "it has changed, and the binlog cannot tell which rows `where` selects";
    /* Such a task's result is the source at one moment, whatever its filters. */
    if (subtask->task->mode == TASK_MODE_FULL &&
        rules_filter_rows(subtask->instance->rules, &table->name))
        return "it has changed, and the task's filters would drop some of the changes";
    if (is_complete(entry))
        return NULL;
    g_autoptr(RangeKey) key = reuse_range_key(inventory, table);
    if (!key)
        return "it has changed, and has no key to place its rows by";
    return touch.partial && ((touch.assigned | touch.unlogged) & columns_of(key, table->def))
               ? "its keys have changed, and the binlog holds only parts of the rows"
               : NULL;
}

/* It leaves cascades aside. */
static Reuse reuse_on(const LedgerEntry *entry, const Inventory *inventory, const History *history)
{
    const SourceObject *table = inventory_find(inventory, &entry->name);
    Touch touch = history ? history_of(history, &entry->name) : (Touch){0};
    if (touch_has_ddl(touch))
        return (Reuse){REUSE_REDEFINE, "DDL has changed it"};
    if (!table || table->kind != SOURCE_TABLE ||
        !table_name_equal(&table->target, &entry->target) ||
        g_strcmp0(table->fingerprint, entry->fingerprint) != 0)
        return (Reuse){REUSE_REDEFINE, "its definition, or what the task says of it, has changed"};
    if (ledger_entry_is_cut_short(entry))
        return (Reuse){REUSE_RECOPY, "its copy was cut short at no known row"};
    if (entry->chunks->len == 0)
        return (Reuse){REUSE_KEEP, NULL};
    const char *obstacle = NULL;
    if (!has_sound_bounds(entry, inventory, table))
        obstacle = "it was cut into chunks by a key whose ranges can miss rows";
    else if (!history)
        obstacle = "there is no binlog to bring its rows up to date";
    else if (touch.changed)
        obstacle = obstacle_to_patching(entry, inventory, table, touch);
    return (Reuse){obstacle ? REUSE_RECOPY : REUSE_KEEP, obstacle};
}

/* kept has the entries whose chunks stay. */
static bool follows_cascades(const LedgerEntry *entry, const Ledger *kept,
                             const Inventory *inventory, const CopyOrder *order,
                             const History *history)
{
    const SourceObject *table = inventory_find(inventory, &entry->name);
    g_autoptr(RangeKey) key = is_complete(entry) ? NULL : reuse_range_key(inventory, table);
    return copy_order_can_check(order, kept, &entry->name) &&
           (is_complete(entry) || (key && !copy_order_may_move_rows(order, table, key, history)));
}

/* Shards that share a target table are emptied together. */
static bool withdraw_emptied(const Ledger *ledger, GHashTable *reuses, Ledger *kept)
{
    g_autoptr(GHashTable) emptied = table_name_index_new();
    g_autoptr(GList) names = g_hash_table_get_keys(reuses);
    for (const GList *each = names; each; each = each->next) {
        LedgerEntry *entry = g_hash_table_lookup(ledger->entries, each->data);
        if (((Reuse *)g_hash_table_lookup(reuses, each->data))->kind != REUSE_KEEP)
            g_hash_table_add(emptied, &entry->target);
    }
    bool any = false;
    for (const GList *each = names; each; each = each->next) {
        const LedgerEntry *entry = g_hash_table_lookup(ledger->entries, each->data);
        if (g_hash_table_contains(emptied, &entry->target))
            any |= g_hash_table_remove(kept->entries, each->data);
    }
    return any;
}

GHashTable *reuse_decide(const Ledger *ledger, const Inventory *inventory, const CopyOrder *order,
                         const History *history)
{
    GHashTable *reuses = g_hash_table_new_full(table_name_hash, table_name_equal, NULL, g_free);
    g_autoptr(GHashTable) whole = table_name_index_new();
    Ledger kept = {.entries = whole};
    FOR_EACH_VALUE (LedgerEntry, entry, ledger->entries) {
        if (!ledger_entry_is_table(entry))
            continue;
        Reuse reuse = reuse_on(entry, inventory, history);
        g_hash_table_insert(reuses, &entry->name, g_memdup2(&reuse, sizeof reuse));
        g_hash_table_insert(whole, &entry->name, entry);
    }
    g_autoptr(GHashTable) cascaded = copy_order_find_cascaded(order, history);
    withdraw_emptied(ledger, reuses, &kept);
    do {
        FOR_EACH_VALUE (const LedgerEntry, entry, ledger->entries) {
            Reuse *reuse = g_hash_table_lookup(reuses, &entry->name);
            if (reuse && reuse->kind == REUSE_KEEP && entry->chunks->len > 0 &&
                g_hash_table_contains(cascaded, &entry->name) &&
                (inventory->options->subtask.instance->copy.where ||
                 !follows_cascades(entry, &kept, inventory, order, history)))
                *reuse = (Reuse){REUSE_RECOPY, "a foreign key may have changed its rows, "
                                               "which the binlog does not show"};
        }
    } while (withdraw_emptied(ledger, reuses, &kept));
    return reuses;
}

static void partial_free(Partial *partial)
{
    g_clear_pointer(&partial->copied, key_spans_free);
    range_key_free(partial->key);
    g_free(partial);
}

ChunkGate *chunk_gate_new(const Ledger *ledger, const Inventory *inventory, const CopyOrder *order,
                          Db *source)
{
    ChunkGate *gate = g_new0(ChunkGate, 1);
    gate->ledger = ledger;
    gate->inventory = inventory;
    gate->checked = table_name_index_new();
    gate->partials = g_hash_table_new_full(table_name_hash, table_name_equal, NULL,
                                           (GDestroyNotify)partial_free);
    FOR_EACH (SourceObject, object, inventory->objects) {
        const LedgerEntry *entry = g_hash_table_lookup(ledger->entries, &object->name);
        if (copy_order_can_check(order, ledger, &object->name))
            g_hash_table_add(gate->checked, &object->name);
        if (!entry || entry->chunks->len == 0 || is_complete(entry))
            continue;
        Partial *partial = g_new0(Partial, 1);
        g_hash_table_insert(gate->partials, &object->name, partial);
        partial->key = reuse_range_key(inventory, object);
        if (!partial->key)
            continue;
        partial->copied = key_spans_new(partial->key, source, &object->name);
        FOR_EACH_ELEMENT (CopyChunk, chunk, entry->chunks)
            key_spans_add(partial->copied, &chunk->range);
    }
    return gate;
}

void chunk_gate_free(ChunkGate *gate)
{
    g_hash_table_unref(gate->partials);
    g_hash_table_unref(gate->checked);
    g_free(gate);
}

static bool admit_table(void *data, const TableName *name, Admission *admission,
                        G_GNUC_UNUSED GError **error)
{
    const ChunkGate *gate = data;
    const LedgerEntry *entry = g_hash_table_lookup(gate->ledger->entries, name);
    if (!entry || entry->chunks->len == 0)
        *admission = ADMIT_NONE;
    else
        *admission = g_hash_table_contains(gate->partials, name) ? ADMIT_SOME_ROWS : ADMIT_ALL;
    return true;
}

static bool admit_row(void *data, const TableName *name, const TableMap *map,
                      G_GNUC_UNUSED const TableDef *def, const Cell *row, bool *admitted,
                      GError **error)
{
    const ChunkGate *gate = data;
    const Partial *partial = g_hash_table_lookup(gate->partials, name);
    if (!partial || !partial->key)
        return error_set(error, ERROR_COPY, "a row cannot be placed in the chunks of its table");
    g_autofree char *value = range_key_of_row(partial->key, map, row, error);
    return value && key_spans_hold(partial->copied, value, admitted, error);
}

static bool skips_foreign_keys(void *gate, const TableName *name)
{
    return !g_hash_table_contains(((const ChunkGate *)gate)->checked, name);
}

Gate chunk_gate_as_gate(ChunkGate *gate)
{
    return (Gate){.admit_table = admit_table,
                  .admit_row = admit_row,
                  .data = gate,
                  .shadows = gate->inventory->shadows,
                  .skips_foreign_keys = skips_foreign_keys};
}
