#include "meta/progress/removal.h"

#include "meta/records/kept.h"
#include "meta/records/shard_records.h"
#include "meta/records/writers.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"

#define SIDE_JOB "shard" /* before the slash in the name of a side job's state */

/* Puts a secondary syncer's share of a prepared XA transaction after the main syncer's. */
#define SECOND_SHARE ((uint64_t)1 << 40)

static void delete_from(const Meta *meta, const char *const *tables, MetaWrites *writes)
{
    for (; *tables; tables++)
        meta_writes_add(writes, "DELETE FROM %s WHERE %s", *tables, meta->scope);
}

static void remove_records(const Meta *meta, MetaWrites *writes)
{
    delete_from(meta,
                (const char *[]){meta->intent, meta->definition, meta->kept_event, meta->copy,
                                 meta->chunk, meta->shard, meta->warning, meta->resync, NULL},
                writes);
    shard_records_begin_era(meta, writes);
}

bool earlier_run_remove(const Meta *meta, Db *db, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    remove_records(meta, writes);
    kept_set_note(meta, KEPT(KEPT_DM_DISOWNED), "yes", writes);
    return meta_writes_run(writes, db, error);
}

/* Its rows stay in the target's tables, so those are now on record as no task's. */
static bool remove_all(const Meta *meta, Db *db, GError **error)
{
    g_autofree char *validator = sql_format("%t", meta->schema, META_TABLE_VALIDATOR);
    g_autofree char *errors = sql_format("%t", meta->schema, META_TABLE_VALIDATOR_ERROR);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    writers_disown(meta, writes);
    remove_records(meta, writes);
    delete_from(
        meta,
        (const char *[]){meta->progress, meta->operators, meta->join, validator, errors, NULL},
        writes);
    return meta_writes_run(writes, db, error);
}

void secondary_state_remove(const Meta *meta, MetaWrites *writes)
{
    delete_from(
        meta,
        (const char *[]){meta->progress, meta->intent, meta->definition, meta->kept_event, NULL},
        writes);
}

void secondary_state_move(const Meta *from, const char *source_id, MetaWrites *writes)
{
    g_autofree char *xa = kept_label(KEPT(KEPT_XA));
    meta_writes_add(writes,
                    "UPDATE %s SET number=number+%u WHERE %s AND label LIKE '%s%%' AND "
                    "number>0 AND number<%u",
                    from->kept_event, SECOND_SHARE, from->scope, xa, SECOND_SHARE);
    /* Both have the row that opens an XA transaction, and perhaps one that ends a copy. */
    const char *moved[] = {from->definition, from->kept_event, from->operators, from->copy};
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++)
        meta_writes_add(writes, "UPDATE IGNORE %s SET source_id=%x WHERE %s", moved[i], source_id,
                        from->scope);
    delete_from(from, (const char *[]){from->operators, from->copy, NULL}, writes);
    secondary_state_remove(from, writes);
}

static bool remove_if_idle(const Meta *meta, Db *db, const char *name, GError **error)
{
    g_autofree char *source_id = g_strndup(name, strcspn(name, "/"));
    g_autoptr(Meta) source = meta_new(meta->schema, meta->task_name,
                                      g_str_equal(source_id, SIDE_JOB) ? name : source_id);
    g_autoptr(Meta) state = meta_new(meta->schema, meta->task_name, name);
    bool running = false;
    return connection_lock_is_taken(source, db, CONNECTION_CONTROL, &running, error) &&
           (running || remove_all(state, db, error));
}

bool earlier_run_remove_departed(const Meta *meta, Db *db, const TaskConfig *task,
                                 const char *run_id, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT source_id FROM %s WHERE task=%s AND run_id<>%x AND NOT (%s) UNION "
                 "SELECT source_id FROM %s WHERE task=%s AND run_id<>%x AND NOT (%s)",
                 meta->progress, meta->task, run_id, meta->scope, meta->join, meta->task, run_id,
                 meta->scope);
    g_autoptr(GPtrArray) side_jobs = g_ptr_array_new();
    bool is_last = true; /* no source of the file is left in an earlier run */
    while (rows && db_result_next(rows)) {
        const char *name = db_result_text(rows, 0);
        g_autofree char *source_id = g_strndup(name, strcspn(name, "/"));
        if (g_str_has_prefix(name, SIDE_JOB "/"))
            g_ptr_array_add(side_jobs, (char *)name);
        else if (task_config_instance(task, source_id))
            is_last &= !g_str_equal(name, source_id);
        else if (!remove_if_idle(meta, db, name, error))
            return false;
    }
    for (guint i = 0; is_last && i < side_jobs->len; i++)
        if (!remove_if_idle(meta, db, side_jobs->pdata[i], error))
            return false;
    return rows != NULL;
}
