#include "loader/steps/stray_rows.h"

#include "lib/catalog/definition.h"
#include "lib/db/quote.h"

typedef struct {
    uint64_t rows;
    uint64_t checksum;
} Sum;

static bool sum_range(Db *db, const TableName *table, const RangeKey *key, const KeyRange *range,
                      bool with_checksum, Sum *sum, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT COUNT(*), IFNULL(SUM(CRC32(CONCAT_WS(',',''");
    for (unsigned i = 0; with_checksum && i < range_key_width(key); i++)
        sql_append(sql, ",HEX(CAST(%n AS BINARY))", range_key_column(key, i)->name);
    g_string_append(sql, "))), 0)");
    range_key_append_from(sql, key, table, range);
    g_autoptr(DbResult) row = db_query(db, error, "%s", sql->str);
    if (row && db_result_next(row))
        *sum = (Sum){db_result_number(row, 0), db_result_number(row, 1)};
    return row != NULL;
}

/* Whether the source's table has the key's columns, and they print and sort alike on both sides. */
static bool has_same_columns(const RangeKey *key, const SourceObject *table)
{
    for (unsigned i = 0; i < range_key_width(key); i++) {
        const ColumnDef *ours = range_key_column(key, i);
        const ColumnDef *theirs = table_def_named(table->def, ours->name);
        if (!theirs || ours->type != theirs->type || ours->scale != theirs->scale ||
            (ours->type == COLUMN_CHAR && ours->length != theirs->length) ||
            g_strcmp0(ours->charset, theirs->charset) != 0 ||
            g_strcmp0(ours->collation, theirs->collation) != 0)
            return false;
    }
    return true;
}

static bool compare_counts(const CopyAttempt *attempt, const LedgerEntry *entry,
                           const RangeKey *key, const char **reason, GError **error)
{
    g_autoptr(GArray) gaps = ledger_entry_gaps(entry);
    for (guint i = 0; i < gaps->len && !*reason; i++) {
        Sum sum = {0};
        if (!sum_range(attempt->target, &entry->target, key,
                       &g_array_index(gaps, CopyChunk, i).range, false, &sum, error))
            return false;
        if (sum.rows > 0)
            *reason = "it has rows in a range of keys that the copy has not written";
    }
    /* Once the binlog has changed the table, one chunk has the count of all, and the others 0. */
    bool pooled = false, exceeded = false;
    for (guint i = 0; i < entry->chunks->len && !*reason && !pooled; i++) {
        const CopyChunk *chunk = &g_array_index(entry->chunks, CopyChunk, i);
        Sum sum = {0};
        if (!sum_range(attempt->target, &entry->target, key, &chunk->range, false, &sum, error))
            return false;
        pooled = chunk->rows == 0 && sum.rows > 0;
        exceeded |= sum.rows > chunk->rows;
    }
    if (exceeded && !pooled)
        *reason = "it has more rows in a range of keys than the copy wrote there";
    return true;
}

/* The source's rows are still those that were copied, unless DDL has removed some. */
static bool compare_keys(const CopyAttempt *attempt, const LedgerEntry *entry, const RangeKey *key,
                         const char **reason, GError **error)
{
    Db *source = g_ptr_array_index(attempt->snapshot->readers, 0);
    for (guint i = 0; i < entry->chunks->len && !*reason; i++) {
        const KeyRange *range = &g_array_index(entry->chunks, CopyChunk, i).range;
        Sum ours = {0}, theirs = {0};
        if (!sum_range(attempt->target, &entry->target, key, range, true, &ours, error) ||
            !sum_range(source, &entry->name, key, range, true, &theirs, error))
            return false;
        if (ours.rows == theirs.rows && ours.checksum != theirs.checksum)
            *reason = "it has rows whose keys the source does not have";
    }
    return snapshot_release_tables(source, error);
}

bool stray_rows_find(const CopyAttempt *attempt, const LedgerEntry *entry, const History *history,
                     const char **reason, GError **error)
{
    const InstanceConfig *instance = attempt->options->subtask.instance;
    /* Only then is the target's key the one that the chunks were cut by. */
    if (entry->state != ENTRY_COUNTED || entry->found != FOUND_NOTHING || entry->chunks->len == 0 ||
        rules_have_mappings(instance->rules) || instance->copy.where)
        return true;
    g_autoptr(TableDef) def = definition_read(attempt->target, &entry->target, error);
    if (!def)
        return false;
    g_autoptr(RangeKey) key = range_key_new(def);
    const KeyRange *range = &g_array_index(entry->chunks, CopyChunk, 0).range;
    if (!key || !range_key_takes(key, range->after) || !range_key_takes(key, range->through))
        return true;
    const Inventory *inventory = attempt->snapshot->inventory;
    const SourceObject *table = inventory_find(inventory, &entry->name);
    bool is_alike = table && table->kind == SOURCE_TABLE && has_same_columns(key, table);
    /* A collation may be respelt for a server of the other family. */
    if (!is_alike && inventory->server.flavor != db_server(attempt->target)->flavor)
        return true;
    bool is_unchanged = is_alike && table->in_snapshot && history && !history->opaque &&
                        history_keeps_rows(history, &entry->name);
    return compare_counts(attempt, entry, key, reason, error) &&
           (!is_unchanged || compare_keys(attempt, entry, key, reason, error));
}
