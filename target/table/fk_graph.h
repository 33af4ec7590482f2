/* Which tables are linked by foreign keys or triggers. No I/O.
 * Tables are added first, and then settled once. One thread uses it. */
#pragma once
#include <stdint.h>

#include "lib/sql/table_name.h"

typedef struct {
    /* Tables linked by foreign keys share a number, as do all those with triggers; else 0. */
    unsigned group;
    /* Higher than that of each other table that it refers to, from 1. It is 0 for a table that is
     * not linked, has triggers, or is in or below a cycle of tables. */
    unsigned rank;
} FkGroup;

/* A foreign key's columns, in order. */
typedef struct {
    TableName parent;
    GPtrArray *columns;        /* char *: the child's */
    GPtrArray *parent_columns; /* char * */
} ForeignKeyColumns;

typedef struct FkGraph FkGraph;
FkGraph *fk_graph_new(void);
void fk_graph_free(FkGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FkGraph, fk_graph_free)

/* actions is any text that stands for its ON DELETE and ON UPDATE. */
void fk_graph_add_foreign_key(FkGraph *graph, const TableName *child, const TableName *parent,
                              const char *actions);
/* Describes an added foreign key: the caller appends column names, which the graph then owns. */
ForeignKeyColumns *fk_graph_add_reference(FkGraph *graph, const TableName *child,
                                          const TableName *parent);
void fk_graph_add_trigger(FkGraph *graph, const TableName *table);
void fk_graph_settle(FkGraph *graph);
FkGroup fk_graph_group_of(const FkGraph *graph, const TableName *table);
/* The ForeignKeyColumns that a linked table has, and those that refer to it. NULL unless all are
 * described. The caller unrefs the array, which may outlive the FkGraph. */
GPtrArray *fk_graph_references_of(const FkGraph *graph, const TableName *table);
GPtrArray *fk_graph_references_to(const FkGraph *graph, const TableName *table);

/* These two need no settling. */
bool fk_graph_has_triggers(const FkGraph *graph, const TableName *table);
/* Stands for the foreign keys that refer to the table, by their tables and actions; 0 for none. */
uint64_t fk_graph_children_digest(const FkGraph *graph, const TableName *table);
