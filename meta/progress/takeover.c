#include "meta/progress/takeover.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"
#include "meta/schema/migration.h"

/* On a connection of its own, as a claim takes the control connection's lock. */
static bool claim_state(const DbConfig *target, const char *name, Claim claim, Cancel *cancel,
                        GError **error)
{
    g_autoptr(Meta) meta = meta_of_task(claim.task, name);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Db) db = meta_connect(target, cancel, &cause);
    g_autoptr(Ownership) ownership = ownership_new(false);
    claim.ownership = ownership;
    g_auto(Progress) progress = {0};
    return (db && progress_claim(meta, db, &claim, &progress, &cause)) ||
           error_is(cause, ERROR_FENCED) || error_move(error, &cause);
}

/* The name and generation of the subtask's state, and of each of its secondary syncers'. */
static DbResult *list_states(const TaskConfig *task, const char *source_id, Db *db, GError **error)
{
    g_autoptr(Meta) meta = meta_of_task(task, source_id);
    g_autofree char *prefix = g_strconcat(source_id, "/", NULL);
    if (!meta_schema_prepare(db, meta->schema, error))
        return NULL;
    return db_query(db, error,
                    "SELECT source_id, generation FROM %s WHERE task=%s AND lane=0 "
                    "AND (source_id=%x OR LEFT(source_id,%u)=%x) "
                    "ORDER BY source_id",
                    meta->progress, meta->task, source_id, (uint64_t)strlen(prefix), prefix);
}

/* The rows of side jobs do not tell which source runs them. A job of another source just connects
 * again, while this subtask's finds that its parent session has lost the claim. */
static bool interrupt_shard_jobs(const TaskConfig *task, Db *db, GError **error)
{
    g_autoptr(Meta) meta = meta_of_task(task, "");
    g_autoptr(DbResult) slots =
        db_query(db, error, "SELECT source_id, lane FROM %s WHERE task=%s AND source_id LIKE %q",
                 meta->progress, meta->task, "shard/%");
    while (slots && db_result_next(slots)) {
        g_autoptr(Meta) job = meta_of_task(task, db_result_text(slots, 0));
        if (!connection_lock_break(job, db, (int)db_result_number(slots, 1), false, error))
            return false;
    }
    return slots != NULL;
}

bool takeover_subtask(const DbConfig *target, Claim claim, const char *source_id, Cancel *cancel,
                      GError **error)
{
    const TaskConfig *task = claim.task;
    g_autoptr(Db) db = meta_connect(target, cancel, error);
    g_autoptr(DbResult) states = db ? list_states(task, source_id, db, error) : NULL;
    if (!states)
        return false;
    claim.lanes = 0;
    bool has_rows = db_result_next(states);
    if ((!has_rows || db_result_number(states, 1) < claim.generation) &&
        (!claim_state(target, source_id, claim, cancel, error) ||
         !interrupt_shard_jobs(task, db, error)))
        return false;
    claim.remove_meta = false;
    while (has_rows && db_result_next(states))
        if (db_result_number(states, 1) < claim.generation &&
            !claim_state(target, db_result_text(states, 0), claim, cancel, error))
            return false;
    log_info("task %s, source %s: earlier workers are shut out", task->name, source_id);
    /* A paused subtask has no run that would read them. */
    return !claim.warnings || warnings_load(claim.warnings, db, error);
}
