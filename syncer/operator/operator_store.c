#include "syncer/operator/operator_store.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"

static bool add_record(void *operators, const OperatorRecord *record, GError **error)
{
    Operator *op = operator_from_json(record->id, record->request, error);
    if (op)
        g_ptr_array_add(operators, op);
    return op && (!record->matched || binlog_pos_parse(record->matched, &op->matched, error));
}

GPtrArray *operator_store_load(const OperatorStore *store, GError **error)
{
    g_autoptr(GPtrArray) operators = POINTERS_FREED_BY(operator_free);
    return operator_records_read(store->meta, store->db, store->run_id, add_record, operators,
                                 error)
               ? g_steal_pointer(&operators)
               : NULL;
}

bool operator_store_remove(const OperatorStore *store, const Operator *op, const char *why,
                           GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    operator_record_delete(store->meta, op->id, writes);
    if (!meta_writes_run(writes, store->db, error))
        return false;
    g_autofree char *what = g_strdup_printf("removed (%s)", why);
    operator_log(op, store->task, what);
    return true;
}

bool operator_store_put(const OperatorStore *store, const Operator *op, GError **error)
{
    g_autofree char *json = operator_to_json(op);
    if (!json)
        return error_set(error, ERROR_SQL_OPERATION, "an operator's text must be UTF-8");
    g_autoptr(GPtrArray) earlier = operator_store_load(store, error);
    if (!earlier || !db_exec(store->db, error, "BEGIN"))
        return false;
    FOR_EACH (const Operator, old, earlier) {
        bool at_work = old->pattern && old->matched.file[0];
        if (!at_work && operator_same_target(old, op) &&
            !operator_store_remove(store, old, "replaced", error))
            return false;
    }
    g_autoptr(MetaWrites) writes = meta_writes_new();
    operator_record_add(store->meta, store->run_id, &(OperatorRecord){op->id, json, NULL}, writes);
    if (!meta_writes_run(writes, store->db, error) || !db_exec(store->db, error, "COMMIT"))
        return false;
    operator_log(op, store->task, "set");
    return true;
}

bool operator_store_match(const OperatorStore *store, Operator *op, const BinlogPos *end,
                          GError **error)
{
    if (op->matched.file[0])
        return true;
    g_autofree char *position = binlog_pos_format(end);
    g_autofree char *json = operator_to_json(op); /* with the server of the match */
    if (!operator_record_update(store->meta, store->db, &(OperatorRecord){op->id, json, position},
                                error))
        return false;
    op->matched = *end;
    g_autofree char *what = g_strdup_printf("matched at %s", position);
    operator_log(op, store->task, what);
    operator_log(op, store->task, "removed (matched)");
    fault_point("operator-matched");
    return true;
}
