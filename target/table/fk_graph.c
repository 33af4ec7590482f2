#include "target/table/fk_graph.h"

typedef struct {
    GPtrArray *described; /* Reference */
    unsigned count;
} References;

typedef struct Node Node;
struct Node {
    Node *leader; /* union-find */
    unsigned number;
    bool has_triggers;
    GPtrArray *children;
    uint64_t children_digest;
    unsigned unranked_parents;
    unsigned rank;
    References own;
    References inbound;
};

struct Ties {
    GHashTable *nodes; /* TableName to Node */
    Node *first_with_triggers;
};

static void reference_clear(void *data)
{
    Reference *reference = data;
    table_name_clear(&reference->parent);
    g_ptr_array_unref(reference->columns);
    g_ptr_array_unref(reference->parent_columns);
}

static void reference_release(void *reference)
{
    g_atomic_rc_box_release_full(reference, reference_clear);
}

static void node_free(Node *node)
{
    g_ptr_array_unref(node->own.described);
    g_ptr_array_unref(node->inbound.described);
    g_ptr_array_unref(node->children);
    g_free(node);
}

Ties *ties_new(void)
{
    Ties *ties = g_new0(Ties, 1);
    ties->nodes = table_name_map_new((GDestroyNotify)node_free);
    return ties;
}

void ties_free(Ties *ties)
{
    if (!ties)
        return;
    g_hash_table_unref(ties->nodes);
    g_free(ties);
}

static Node *node_of(Ties *ties, const TableName *name)
{
    Node *node = g_hash_table_lookup(ties->nodes, name);
    if (node)
        return node;
    node = g_new(Node, 1);
    *node = (Node){.leader = node,
                   .number = g_hash_table_size(ties->nodes) + 1,
                   .children = g_ptr_array_new(),
                   .rank = 1,
                   .own.described = g_ptr_array_new_with_free_func(reference_release),
                   .inbound.described = g_ptr_array_new_with_free_func(reference_release)};
    g_hash_table_insert(ties->nodes, table_name_copy(name), node);
    return node;
}

static Node *root_of(Node *node)
{
    while (node->leader != node)
        node = node->leader = node->leader->leader;
    return node;
}

static void join(Node *one, Node *other)
{
    Node *root = root_of(other);
    root_of(one)->leader = root;
}

void ties_add_foreign_key(Ties *ties, const TableName *child, const TableName *parent,
                          const char *actions)
{
    Node *below = node_of(ties, child);
    Node *above = node_of(ties, parent);
    /* A product, so that it shows when two children trade their actions. */
    above->children_digest += (table_name_hash(child) + UINT64_C(1)) * (g_str_hash(actions) | 1U);
    below->own.count++;
    above->inbound.count++;
    if (below == above)
        return;
    join(below, above);
    g_ptr_array_add(above->children, below);
    below->unranked_parents++;
}

Reference *ties_add_reference(Ties *ties, const TableName *child, const TableName *parent)
{
    Reference *reference = g_atomic_rc_box_new0(Reference);
    table_name_set(&reference->parent, parent->schema, parent->table);
    reference->columns = g_ptr_array_new_with_free_func(g_free);
    reference->parent_columns = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(node_of(ties, child)->own.described, reference);
    g_ptr_array_add(node_of(ties, parent)->inbound.described, g_atomic_rc_box_acquire(reference));
    return reference;
}

void ties_add_trigger(Ties *ties, const TableName *table)
{
    Node *node = node_of(ties, table);
    node->has_triggers = true;
    if (!ties->first_with_triggers)
        ties->first_with_triggers = node;
    join(node, ties->first_with_triggers);
}

void ties_settle(Ties *ties)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    GHashTableIter each;
    gpointer node;
    for (g_hash_table_iter_init(&each, ties->nodes); g_hash_table_iter_next(&each, NULL, &node);)
        if (((Node *)node)->unranked_parents == 0)
            g_ptr_array_add(ranked, node);
    for (guint i = 0; i < ranked->len; i++) {
        const Node *parent = g_ptr_array_index(ranked, i);
        for (guint k = 0; k < parent->children->len; k++) {
            Node *child = g_ptr_array_index(parent->children, k);
            child->rank = MAX(child->rank, parent->rank + 1);
            if (--child->unranked_parents == 0)
                g_ptr_array_add(ranked, child);
        }
    }
}

Tie ties_of(const Ties *ties, const TableName *table)
{
    Node *node = g_hash_table_lookup(ties->nodes, table);
    if (!node)
        return (Tie){0};
    return (Tie){root_of(node)->number,
                 node->has_triggers || node->unranked_parents > 0 ? 0 : node->rank};
}

static GPtrArray *share(const References *references)
{
    return references && references->described->len == references->count
               ? g_ptr_array_ref(references->described)
               : NULL;
}

GPtrArray *ties_references_of(const Ties *ties, const TableName *table)
{
    const Node *node = g_hash_table_lookup(ties->nodes, table);
    return share(node ? &node->own : NULL);
}

GPtrArray *ties_references_to(const Ties *ties, const TableName *table)
{
    const Node *node = g_hash_table_lookup(ties->nodes, table);
    return share(node ? &node->inbound : NULL);
}

bool ties_has_triggers(const Ties *ties, const TableName *table)
{
    const Node *node = g_hash_table_lookup(ties->nodes, table);
    return node && node->has_triggers;
}

uint64_t ties_children_digest(const Ties *ties, const TableName *table)
{
    const Node *node = g_hash_table_lookup(ties->nodes, table);
    return node ? node->children_digest : 0;
}
