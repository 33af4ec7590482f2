#include "meta/records/definitions.h"

#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "meta/schema/meta_internal.h"

bool definitions_load(const Meta *meta, Db *db, SchemaTracker *tracker, GError **error)
{
    g_autoptr(DbResult) rows = db_query(
        db, error, "SELECT source_schema, source_table, definition, unconfirmed FROM %s WHERE %s",
        meta->definition, meta->scope);
    while (rows && db_result_next(rows)) {
        const char *table = db_result_text(rows, 1);
        TrackedRecord record = {{(char *)db_result_text(rows, 0), *table ? (char *)table : NULL},
                                (char *)db_result_text(rows, 2),
                                db_result_number(rows, 3)};
        schema_tracker_restore(tracker, &record);
    }
    return rows != NULL;
}

GPtrArray *definitions_list(const Meta *meta, Db *db, const char *schema, GError **error)
{
    g_autofree char *only = schema ? sql_format(" AND source_schema=%x", schema) : g_strdup("");
    return names_query(db, error, "SELECT source_schema, source_table FROM %s WHERE %s%s",
                       meta->definition, meta->scope, only);
}

static char *format_condition(const Meta *meta, const TableName *name)
{
    return sql_format("%s AND source_schema=%x AND source_table=%x", meta->scope, name->schema,
                      name->table ? name->table : "");
}

char *definitions_read(const Meta *meta, Db *db, const TableName *name, GError **error)
{
    g_autofree char *condition = format_condition(meta, name);
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT definition FROM %s WHERE %s", meta->definition, condition);
    if (row && db_result_next(row))
        return g_strdup(db_result_text(row, 0));
    g_autofree char *label = table_name_format(name);
    if (row)
        error_report(error, ERROR_NOT_FOUND,
                     "%s is not tracked: none of its rows or DDL have been seen", label);
    return NULL;
}

void definitions_write(const Meta *meta, const TrackedRecord *record, MetaWrites *writes)
{
    const TableName *name = &record->name;
    g_autofree char *condition = format_condition(meta, name);
    if (record->text)
        meta_writes_add(
            writes,
            "REPLACE INTO %s (task, source_id, source_schema, source_table, definition, "
            "unconfirmed) VALUES (%s,%x,%x,%x,%u)",
            meta->definition, meta->key, name->schema, name->table ? name->table : "", record->text,
            (uint64_t)record->unconfirmed);
    else
        meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->definition, condition);
}

void definitions_write_changes(const Meta *meta, SchemaTracker *tracker, MetaWrites *writes)
{
    g_autoptr(GPtrArray) records = schema_tracker_take_changes(tracker);
    for (guint i = 0; i < records->len; i++)
        definitions_write(meta, g_ptr_array_index(records, i), writes);
}

void definitions_forget_all(const Meta *meta, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->definition, meta->scope);
}
