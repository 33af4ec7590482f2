#include "target/table/target_table.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/engine.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"

enum {
    MOST_DOUBTED = 8 /* beyond that, the whole graph is read again */
};

#define STANDARD_FOREIGN_KEYS "information_schema.referential_constraints"

/* MariaDB opens every table of the server to fill the standard list. InnoDB's own is quick to read,
 * but needs PROCESS, and has names as they are spelt in the names of files. */
#define NAME_PART(column, part)                                                       \
    "CONVERT(CONVERT(CAST(SUBSTRING_INDEX(" column ",'/'," part ") AS BINARY) USING " \
    "filename) USING utf8mb4) COLLATE utf8mb4_bin"
#define CHILD_SCHEMA NAME_PART("for_name", "1") " constraint_schema"
#define CHILD_TABLE NAME_PART("for_name", "-1") " table_name"
#define PARENT_SCHEMA NAME_PART("ref_name", "1") " unique_constraint_schema"
#define PARENT_TABLE NAME_PART("ref_name", "-1") " referenced_table_name"
#define INNODB_FOREIGN_KEYS                                                    \
    "(SELECT " CHILD_SCHEMA "," CHILD_TABLE "," PARENT_SCHEMA "," PARENT_TABLE \
    ", type delete_rule, type update_rule"                                     \
    " FROM information_schema.innodb_sys_foreign WHERE for_name NOT LIKE '%/#%') foreign_keys"

/* For a server whose standard list repeats the child's schema as the parent's. */
#define FOREIGN_KEYS_BY_COLUMNS                                                                \
    "(SELECT k.table_schema constraint_schema, k.table_name table_name, "                      \
    "k.referenced_table_schema unique_constraint_schema, "                                     \
    "k.referenced_table_name referenced_table_name, r.delete_rule delete_rule, "               \
    "r.update_rule update_rule FROM information_schema.key_column_usage k "                    \
    "JOIN information_schema.referential_constraints r ON r.constraint_schema=k.table_schema " \
    "AND r.table_name=k.table_name AND r.constraint_name=k.constraint_name "                   \
    "WHERE k.referenced_table_name IS NOT NULL AND k.ordinal_position=1) foreign_keys"

struct TargetCatalog {
    Db *db;
    GTimeZone *zone;
    const char *foreign_key_list; /* NULL until it is known what the account can read */
    GHashTable *tables;           /* folded TableName to TargetTable */
    FkGraph *graph;               /* of folded names; NULL until read */
    GHashTable *doubted; /* folded names of unlinked tables that DDL may have linked since */
    unsigned next_id;
};

TargetTable *target_table_new(const TableName *name, TableDef *def, unsigned id, FkGroup fk_group)
{
    TargetTable *table = g_new0(TargetTable, 1);
    table_name_set(&table->name, name->schema, name->table);
    table->quoted_name = table_name_format(name);
    table->def = def;
    table->id = id;
    table->fk_group = fk_group;
    for (guint i = 0; i < def->columns->len; i++)
        table->computes |= table_def_column(def, i)->generated;
    table->is_union = g_strcmp0(def->engine, "mrg_myisam") == 0;
    table->transactional = engine_is_transactional(def->engine);
    return table;
}

static void drop_references(TargetTable *table)
{
    g_clear_pointer(&table->references, g_ptr_array_unref);
    g_clear_pointer(&table->referrers, g_ptr_array_unref);
}

void target_table_free(TargetTable *table)
{
    drop_references(table);
    table_name_clear(&table->name);
    g_free(table->quoted_name);
    table_def_free(table->def);
    g_clear_pointer(&table->zone, g_time_zone_unref);
    table_name_clear(&table->stored_name);
    g_free(table->text);
    g_free(table);
}

int target_table_offset_now(const TargetTable *table)
{
    if (!table->zone)
        return 0;
    int interval = g_time_zone_find_interval(table->zone, G_TIME_TYPE_UNIVERSAL,
                                             g_get_real_time() / G_USEC_PER_SEC);
    return g_time_zone_get_offset(table->zone, interval);
}

TargetCatalog *target_catalog_new(Db *db)
{
    TargetCatalog *catalog = g_new0(TargetCatalog, 1);
    catalog->db = db;
    catalog->tables = table_name_map_new((GDestroyNotify)target_table_free);
    catalog->doubted = table_name_map_new(NULL);
    return catalog;
}

void target_catalog_free(TargetCatalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->tables);
    g_hash_table_unref(catalog->doubted);
    g_clear_pointer(&catalog->graph, fk_graph_free);
    g_clear_pointer(&catalog->zone, g_time_zone_unref);
    g_free(catalog);
}

