#include "meta/records/backfill_record.h"

#include "lib/base/error.h"
#include "meta/schema/meta_internal.h"
#include "meta/schema/migration.h"

Meta *backfill_baseline_meta(const TaskConfig *task, const char *source_id)
{
    g_autofree char *name = g_strconcat(source_id, "/file", NULL);
    return meta_of_task(task, name);
}

bool backfill_record_read(const Meta *meta, Db *db, BackfillRecord *record, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT format, previous_file, begun_file, run_id FROM %s WHERE %s",
                 meta->join, meta->scope);
    if (!row || !db_result_next(row))
        return row != NULL;
    if (db_result_number(row, 0) > META_VERSION)
        return error_set(error, ERROR_FORMAT_VERSION, "%s has format %s; this release reads %d",
                         meta->join, db_result_text(row, 0), META_VERSION);
    *record = (BackfillRecord){g_strdup(db_result_text(row, 1)), g_strdup(db_result_text(row, 2)),
                               g_strdup(db_result_text(row, 3))};
    return true;
}

void backfill_record_clear(BackfillRecord *record)
{
    g_free(record->previous);
    g_free(record->begun);
    g_free(record->run_id);
}

bool backfill_record_write(const Meta *meta, Db *db, const BackfillRecord *record, GError **error)
{
    return db_exec(db, error,
                   "REPLACE INTO %s (task, source_id, format, previous_file, begun_file, run_id) "
                   "VALUES (%s,%u,%x,%x,%x)",
                   meta->join, meta->key, (uint64_t)META_VERSION, record->previous, record->begun,
                   record->run_id);
}

void backfill_record_delete(const Meta *meta, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->join, meta->scope);
}

bool backfill_record_is_due(const BackfillRecord *record, const char *file)
{
    return record->previous && (record->begun || !g_str_equal(record->previous, file));
}
