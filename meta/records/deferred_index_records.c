#include "meta/records/deferred_index_records.h"

#include "lib/catalog/listing.h"
#include "meta/schema/meta_internal.h"

void deferred_index_add(const Meta *meta, const TableName *target, unsigned number,
                        const char *name, const char *definition, MetaWrites *writes)
{
    meta_writes_add(writes, "INSERT INTO %s VALUES (%s,%x,%x,%u,%x,%x)", meta->late_key, meta->key,
                    target->schema, target->table, (uint64_t)number, name, definition);
}

void deferred_indexes_forget(const Meta *meta, const TableName *target, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE target_schema=%x AND target_table=%x",
                    meta->late_key, target->schema, target->table);
}

GPtrArray *deferred_indexes_read(const Meta *meta, Db *db, const TableName *target, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT name, definition FROM %s WHERE target_schema=%x AND target_table=%x "
                 "ORDER BY number",
                 meta->late_key, target->schema, target->table);
    GPtrArray *texts = rows ? strings_new() : NULL;
    while (rows && db_result_next(rows))
        for (unsigned column = 0; column < 2; column++)
            g_ptr_array_add(texts, g_strdup(db_result_text(rows, column)));
    return texts;
}

GPtrArray *deferred_indexes_list_tables(const Meta *meta, Db *db, GError **error)
{
    return names_query(
        db, error,
        "SELECT target_schema, target_table FROM %s WHERE number=0 AND (%s OR "
        "(target_schema, target_table) IN (SELECT target_schema, target_table FROM %s "
        "WHERE %s))",
        meta->late_key, meta->scope, meta->copy, meta->scope);
}