void target_catalog_set_zone(TargetCatalog *catalog, const char *zone)
{
    if (!zone)
        return;
    /* The server takes an hour of one digit, as in +7:00, and GLib does not. */
    bool is_short = (zone[0] == '+' || zone[0] == '-') && zone[1] && zone[2] == ':';
    g_autofree char *padded = is_short ? g_strdup_printf("%c0%s", zone[0], zone + 1) : NULL;
    catalog->zone = g_time_zone_new_identifier(is_short ? padded : zone);
    if (!catalog->zone)
        log_warn("this machine lacks the time zone %s, so the target's defaults are in UTC", zone);
}

/* Names that the target takes for one table must be one table here too. */
static TableName *folded_name(const TargetCatalog *catalog, const char *schema, const char *table)
{
    return table_name_as_stored(schema, table, db_server(catalog->db)->lower_case_table_names != 0);
}

static TableName *name_in(const TargetCatalog *catalog, const DbResult *row, unsigned column)
{
    return folded_name(catalog, db_result_text(row, column), db_result_text(row, column + 1));
}

static DbResult *read_foreign_keys(TargetCatalog *catalog, GError **error)
{
    bool is_trial = !catalog->foreign_key_list && db_can(catalog->db, LISTS_INNODB_FOREIGN_KEYS);
    if (!db_can(catalog->db, NAMES_PARENT_SCHEMA))
        catalog->foreign_key_list = FOREIGN_KEYS_BY_COLUMNS;
    else if (!catalog->foreign_key_list)
        catalog->foreign_key_list = is_trial ? INNODB_FOREIGN_KEYS : STANDARD_FOREIGN_KEYS;
    static const char QUERY[] = "SELECT constraint_schema, table_name, unique_constraint_schema, "
                                "referenced_table_name, " FOREIGN_KEY_ACTIONS " FROM %s";
    g_autoptr(GError) cause = NULL;
    DbResult *keys = db_query(catalog->db, &cause, QUERY, catalog->foreign_key_list);
    if (is_trial && (error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS))) {
        catalog->foreign_key_list = STANDARD_FOREIGN_KEYS;
        return db_query(catalog->db, error, QUERY, catalog->foreign_key_list);
    }
    if (!keys)
        error_move(error, &cause);
    return keys;
}

/* schemas is an SQL list of those that have foreign keys. */
static bool read_references(const TargetCatalog *catalog, const char *schemas, FkGraph *graph,
                            GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(catalog->db, error,
                 "SELECT table_schema, table_name, referenced_table_schema, referenced_table_name, "
                 "column_name, referenced_column_name, ordinal_position "
                 "FROM information_schema.key_column_usage "
                 "WHERE table_schema IN (%s) AND referenced_table_name IS NOT NULL ORDER BY "
                 "CAST(table_schema AS BINARY), CAST(table_name AS BINARY), "
                 "CAST(constraint_name AS BINARY), ordinal_position",
                 schemas);
    for (ForeignKeyColumns *reference = NULL; rows && db_result_next(rows);) {
        g_autoptr(TableName) child = name_in(catalog, rows, 0);
        g_autoptr(TableName) parent = name_in(catalog, rows, 2);
        if (!reference || db_result_number(rows, 6) == 1)
            reference = fk_graph_add_reference(graph, child, parent);
        g_ptr_array_add(reference->columns, g_strdup(db_result_text(rows, 4)));
        g_ptr_array_add(reference->parent_columns, g_strdup(db_result_text(rows, 5)));
    }
    return rows != NULL;
}

static FkGraph *read_fk_graph(TargetCatalog *catalog, GError **error)
{
    g_autoptr(DbResult) keys = read_foreign_keys(catalog, error);
    g_autoptr(DbResult) triggers =
        keys ? db_query(catalog->db, error,
                        "SELECT event_object_schema, event_object_table "
                        "FROM information_schema.triggers WHERE event_object_schema <> 'sys'")
             : NULL;
    if (!triggers)
        return NULL;
    g_autoptr(FkGraph) graph = fk_graph_new();
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    g_autoptr(GString) schemas = g_string_new(NULL);
    while (db_result_next(keys)) {
        g_autoptr(TableName) child = name_in(catalog, keys, 0);
        g_autoptr(TableName) parent = name_in(catalog, keys, 2);
        fk_graph_add_foreign_key(graph, child, parent, db_result_text(keys, 4));
        if (g_hash_table_add(seen, g_strdup(child->schema)))
            sql_append(schemas, schemas->len ? ",%q" : "%q", child->schema);
    }
    if (schemas->len > 0 && !read_references(catalog, schemas->str, graph, error))
        return NULL;
    while (db_result_next(triggers)) {
        g_autoptr(TableName) table = name_in(catalog, triggers, 0);
        fk_graph_add_trigger(graph, table);
    }
    fk_graph_settle(graph);
    return g_steal_pointer(&graph);
}

