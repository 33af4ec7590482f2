#include "master/precheck/inventory.h"

#include "lib/base/arena.h"
#include "lib/catalog/engine.h"
#include "lib/catalog/listing.h"
#include "lib/db/quote.h"
#include "lib/rpc/message.h"

struct ServerInventory {
    Arena *arena;
    bool fold_names;
    GPtrArray *tables;
    GPtrArray *sequences;
    GHashTable *by_key;
};

static char *key_of(const ServerInventory *inventory, const char *schema, const char *table)
{
    g_autofree char *quoted = sql_format("%t", schema, table);
    return inventory->fold_names ? name_fold(quoted) : g_steal_pointer(&quoted);
}

const InventoryTable *precheck_inventory_find(const ServerInventory *inventory,
                                              const TableName *name)
{
    g_autofree char *key = key_of(inventory, name->schema, name->table);
    return g_hash_table_lookup(inventory->by_key, key);
}

/* Every query's first two columns name the table. */
static InventoryTable *table_of_row(const ServerInventory *inventory, const DbResult *row)
{
    g_autofree char *key = key_of(inventory, db_result_text(row, 0), db_result_text(row, 1));
    return g_hash_table_lookup(inventory->by_key, key);
}

static char *keep(const ServerInventory *inventory, const DbResult *row, unsigned column)
{
    const char *text = db_result_text(row, column);
    return arena_string(inventory->arena, slice_of_string(text ? text : ""));
}

static int compare_tables(const void *left, const void *right)
{
    const TableName *a = &(*(InventoryTable *const *)left)->name;
    const TableName *b = &(*(InventoryTable *const *)right)->name;
    int order = strcmp(a->schema, b->schema);
    return order ? order : strcmp(a->table, b->table);
}

static bool read_tables(ServerInventory *inventory, Db *db, const GPtrArray *schemas,
                        GError **error)
{
    g_autoptr(GPtrArray) names = strings_new();
    for (guint i = 0; i < schemas->len; i++)
        g_ptr_array_add(names, db_server(db)->lower_case_table_names == 1
                                   ? name_fold(schemas->pdata[i])
                                   : g_strdup(schemas->pdata[i]));
    g_ptr_array_add(names, NULL);
    g_autoptr(GPtrArray) all =
        server_list(db, LIST_TABLES | LIST_DETAILS, (const char *const *)names->pdata, error);
    FOR_EACH (const ServerObject, object, all) {
        if (object->is_sequence)
            g_ptr_array_add(inventory->sequences, table_name_copy(&object->name));
        if (object->is_sequence)
            continue;
        Arena *arena = inventory->arena;
        InventoryTable *table = arena_array(arena, InventoryTable, 1);
        *table = (InventoryTable){.name = {message_string(arena, object->name.schema),
                                           message_string(arena, object->name.table)},
                                  .engine = message_string(arena, object->engine),
                                  .transactional =
                                      object->engine && engine_is_transactional(object->engine),
                                  .columns = ARRAY_OF(ListedColumn)};
        g_ptr_array_add(inventory->tables, table);
        g_hash_table_insert(inventory->by_key,
                            key_of(inventory, table->name.schema, table->name.table), table);
    }
    g_ptr_array_sort(inventory->tables, compare_tables);
    return all != NULL;
}

static bool read_columns(ServerInventory *inventory, Db *db, const char *schemas, GError **error)
{
    g_autoptr(DbResult) rows = db_query(
        db, error,
        "SELECT table_schema, table_name, column_name, column_type, collation_name, "
        "is_nullable = 'YES', INSTR(extra, 'auto_increment') > 0, INSTR(extra, ' GENERATED') > 0, "
        "column_key = 'PRI', column_key = 'UNI' FROM information_schema.columns "
        "WHERE table_schema IN (%s) ORDER BY ordinal_position",
        schemas);
    while (rows && db_result_next(rows)) {
        InventoryTable *table = table_of_row(inventory, rows);
        ListedColumn column = {.name = keep(inventory, rows, 2),
                               .type = keep(inventory, rows, 3),
                               .collation = keep(inventory, rows, 4),
                               .nullable = db_result_number(rows, 5),
                               .auto_increment = db_result_number(rows, 6),
                               .generated = db_result_number(rows, 7),
                               .in_primary_key = db_result_number(rows, 8),
                               .unique = db_result_number(rows, 9)};
        if (table)
            g_array_append_val(table->columns, column);
    }
    return rows != NULL;
}

