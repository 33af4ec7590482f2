#include "syncer/session/first_definitions.h"

#include "lib/base/error.h"
#include "lib/catalog/exact_definition.h"
#include "lib/catalog/listing.h"

static bool learn(const Scope *scope, Db *source, const TableName *name, GError **error)
{
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(scope, name, &role, error))
        return false;
    if (role != TABLE_INCLUDED || schema_tracker_record(scope->tracker, name).text)
        return true;
    g_autoptr(TableDef) shown = exact_definition_read(source, name, LABELS_EXACT, error);
    bool holds = false;
    if (!shown || !bootstrap_has_no_ddl_ahead(scope->bootstrap, name, &holds, error))
        return false;
    if (holds)
        schema_tracker_suppose(scope->tracker, name, shown);
    return true;
}

bool first_definitions_learn(SyncContext *sync, GError **error)
{
    g_autoptr(Db) source = db_connect(&sync->options->source->from, sync->run->stop, error);
    g_autoptr(GPtrArray) tables = source ? server_list(source, LIST_TABLES, NULL, error) : NULL;
    FOR_EACH (const TableName, name, tables) {
        /* A table that the source cannot show is left to its first rows. */
        g_autoptr(GError) cause = NULL;
        if (!learn(&sync->scope, source, name, &cause) &&
            (error_is_transient(cause) || error_is(cause, ERROR_CANCELLED)))
            return error_move(error, &cause);
    }
    return tables && sync_save_definitions(sync, error);
}