/* Reading the whole graph opens every table on some servers. An unlinked table can only have become
 * linked by keys or triggers of its own: one that it took a parent's place from was linked, and is
 * forgotten too. */
static bool check_doubted(TargetCatalog *catalog, GError **error)
{
    GHashTableIter each;
    gpointer key;
    g_hash_table_iter_init(&each, catalog->doubted);
    for (; g_hash_table_iter_next(&each, &key, NULL); g_hash_table_iter_remove(&each)) {
        const TableName *name = key;
        if (!catalog->graph)
            continue;
        g_autoptr(DbResult) row =
            db_query(catalog->db, error,
                     "SELECT 1 FROM information_schema.referential_constraints WHERE "
                     "constraint_schema=%q AND table_name=%q "
                     "UNION ALL SELECT 1 FROM information_schema.triggers WHERE "
                     "event_object_schema=%q AND event_object_table=%q",
                     name->schema, name->table, name->schema, name->table);
        if (!row)
            return false;
        if (db_result_next(row))
            g_clear_pointer(&catalog->graph, fk_graph_free);
    }
    return true;
}

static void take_fk_graph(const TargetCatalog *catalog, TargetTable *table)
{
    table->fk_group = fk_graph_group_of(catalog->graph, &table->stored_name);
    drop_references(table);
    table->references = fk_graph_references_of(catalog->graph, &table->stored_name);
    table->referrers = fk_graph_references_to(catalog->graph, &table->stored_name);
    table->has_triggers = fk_graph_has_triggers(catalog->graph, &table->stored_name);
    table->children_digest = fk_graph_children_digest(catalog->graph, &table->stored_name);
    table->foreign_key_list = catalog->foreign_key_list;
}

/* DDL on one table can link or unlink others, whose definitions are still good. */
static bool refresh_fk_graph(TargetCatalog *catalog, GError **error)
{
    catalog->graph = read_fk_graph(catalog, error);
    if (!catalog->graph)
        return false;
    FOR_EACH_VALUE (void, table, catalog->tables)
        take_fk_graph(catalog, table);
    return true;
}

const TargetTable *target_catalog_get(TargetCatalog *catalog, const TableName *name, GError **error)
{
    if (!check_doubted(catalog, error) || (!catalog->graph && !refresh_fk_graph(catalog, error)))
        return NULL;
    TableName *folded = folded_name(catalog, name->schema, name->table);
    TargetTable *table = g_hash_table_lookup(catalog->tables, folded);
    g_autofree char *text = table ? NULL : definition_read_text(catalog->db, name, error);
    TableDef *def = text ? table_def_parse(text, db_is_mariadb(catalog->db), error) : NULL;
    if (!def) {
        table_name_free(folded);
        return table;
    }
    table = target_table_new(name, def, catalog->next_id++, (FkGroup){0});
    table_name_set(&table->stored_name, folded->schema, folded->table);
    take_fk_graph(catalog, table);
    table->text = show_create_without_counters(text);
    table->zone = catalog->zone ? g_time_zone_ref(catalog->zone) : NULL;
    table->utc_offset = target_table_offset_now(table);
    table->zoned = show_create_stores_from_timestamp(text, def);
    /* MariaDB gives each JSON column a check. */
    table->computes |=
        show_create_count(text, "CHECK (") > show_create_count(text, "CHECK ( json_valid ( ? ) )");
    table->is_sequence = show_create_count(text, "SEQUENCE = ?");
    table->deleted_by_cascade = show_create_count(text, "ON DELETE CASCADE");
    table->cleared_by_cascade = show_create_count(text, "ON DELETE SET NULL");
    g_hash_table_insert(catalog->tables, folded, table);
    return table;
}

void target_catalog_forget(TargetCatalog *catalog, const TableName *name)
{
    if (!name || !name->table) {
        g_clear_pointer(&catalog->graph, fk_graph_free);
        g_hash_table_remove_all(catalog->tables);
        return;
    }
    TableName *folded = folded_name(catalog, name->schema, name->table);
    g_hash_table_remove(catalog->tables, folded);
    if (catalog->graph && (fk_graph_group_of(catalog->graph, folded).group ||
                           g_hash_table_size(catalog->doubted) >= MOST_DOUBTED))
        g_clear_pointer(&catalog->graph, fk_graph_free);
    g_hash_table_add(catalog->doubted, folded);
}

GList *target_catalog_list(const TargetCatalog *catalog)
{
    return g_hash_table_get_values(catalog->tables);
}