static bool read_triggers(ServerInventory *inventory, Db *db, const char *schemas, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT event_object_schema, event_object_table FROM information_schema.triggers "
                 "WHERE event_object_schema IN (%s)",
                 schemas);
    while (rows && db_result_next(rows)) {
        InventoryTable *table = table_of_row(inventory, rows);
        if (table)
            table->has_triggers = true;
    }
    return rows != NULL;
}

static bool read_versioning(ServerInventory *inventory, Db *db, const char *schemas, GError **error)
{
    if (!db_can(db, HAS_PERIODS))
        return true;
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT table_schema, table_name FROM information_schema.tables "
                 "WHERE table_schema IN (%s) AND table_type = 'SYSTEM VERSIONED'",
                 schemas);
    while (rows && db_result_next(rows)) {
        InventoryTable *table = table_of_row(inventory, rows);
        if (table)
            table->is_versioned = true;
    }
    return rows != NULL;
}

GPtrArray *inventory_match_schemas(const GPtrArray *listed, const GPtrArray *wanted)
{
    g_autoptr(GHashTable) names = string_map_new(NULL);
    for (guint i = 0; i < wanted->len; i++)
        g_hash_table_add(names, name_fold(wanted->pdata[i]));
    GPtrArray *matches = g_ptr_array_new();
    for (guint i = 0; i < listed->len; i++) {
        char *schema = ((const TableName *)listed->pdata[i])->schema;
        g_autofree char *folded = name_fold(schema);
        if (g_hash_table_contains(names, folded))
            g_ptr_array_add(matches, schema);
    }
    return matches;
}

static void clear_table(void *table)
{
    g_array_unref(((InventoryTable *)table)->columns);
}

ServerInventory *inventory_read(Db *db, const GPtrArray *schemas, GError **error)
{
    /* Such a server, as TiDB always is, keeps a name's case, and its catalog may compare that. */
    bool keeps_case = db_server(db)->lower_case_table_names == 2;
    g_autoptr(GPtrArray) listed = keeps_case ? server_list(db, LIST_SCHEMAS, NULL, error) : NULL;
    if (keeps_case && !listed)
        return NULL;
    g_autoptr(GPtrArray) stored = listed ? inventory_match_schemas(listed, schemas) : NULL;
    schemas = stored ? stored : schemas;
    g_autoptr(ServerInventory) inventory = g_new(ServerInventory, 1);
    *inventory = (ServerInventory){arena_new(), db_server(db)->lower_case_table_names != 0,
                                   g_ptr_array_new_with_free_func(clear_table), table_names_new(),
                                   string_map_new(NULL)};
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < schemas->len; i++)
        sql_append(list, db_server(db)->lower_case_table_names == 1 ? "%sLOWER(%q)" : "%s%q",
                   i ? "," : "", g_ptr_array_index(schemas, i));
    bool complete = schemas->len == 0 || (read_tables(inventory, db, schemas, error) &&
                                          read_columns(inventory, db, list->str, error) &&
                                          read_triggers(inventory, db, list->str, error) &&
                                          read_versioning(inventory, db, list->str, error));
    return complete ? g_steal_pointer(&inventory) : NULL;
}

void precheck_inventory_free(ServerInventory *inventory)
{
    g_hash_table_unref(inventory->by_key);
    g_ptr_array_unref(inventory->tables);
    g_ptr_array_unref(inventory->sequences);
    arena_free(inventory->arena);
    g_free(inventory);
}

const GPtrArray *inventory_tables(const ServerInventory *inventory)
{
    return inventory->tables;
}

const GPtrArray *inventory_sequences(const ServerInventory *inventory)
{
    return inventory->sequences;
}

const ListedColumn *listed_table_find(const InventoryTable *table, const char *column)
{
    for (guint i = 0; i < table->columns->len; i++)
        if (name_equal(g_array_index(table->columns, ListedColumn, i).name, column))
            return &g_array_index(table->columns, ListedColumn, i);
    return NULL;
}

unsigned listed_table_key_columns(const InventoryTable *table)
{
    unsigned count = 0;
    FOR_EACH_ELEMENT (ListedColumn, column, table->columns)
        count += column->in_primary_key;
    return count;
}
