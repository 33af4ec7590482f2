#include "syncer/session/first_definitions.h"

#include "lib/base/error.h"
#include "lib/catalog/exact_definition.h"
#include "lib/catalog/listing.h"

enum {
    TABLES_AT_ONCE = 500,
};

/* What cannot be learnt now is left to a table's first rows. *cause may be NULL. */
static bool pass_over(GError **cause, GError **error)
{
    return !(error_is_transient(*cause) || error_is(*cause, ERROR_CANCELLED)) ||
           error_move(error, cause);
}

/* Adds its definition to shown if the task needs it. */
static bool read_table(const Scope *scope, Db *source, const TableName *name, GHashTable *shown,
                       GError **error)
{
    TableRole role = TABLE_EXCLUDED;
    g_autoptr(GError) cause = NULL;
    TableDef *def = scope_role(scope, name, &role, &cause) && role == TABLE_INCLUDED &&
                            !schema_tracker_record(scope->tracker, name).text
                        ? exact_definition_read(source, name, LABELS_EXACT, &cause)
                        : NULL;
    if (def)
        g_hash_table_insert(shown, table_name_copy(name), def);
    return pass_over(&cause, error);
}

/* The binlog is read after the definitions, so it has all the DDL that they show. */
static bool keep_unaltered(SyncContext *sync, GHashTable *shown, GError **error)
{
    const Scope *scope = &sync->scope;
    g_autoptr(GError) cause = NULL;
    bool is_read = g_hash_table_size(shown) > 0 && bootstrap_read_to_end(scope->bootstrap, &cause);
    if (!pass_over(&cause, error))
        return false;
    FOR_EACH_ENTRY (name, def, shown)
        if (is_read && !bootstrap_has_ddl_ahead(scope->bootstrap, name))
            schema_tracker_suppose(scope->tracker, name, def);
    g_hash_table_remove_all(shown);
    return sync_save_definitions(sync, error);
}

bool first_definitions_learn(SyncContext *sync, GError **error)
{
    bool can = false;
    g_autoptr(GError) cause = NULL;
    if (!bootstrap_can_read_to_end(sync->scope.bootstrap, &can, &cause) || !can)
        return pass_over(&cause, error);
    g_autoptr(Db) source = db_connect(&sync->options->source->from, sync->run->stop, error);
    g_autoptr(GPtrArray) tables = source ? server_list(source, LIST_TABLES, NULL, error) : NULL;
    g_autoptr(GHashTable) shown = table_name_map_new((GDestroyNotify)table_def_free);
    FOR_EACH (const TableName, name, tables)
        if (!read_table(&sync->scope, source, name, shown, error) ||
            (g_hash_table_size(shown) == TABLES_AT_ONCE && !keep_unaltered(sync, shown, error)))
            return false;
    return tables && keep_unaltered(sync, shown, error);
}
