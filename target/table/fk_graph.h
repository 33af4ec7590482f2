/* target/table/fk_graph.h: which tables are tied together by foreign keys or triggers. No I/O.
 * Tables are added first, and then settled once. One thread uses it. */
#pragma once
#include <stdint.h>

#include "lib/sql/table_name.h"

typedef struct {
    /* Tables tied by foreign keys share a number, as do all those with triggers; else 0. */
    unsigned group;
    /* Higher than that of each other table that it refers to, from 1. It is 0 for a table that is
     * not tied, has triggers, or is in or below a cycle of tables. */
    unsigned rank;
} Tie;

/* A foreign key's columns, in order. */
typedef struct {
    TableName parent;
    GPtrArray *columns;        /* char *: the child's */
    GPtrArray *parent_columns; /* char * */
} Reference;

typedef struct Ties Ties;
Ties *ties_new(void);
void ties_free(Ties *ties);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ties, ties_free)

/* actions is any text that stands for its ON DELETE and ON UPDATE. */
void ties_add_foreign_key(Ties *ties, const TableName *child, const TableName *parent,
                          const char *actions);
/* Describes one of those: the caller appends the names of its columns, which it then owns. */
Reference *ties_add_reference(Ties *ties, const TableName *child, const TableName *parent);
void ties_add_trigger(Ties *ties, const TableName *table);
void ties_settle(Ties *ties);
Tie ties_of(const Ties *ties, const TableName *table);
/* The Reference that a tied table has, and those that refer to it. NULL unless all are described.
 * The caller unrefs the array, which may outlive the Ties. */
GPtrArray *ties_references_of(const Ties *ties, const TableName *table);
GPtrArray *ties_references_to(const Ties *ties, const TableName *table);

/* These two need no settling. */
bool ties_has_triggers(const Ties *ties, const TableName *table);
/* Stands for the foreign keys that refer to the table, by their tables and actions; 0 for none. */
uint64_t ties_children_digest(const Ties *ties, const TableName *table);
