#include "lib/table/catalog.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/table/definition.h"

enum {
    MOST_DOUBTED = 8 /* beyond that, all ties are read at once */
};

struct TargetCatalog {
    Db *db;
    GHashTable *tables;  /* folded TableName to TargetTable */
    Ties *ties;          /* of folded names; NULL until read */
    GHashTable *doubted; /* folded names of untied tables that DDL may have tied since */
    unsigned next_id;
};

TargetTable *target_table_new(const TableName *name, TableDef *def, unsigned id, Tie tie)
{
    static const char *const TRANSACTIONAL[] = {"innodb", "rocksdb", "tokudb", "ndbcluster", NULL};
    TargetTable *table = g_new0(TargetTable, 1);
    table_name_set(&table->name, name->schema, name->table);
    table->quoted_name = table_name_format(name);
    table->def = def;
    table->id = id;
    table->tie = tie;
    for (guint i = 0; i < def->columns->len; i++)
        table->computes |= table_def_column(def, i)->generated;
    table->transactional = !def->engine || g_strv_contains(TRANSACTIONAL, def->engine);
    return table;
}

void target_table_free(TargetTable *table)
{
    table_name_clear(&table->name);
    g_free(table->quoted_name);
    table_def_free(table->def);
    g_free(table);
}

TargetCatalog *target_catalog_new(Db *db)
{
    TargetCatalog *catalog = g_new0(TargetCatalog, 1);
    catalog->db = db;
    catalog->tables =
        g_hash_table_new_full(table_name_hash, table_name_equal, (GDestroyNotify)table_name_free,
                              (GDestroyNotify)target_table_free);
    catalog->doubted = g_hash_table_new_full(table_name_hash, table_name_equal,
                                             (GDestroyNotify)table_name_free, NULL);
    return catalog;
}

void target_catalog_free(TargetCatalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->tables);
    g_hash_table_unref(catalog->doubted);
    g_clear_pointer(&catalog->ties, ties_free);
    g_free(catalog);
}

/* Names that the target takes for one table must be one table here too. */
static TableName *folded_name(const TargetCatalog *catalog, const char *schema, const char *table)
{
    TableName *name = table_name_copy(&(TableName){(char *)schema, (char *)table});
    if (db_server(catalog->db)->lower_case_table_names)
        table_name_fold(name);
    return name;
}

static TableName *name_in(const TargetCatalog *catalog, const DbResult *row, unsigned column)
{
    return folded_name(catalog, db_result_text(row, column), db_result_text(row, column + 1));
}

static Ties *read_ties(const TargetCatalog *catalog, GError **error)
{
    g_autoptr(DbResult) keys =
        db_query(catalog->db, error,
                 "SELECT constraint_schema, table_name, unique_constraint_schema, "
                 "referenced_table_name FROM information_schema.referential_constraints");
    g_autoptr(DbResult) triggers =
        keys ? db_query(catalog->db, error,
                        "SELECT event_object_schema, event_object_table "
                        "FROM information_schema.triggers WHERE event_object_schema <> 'sys'")
             : NULL;
    if (!triggers)
        return NULL;
    Ties *ties = ties_new();
    while (db_result_next(keys)) {
        g_autoptr(TableName) child = name_in(catalog, keys, 0);
        g_autoptr(TableName) parent = name_in(catalog, keys, 2);
        ties_add_foreign_key(ties, child, parent);
    }
    while (db_result_next(triggers)) {
        g_autoptr(TableName) table = name_in(catalog, triggers, 0);
        ties_add_trigger(ties, table);
    }
    ties_settle(ties);
    return ties;
}

/* Reading all ties opens every table on some servers. An untied table can only have become tied by
 * keys or triggers of its own: one that it took a parent's place from was tied, and is forgotten
 * too. */
static bool check_doubted(TargetCatalog *catalog, GError **error)
{
    GHashTableIter each;
    gpointer key;
    g_hash_table_iter_init(&each, catalog->doubted);
    for (; g_hash_table_iter_next(&each, &key, NULL); g_hash_table_iter_remove(&each)) {
        const TableName *name = key;
        if (!catalog->ties)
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
            g_clear_pointer(&catalog->ties, ties_free);
    }
    return true;
}

/* DDL on one table can tie or untie others, whose definitions are still good. */
static bool refresh_ties(TargetCatalog *catalog, GError **error)
{
    catalog->ties = read_ties(catalog, error);
    if (!catalog->ties)
        return false;
    GHashTableIter each;
    gpointer name;
    gpointer table;
    g_hash_table_iter_init(&each, catalog->tables);
    while (g_hash_table_iter_next(&each, &name, &table))
        ((TargetTable *)table)->tie = ties_of(catalog->ties, name);
    return true;
}

/* The server prints a column to a line. */
static bool stores_from_timestamp(const TableDef *def, const char *text)
{
    for (const char *at = text; (at = strstr(at, " GENERATED ALWAYS AS ")); at++) {
        g_autofree char *line = g_strndup(at, strcspn(at, "\n"));
        for (guint i = 0; strstr(line, ") STORED") && i < def->columns->len; i++) {
            g_autofree char *name = sql_format("%n", table_def_column(def, i)->name);
            if (table_def_column(def, i)->type == COLUMN_TIMESTAMP && strstr(line, name))
                return true;
        }
    }
    return false;
}

/* MariaDB gives each JSON column a check. A comment that looks like one only costs speed. */
static bool has_own_check(const char *text)
{
    return g_regex_match_simple(" CHECK \\((?!json_valid\\(`[^`]*`\\)\\))", text, G_REGEX_RAW, 0);
}

const TargetTable *target_catalog_get(TargetCatalog *catalog, const TableName *name, GError **error)
{
    if (!check_doubted(catalog, error) || (!catalog->ties && !refresh_ties(catalog, error)))
        return NULL;
    TableName *folded = folded_name(catalog, name->schema, name->table);
    TargetTable *table = g_hash_table_lookup(catalog->tables, folded);
    g_autofree char *text = table ? NULL : definition_read_text(catalog->db, name, error);
    TableDef *def =
        text ? table_def_parse(text, db_server(catalog->db)->flavor == DB_MARIADB, error) : NULL;
    if (!def) {
        table_name_free(folded);
        return table;
    }
    table = target_table_new(name, def, catalog->next_id++, ties_of(catalog->ties, folded));
    table->zoned = stores_from_timestamp(def, text);
    table->computes |= has_own_check(text);
    g_hash_table_insert(catalog->tables, folded, table);
    return table;
}

void target_catalog_forget(TargetCatalog *catalog, const TableName *name)
{
    if (!name || !name->table) {
        g_clear_pointer(&catalog->ties, ties_free);
        g_hash_table_remove_all(catalog->tables);
        return;
    }
    TableName *folded = folded_name(catalog, name->schema, name->table);
    g_hash_table_remove(catalog->tables, folded);
    if (catalog->ties && (ties_of(catalog->ties, folded).group ||
                          g_hash_table_size(catalog->doubted) >= MOST_DOUBTED))
        g_clear_pointer(&catalog->ties, ties_free);
    g_hash_table_add(catalog->doubted, folded);
}
