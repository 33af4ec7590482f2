/* What has happened to a task's tables since their check that no look-up of keys can settle. Names
 * are the target's, and case is ignored. No I/O. One thread uses it. */
#pragma once
#include <stdbool.h>

#include "lib/sql/table_name.h"

typedef struct {
    GHashTable *tables; /* a set of TableName: these must be checked again */
    bool all_tables;
    bool definitions; /* of tables or views */
    bool programs;    /* triggers, routines or events */
    bool accounts;
} Doubts;

static inline Doubts doubts_none(void)
{
    return (Doubts){.tables = table_name_map_new(NULL)};
}

static inline void doubts_clear(Doubts *doubts)
{
    g_clear_pointer(&doubts->tables, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Doubts, doubts_clear)

static inline void doubts_add_everything(Doubts *doubts)
{
    doubts->all_tables = doubts->definitions = doubts->programs = doubts->accounts = true;
}

/* True if the table is new among them. */
static inline bool doubts_add(Doubts *doubts, const TableName *name)
{
    return g_hash_table_add(doubts->tables, table_name_as_stored(name->schema, name->table, true));
}

static inline bool doubts_have(const Doubts *doubts, const TableName *name)
{
    g_autoptr(TableName) folded = table_name_as_stored(name->schema, name->table, true);
    return doubts->all_tables || g_hash_table_contains(doubts->tables, folded);
}
