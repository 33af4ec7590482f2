#include "syncer/route/filtered_log.h"

#include "lib/base/error.h"
#include "lib/rules/expression.h"

FilteredLog *filtered_log_new(const Meta *owner)
{
    FilteredLog *log = g_new(FilteredLog, 1);
    *log = (FilteredLog){owner, table_name_map_new((GDestroyNotify)filtered_changes_free)};
    return log;
}

void filtered_log_free(FilteredLog *log)
{
    g_hash_table_unref(log->pending);
    g_free(log);
}

bool filtered_log_store(FilteredLog *log, Checkpoint *checkpoint, GError **error)
{
    if (g_hash_table_size(log->pending) == 0)
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    FOR_EACH_ENTRY (name, changes, log->pending)
        filtered_rows_add(log->owner, name, changes, writes);
    if (!checkpoint_commit(checkpoint, NULL, NULL, writes, error))
        return false;
    g_hash_table_remove_all(log->pending);
    return true;
}

/* CREATE TABLE is run with IF NOT EXISTS, so it may find rows. */
static bool note_creation(const Meta *meta, const Scope *scope, const TableName *name,
                          MetaWrites *writes, GError **error)
{
    g_auto(TableName) routed = {0};
    g_autoptr(GError) cause = NULL;
    if (!rules_route(scope->rules, name, &routed, error))
        return false;
    if (target_catalog_get(scope->catalog, &routed, &cause))
        return true;
    if (error_is(cause, ERROR_NOT_FOUND))
        filtered_rows_note_empty(meta, name, writes);
    return !error_is_transient(cause) || error_move(error, &cause);
}

bool filtered_log_follow(const Meta *meta, const Scope *scope, const Statement *statement,
                         unsigned index, bool runs, MetaWrites *writes, GError **error)
{
    const StatementPart *part = statement_part(statement, index);
    StatementKind kind = statement_kind(statement);
    bool filtered = part->table.table && rules_filter_rows(scope->rules, &part->table);
    if (kind == STATEMENT_CREATE_TABLE)
        return !runs || !filtered || note_creation(meta, scope, &part->table, writes, error);
    bool moves = part->other.table && !table_name_equal(&part->table, &part->other);
    bool exchanges = part->clause == CLAUSE_EXCHANGE_PARTITION;
    bool empties = kind == STATEMENT_TRUNCATE_TABLE || kind == STATEMENT_DROP_TABLE ||
                   kind == STATEMENT_DROP_DATABASE;
    if (moves)
        filtered_rows_copy(meta, &part->table, &part->other, writes);
    if (exchanges)
        filtered_rows_copy(meta, &part->other, &part->table, writes);
    if (runs && (empties || (moves && !exchanges)))
        filtered_rows_forget(meta, &part->table, writes);
    if (runs && filtered && kind == STATEMENT_TRUNCATE_TABLE)
        filtered_rows_note_empty(meta, &part->table, writes);
    return true;
}
