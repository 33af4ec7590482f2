#include "target/table/fk_graph.h"

#include "lib/base/collections.h"
#include "lib/base/shared.h"

typedef struct {
    GPtrArray *described; /* Reference */
    unsigned count;
} References;

typedef struct TableNode TableNode;
struct TableNode {
    TableNode *leader; /* union-find */
    unsigned number;
    bool has_triggers;
    GPtrArray *children;
    uint64_t children_digest;
    unsigned unranked_parents;
    unsigned rank;
    References own;
    References inbound;
};

struct FkGraph {
    GHashTable *nodes; /* TableName to TableNode */
    TableNode *first_with_triggers;
};

static void reference_clear(void *data)
{
    ForeignKeyColumns *reference = data;
    table_name_clear(&reference->parent);
    g_ptr_array_unref(reference->columns);
    g_ptr_array_unref(reference->parent_columns);
}

static void reference_release(void *reference)
{
    shared_unref(reference, reference_clear);
}

static void node_free(TableNode *node)
{
    g_ptr_array_unref(node->own.described);
    g_ptr_array_unref(node->inbound.described);
    g_ptr_array_unref(node->children);
    g_free(node);
}

FkGraph *fk_graph_new(void)
{
    FkGraph *graph = g_new0(FkGraph, 1);
    graph->nodes = table_name_map_new((GDestroyNotify)node_free);
    return graph;
}

void fk_graph_free(FkGraph *graph)
{
    if (!graph)
        return;
    g_hash_table_unref(graph->nodes);
    g_free(graph);
}

static TableNode *node_of(FkGraph *graph, const TableName *name)
{
    TableNode *node = g_hash_table_lookup(graph->nodes, name);
    if (node)
        return node;
    node = g_new(TableNode, 1);
    *node = (TableNode){.leader = node,
                        .number = g_hash_table_size(graph->nodes) + 1,
                        .children = g_ptr_array_new(),
                        .rank = 1,
                        .own.described = g_ptr_array_new_with_free_func(reference_release),
                        .inbound.described = g_ptr_array_new_with_free_func(reference_release)};
    g_hash_table_insert(graph->nodes, table_name_copy(name), node);
    return node;
}

static TableNode *root_of(TableNode *node)
{
    while (node->leader != node)
        node = node->leader = node->leader->leader;
    return node;
}

static void join(TableNode *one, TableNode *other)
{
    TableNode *root = root_of(other);
    root_of(one)->leader = root;
}

void fk_graph_add_foreign_key(FkGraph *graph, const TableName *child, const TableName *parent,
                              const char *actions)
{
    TableNode *below = node_of(graph, child);
    TableNode *above = node_of(graph, parent);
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

ForeignKeyColumns *fk_graph_add_reference(FkGraph *graph, const TableName *child,
                                          const TableName *parent)
{
    ForeignKeyColumns *reference = shared_new(sizeof(ForeignKeyColumns));
    table_name_set(&reference->parent, parent->schema, parent->table);
    reference->columns = strings_new();
    reference->parent_columns = strings_new();
    g_ptr_array_add(node_of(graph, child)->own.described, reference);
    g_ptr_array_add(node_of(graph, parent)->inbound.described, shared_ref(reference));
    return reference;
}

void fk_graph_add_trigger(FkGraph *graph, const TableName *table)
{
    TableNode *node = node_of(graph, table);
    node->has_triggers = true;
    if (!graph->first_with_triggers)
        graph->first_with_triggers = node;
    join(node, graph->first_with_triggers);
}

void fk_graph_settle(FkGraph *graph)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    FOR_EACH_VALUE (TableNode, node, graph->nodes)
        if (node->unranked_parents == 0)
            g_ptr_array_add(ranked, node);
    FOR_EACH (const TableNode, parent, ranked) {
        FOR_EACH (TableNode, child, parent->children) {
            child->rank = MAX(child->rank, parent->rank + 1);
            if (--child->unranked_parents == 0)
                g_ptr_array_add(ranked, child);
        }
    }
}

FkGroup fk_graph_group_of(const FkGraph *graph, const TableName *table)
{
    TableNode *node = g_hash_table_lookup(graph->nodes, table);
    if (!node)
        return (FkGroup){0};
    return (FkGroup){root_of(node)->number,
                     node->has_triggers || node->unranked_parents > 0 ? 0 : node->rank};
}

static GPtrArray *share(const References *references)
{
    return references && references->described->len == references->count
               ? g_ptr_array_ref(references->described)
               : NULL;
}

GPtrArray *fk_graph_references_of(const FkGraph *graph, const TableName *table)
{
    const TableNode *node = g_hash_table_lookup(graph->nodes, table);
    return share(node ? &node->own : NULL);
}

GPtrArray *fk_graph_references_to(const FkGraph *graph, const TableName *table)
{
    const TableNode *node = g_hash_table_lookup(graph->nodes, table);
    return share(node ? &node->inbound : NULL);
}

bool fk_graph_has_triggers(const FkGraph *graph, const TableName *table)
{
    const TableNode *node = g_hash_table_lookup(graph->nodes, table);
    return node && node->has_triggers;
}

uint64_t fk_graph_children_digest(const FkGraph *graph, const TableName *table)
{
    const TableNode *node = g_hash_table_lookup(graph->nodes, table);
    return node ? node->children_digest : 0;
}
