#include "meta/records/operator_records.h"

#include "lib/base/error.h"
#include "meta/schema/meta_internal.h"

bool operator_records_read(const Meta *meta, Db *db, const char *run_id, OperatorVisitor visit,
                           void *data, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT id, request, matched FROM %s WHERE %s AND run_id=%x ORDER BY created, id",
                 meta->operators, meta->scope, run_id);
    while (rows && db_result_next(rows)) {
        OperatorRecord record = {db_result_text(rows, 0), db_result_text(rows, 1),
                                 db_result_text(rows, 2)};
        if (!visit(data, &record, error))
            return false;
    }
    return rows != NULL;
}

void operator_record_add(const Meta *meta, const char *run_id, const OperatorRecord *record,
                         MetaWrites *writes)
{
    meta_writes_add(writes,
                    "INSERT INTO %s (task, source_id, id, run_id, created, request) VALUES "
                    "(%s,%x,%x,NOW(6),%x)",
                    meta->operators, meta->key, record->id, run_id, record->request);
}

void operator_record_delete(const Meta *meta, const char *id, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s AND id=%x", meta->operators, meta->scope, id);
}

bool operator_record_update(const Meta *meta, Db *db, const OperatorRecord *record, GError **error)
{
    return db_exec(db, error, "UPDATE %s SET matched=%x, request=%x WHERE %s AND id=%x",
                   meta->operators, record->matched, record->request, meta->scope, record->id) &&
           (db_affected_rows(db) > 0 ||
            error_set(error, ERROR_DB_BUSY, "operator %s was removed as it matched", record->id));
}
