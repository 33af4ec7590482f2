#include "loader/source/copy_order.h"

#include "lib/sql/definition/constraints.h"

struct CopyOrder {
    const Inventory *inventory;
    GHashTable *keys;      /* a child's TableName to its ForeignKey, in a GPtrArray */
    GHashTable *involved;  /* tables that a cascade reaches, and all that they refer to */
    GHashTable *unchecked; /* from copy_order_note_lost_cascade */
};

static GHashTable *name_set_new(void)
{
    return table_name_index_new();
}

/* Adds all that the table refers to, directly or not. In a cycle that includes itself. */
static void add_ancestors(const CopyOrder *order, const TableName *name, GHashTable *ancestors)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (g_ptr_array_add(open, (gpointer)name); open->len > 0;) {
        const GPtrArray *keys =
            g_hash_table_lookup(order->keys, g_ptr_array_steal_index(open, open->len - 1));
        FOR_EACH (ForeignKey, key, keys)
            if (g_hash_table_add(ancestors, &key->parent))
                g_ptr_array_add(open, &key->parent);
    }
}

CopyOrder *copy_order_new(const Inventory *inventory)
{
    CopyOrder *order = g_new0(CopyOrder, 1);
    *order = (CopyOrder){inventory,
                         g_hash_table_new_full(table_name_hash, table_name_equal, NULL,
                                               (GDestroyNotify)g_ptr_array_unref),
                         name_set_new(), name_set_new()};
    FOR_EACH_ELEMENT (ForeignKey, key, inventory->cascades) {
        if (!g_hash_table_contains(order->keys, &key->child))
            g_hash_table_insert(order->keys, &key->child, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(order->keys, &key->child), key);
    }
    FOR_EACH_ELEMENT (ForeignKey, key, inventory->cascades)
        if ((key->on_update || key->on_delete) && inventory_find(inventory, &key->child) &&
            g_hash_table_add(order->involved, &key->child))
            add_ancestors(order, &key->child, order->involved);
    return order;
}

void copy_order_free(CopyOrder *order)
{
    g_hash_table_unref(order->unchecked);
    g_hash_table_unref(order->involved);
    g_hash_table_unref(order->keys);
    g_free(order);
}

GPtrArray *copy_order_list_earlier(const CopyOrder *order, const TableName *name)
{
    GPtrArray *earlier = g_ptr_array_new();
    if (!g_hash_table_contains(order->involved, name))
        return earlier;
    g_autoptr(GHashTable) own = name_set_new();
    add_ancestors(order, name, own);
    bool is_in_cycle = g_hash_table_contains(own, name);
    FOR_EACH_KEY (TableName, ancestor, own) {
        g_autoptr(GHashTable) theirs = name_set_new();
        if (is_in_cycle)
            add_ancestors(order, ancestor, theirs);
        if (!g_hash_table_contains(theirs, name))
            g_ptr_array_add(earlier, ancestor);
    }
    return earlier;
}

void copy_order_note_lost_cascade(CopyOrder *order, const TableName *parent)
{
    g_hash_table_add(order->unchecked, (gpointer)parent);
}

bool copy_order_can_check(const CopyOrder *order, const Ledger *ledger, const TableName *name)
{
    if (!g_hash_table_contains(order->involved, name) ||
        g_hash_table_contains(order->unchecked, name))
        return false;
    g_autoptr(GHashTable) above = name_set_new();
    add_ancestors(order, name, above);
    FOR_EACH_KEY (const TableName, ancestor, above)
        if (!ledger_has_all_of(ledger, ancestor) ||
            g_hash_table_contains(order->unchecked, ancestor))
            return false;
    return true;
}

GHashTable *copy_order_find_cascaded(const CopyOrder *order, const History *history)
{
    const GArray *keys = order->inventory->cascades;
    GHashTable *cascaded = name_set_new();
    for (bool grew = history != NULL; grew;) {
        grew = false;
        FOR_EACH_ELEMENT (ForeignKey, cascade, keys) {
            Touch parent = history_of(history, &cascade->parent);
            /* After DDL, the parent's changes may be logged under another name. */
            bool passed_on =
                touch_has_ddl(parent) || g_hash_table_contains(cascaded, &cascade->parent);
            if ((cascade->on_update && (parent.updated || passed_on)) ||
                (cascade->on_delete && (parent.deleted || passed_on)))
                grew |= g_hash_table_add(cascaded, &cascade->child);
        }
    }
    return cascaded;
}

/* Whether an update has changed one of the columns that a foreign key refers to. */
static bool has_changed_key(const CopyOrder *order, const TableName *name, const GPtrArray *columns,
                            const History *history)
{
    const SourceObject *parent = inventory_find(order->inventory, name);
    Touch touch = history_of(history, name);
    if (!parent || !parent->def || columns->len == 0)
        return touch.updated;
    for (guint i = 0; i < columns->len; i++) {
        int column = table_def_find_column(parent->def, columns->pdata[i]);
        if (column < 0 ? touch.updated : (touch.assigned & column_mask_of((unsigned)column)) != 0)
            return true;
    }
    return false;
}

static bool shares_column(const Constraint *constraint, const RangeKey *key)
{
    for (guint i = 0; i < constraint->parts->len; i++)
        for (unsigned k = 0; k < range_key_width(key); k++)
            if (name_equal(constraint_part(constraint, i)->column, range_key_column(key, k)->name))
                return true;
    return false;
}

/* Whether an update of the table's parent in that key, or of one further up, changes the table. */
static bool passes_key_on(const CopyOrder *order, const SourceObject *table, const RangeKey *key,
                          const History *history, GHashTable *above)
{
    const GPtrArray *keys = g_hash_table_lookup(order->keys, &table->name);
    SqlContext context = inventory_context(order->inventory, table);
    g_autoptr(GPtrArray) constraints =
        keys ? constraints_parse(table->text, &context, NULL, NULL) : NULL;
    FOR_EACH (ForeignKey, foreign, keys) {
        bool is_found = false;
        for (guint k = 0; foreign->on_update && constraints && k < constraints->len; k++) {
            const Constraint *constraint = constraints->pdata[k];
            if (constraint->kind != CONSTRAINT_FOREIGN ||
                !name_equal(constraint->parent.table, foreign->parent.table))
                continue;
            is_found = true;
            if (key && !shares_column(constraint, key))
                continue;
            g_hash_table_add(above, &foreign->parent);
            if (has_changed_key(order, &foreign->parent, constraint->parent_columns, history))
                return true;
        }
        if (foreign->on_update && !is_found)
            return true;
    }
    return false;
}

bool copy_order_may_move_rows(const CopyOrder *order, const SourceObject *table,
                              const RangeKey *key, const History *history)
{
    g_autoptr(GHashTable) above = name_set_new();
    if (passes_key_on(order, table, key, history, above))
        return true;
    g_autoptr(GList) parents = g_hash_table_get_keys(above);
    for (const GList *each = parents; each; each = each->next)
        add_ancestors(order, each->data, above);
    g_autoptr(GList) all = g_hash_table_get_keys(above);
    for (const GList *each = all; each; each = each->next) {
        const SourceObject *ancestor = inventory_find(order->inventory, each->data);
        if (!ancestor || !ancestor->text || passes_key_on(order, ancestor, NULL, history, above))
            return true;
    }
    return false;
}
