/* A server's tables as information_schema lists them, which takes the same few statements however
 * many there are. It shows only what the account has a privilege on. A ServerInventory owns its
 * memory and never changes. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

typedef struct {
    const char *name;
    const char *type;      /* such as "int(11) unsigned" */
    const char *collation; /* empty if it has none */
    bool nullable;
    bool auto_increment;
    bool generated;
    bool in_primary_key; /* or in the unique key without NULLs that stands in for it */
    bool unique;         /* it has a unique key of its own, other than that one */
} ListedColumn;

typedef struct {
    TableName name;
    const char *engine;
    bool transactional;
    bool has_triggers;
    bool is_versioned; /* WITH SYSTEM VERSIONING */
    GArray *columns;   /* ListedColumn, in order */
} InventoryTable;

typedef struct ServerInventory ServerInventory;
/* The tables, without views, of schemas, which are strings. */
ServerInventory *inventory_read(Db *db, const GPtrArray *schemas, GError **error);
void precheck_inventory_free(ServerInventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServerInventory, precheck_inventory_free)

/* InventoryTable, by name. */
const GPtrArray *inventory_tables(const ServerInventory *inventory);
/* TableName: MariaDB's sequences. */
const GPtrArray *inventory_sequences(const ServerInventory *inventory);
/* Ignores case if the server does. NULL if there is none. */
const InventoryTable *precheck_inventory_find(const ServerInventory *inventory,
                                              const TableName *name);

/* Those of listed, which are TableName, that a server which ignores case takes for one of wanted,
 * as strings that are borrowed. Pure. */
GPtrArray *inventory_match_schemas(const GPtrArray *listed, const GPtrArray *wanted);

/* Ignores case. NULL if there is none. */
const ListedColumn *listed_table_find(const InventoryTable *table, const char *column);
unsigned listed_table_key_columns(const InventoryTable *table);
