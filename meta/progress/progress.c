#include "meta/progress/progress.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/shell_word.h"
#include "meta/progress/removal.h"
#include "meta/records/dm_checkpoint.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"
#include "meta/schema/migration.h"

/* The columns of read_rows. */
enum {
    LANE,
    FORMAT,
    OWNER,
    RUN_ID,
    EPOCH,
    STAMP,
    SERVER,
    NAME,
    OFFSET,
    GTIDS,
    APPLIED,
    GENERATION,
    SEQUENCE
};

static DbResult *read_rows(const Meta *meta, Db *db, const char *locking, GError **error)
{
    return db_query(db, error,
                    "SELECT lane, format, owner, run_id, epoch, stamp, server_uuid, binlog_name, "
                    "binlog_pos, binlog_gtid, applied, generation, sequence "
                    "FROM %s WHERE %s ORDER BY stamp DESC, lane%s",
                    meta->progress, meta->scope, locking);
}

static bool is_own(const DbResult *row, const Claim *claim)
{
    return g_str_equal(db_result_text(row, OWNER), ownership_name(claim->ownership));
}

static bool check_row(const DbResult *row, const Claim *claim, GError **error)
{
    if (db_result_number(row, FORMAT) > META_VERSION) {
        error_report(error, ERROR_FORMAT_VERSION,
                     "the progress rows have format %s; this release reads %d",
                     db_result_text(row, FORMAT), META_VERSION);
        return error_set_hint(error, "run the newer release that wrote them");
    }
    OwnershipState last = ownership_read(claim->ownership);
    uint64_t generation = db_result_number(row, GENERATION);
    /* Under one generation the later claim wins. An earlier one is back because the target is. */
    bool is_later = last.epoch && db_result_number(row, EPOCH) > last.epoch;
    if (is_own(row, claim) || generation < claim->generation ||
        (generation == claim->generation && !is_later))
        return true;
    error_report(error, ERROR_FENCED, "another worker has taken over this task and source");
    return error_set_hint(error, "stop one of the two; resume-task takes the task back");
}

/* An idle connection may hold row locks, so the last owner's are ended before the rows are locked.
 */
static bool break_connection_locks(const Meta *meta, Db *db, const Claim *claim, GError **error)
{
    g_autoptr(DbResult) rows = read_rows(meta, db, "", error);
    if (!rows)
        return false;
    while (db_result_next(rows))
        if (!check_row(rows, claim, error) ||
            !connection_lock_break(meta, db, (int)db_result_number(rows, LANE), false, error))
            return false;
    /* A first owner may have frozen with the control connection's lock, before it wrote any row. */
    return connection_lock_break(meta, db, CONNECTION_CONTROL, false, error) &&
           connection_lock_take(meta, db, CONNECTION_CONTROL, error) &&
           connection_lock_break(meta, db, CONNECTION_STATEMENT, true, error);
}

static bool read_base(const DbResult *row, BinlogPoint *base, GError **error)
{
    if (!db_result_text(row, NAME))
        return true;
    if (db_result_text(row, SERVER))
        g_strlcpy(base->server_uuid, db_result_text(row, SERVER), sizeof base->server_uuid);
    if (!binlog_pos_set_name(&base->pos, db_result_text(row, NAME), error))
        return false;
    base->pos.offset = db_result_number(row, OFFSET);
    if (db_result_text(row, GTIDS))
        base->gtids = gtid_set_parse(db_result_text(row, GTIDS), error);
    return base->gtids || !db_result_text(row, GTIDS);
}

/* What the rows say of the last claim. */
typedef struct {
    bool is_of_this_run;
    bool is_of_this_owner;
    uint64_t commits;
} LastClaim;

static bool fold_rows(DbResult *rows, const Claim *claim, Progress *progress, LastClaim *last,
                      GError **error)
{
    progress->applied = applied_set_new(NULL);
    progress->generation = claim->generation;
    for (bool first = true; db_result_next(rows); first = false) {
        if (!check_row(rows, claim, error) || (first && !read_base(rows, &progress->base, error)))
            return false;
        progress->generation = MAX(progress->generation, db_result_number(rows, GENERATION));
        progress->epoch = MAX(progress->epoch, db_result_number(rows, EPOCH));
        progress->stamp = MAX(progress->stamp, db_result_number(rows, STAMP));
        last->is_of_this_run = g_str_equal(db_result_text(rows, RUN_ID), claim->run_id);
        last->is_of_this_owner = is_own(rows, claim);
        last->commits += db_result_number(rows, SEQUENCE);
        /* Row 0 carries what earlier owners' lanes applied, whatever its stamp. */
        bool current =
            db_result_number(rows, LANE) == 0 || db_result_number(rows, STAMP) == progress->stamp;
        const char *applied = db_result_text(rows, APPLIED);
        if (current && applied && !applied_set_merge_text(progress->applied, applied, error))
            return false;
    }
    return true;
}

static bool remove_state(const Meta *meta, Db *db, const Claim *claim, Progress *progress,
                         GError **error)
{
    progress_clear(progress);
    progress->base = (BinlogPoint){0};
    progress->applied = applied_set_new(NULL);
    return earlier_run_remove(meta, db, error) &&
           (!claim->task ||
            earlier_run_remove_departed(meta, db, claim->task, claim->run_id, error));
}

static bool write_rows(const Meta *meta, Db *db, const Claim *claim, const Progress *progress,
                       GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql,
               "DELETE FROM %s WHERE %s; INSERT INTO %s (task, source_id, lane, format, owner, "
               "run_id, generation, epoch, sequence, stamp) VALUES ",
               meta->progress, meta->scope, meta->progress);
    for (uint64_t lane = 0; lane <= claim->lanes; lane++)
        sql_append(sql, "%s(%s,%u,%u,%x,%x,%u,%u,0,0)", lane ? "," : "", meta->key, lane,
                   (uint64_t)META_VERSION, ownership_name(claim->ownership), claim->run_id,
                   progress->generation, progress->epoch);
    if (progress->base.pos.file[0]) {
        g_autofree char *mark =
            progress_format_mark(progress->stamp, &progress->base, progress->applied);
        sql_append(sql, "; UPDATE %s SET %s WHERE %s AND lane=0", meta->progress, mark,
                   meta->scope);
    }
    sql_append(sql, "; DELETE FROM %s WHERE %s AND run_id<>%x", meta->operators, meta->scope,
               claim->run_id);
    return db_exec(db, error, "%s", sql->str);
}

static bool check_nothing_lost(const Claim *claim, const Progress *progress,
                               const LastClaim *stored, GError **error)
{
    OwnershipState known = ownership_read(claim->ownership);
    /* Its own later claim is one whose reply was lost. */
    if (!known.epoch || (stored->is_of_this_owner && progress->epoch > known.epoch) ||
        (progress->epoch == known.epoch && stored->commits >= known.commits))
        return true;
    ownership_reset(claim->ownership);
    g_autofree char *position =
        progress->base.pos.file[0] ? binlog_pos_format(&progress->base.pos) : NULL;
    return error_set(error, ERROR_TARGET_WENT_BACK,
                     "the target went back to %s, as after a crash, a failover or a restore",
                     position ? position : "before the task's first checkpoint");
}

bool progress_claim(const Meta *meta, Db *db, const Claim *claim, Progress *progress,
                    GError **error)
{
    ownership_begin_claim(claim->ownership);
    if (!meta_schema_prepare(db, meta->schema, error) ||
        !break_connection_locks(meta, db, claim, error) || !db_exec(db, error, "BEGIN"))
        return false;
    g_autoptr(DbResult) rows = read_rows(meta, db, " FOR UPDATE", error);
    LastClaim last = {0};
    if (!rows || !fold_rows(rows, claim, progress, &last, error) ||
        !check_nothing_lost(claim, progress, &last, error))
        return false;
    /* Counting alone would give an epoch twice on a target that has gone back. */
    progress->epoch = MAX(progress->epoch + 1, (uint64_t)g_get_real_time());
    progress->stamp++;
    if ((!last.is_of_this_run && claim->remove_meta &&
         !remove_state(meta, db, claim, progress, error)) ||
        !write_rows(meta, db, claim, progress, error))
        return false;
    fault_point("claim-before-commit");
    /* The last owner may have started one more statement before the epoch rose. */
    if (!db_exec(db, error, "COMMIT") ||
        !connection_lock_break(meta, db, CONNECTION_STATEMENT, true, error) ||
        !fence_mark_server(meta, progress->epoch, db, error))
        return false;
    ownership_end_claim(claim->ownership, progress->epoch);
    return true;
}

void progress_clear(Progress *progress)
{
    binlog_point_clear(&progress->base);
    g_clear_pointer(&progress->applied, applied_set_free);
}

char *progress_format_mark(uint64_t stamp, const BinlogPoint *base, AppliedSet *applied)
{
    g_autofree char *name = binlog_pos_name(&base->pos);
    g_autofree char *gtids = base->gtids ? gtid_set_format(base->gtids) : NULL;
    g_autofree char *list =
        applied && !applied_set_is_spent(applied, base) ? applied_set_format(applied) : NULL;
    return sql_format(
        "stamp=%u,server_uuid=%x,binlog_name=%x,binlog_pos=%u,binlog_gtid=%x,applied=%x", stamp,
        base->server_uuid, name, base->pos.offset, gtids, list);
}

bool progress_report_gone(const Meta *meta, const char *task, GError **error)
{
    g_autofree char *name = shell_word(task);
    error_report(error, ERROR_META_CORRUPT,
                 "the task's checkpoint is gone from the target, so what the target holds is not "
                 "known");
    return error_set_hint(error,
                          "restore the schema %s together with the tables, and run `resume-task "
                          "%s`. Or run `stop-task %s`, put the tables back as they were at the "
                          "task's start, and start it again",
                          meta->schema, name, name);
}

bool progress_peek(const Meta *meta, Db *db, const char *run_id, BinlogPoint *base, bool *is_of_run,
                   GError **error)
{
    g_autoptr(DbResult) rows = read_rows(meta, db, "", error);
    while (rows && db_result_next(rows)) {
        if (run_id)
            *is_of_run |= g_str_equal(db_result_text(rows, RUN_ID), run_id);
        if (!base->pos.file[0] && !read_base(rows, base, error))
            return false;
    }
    return rows != NULL;
}

bool progress_exists(Db *target, const char *meta_schema, const char *task, const char *source_id,
                     bool *found, GError **error)
{
    g_autoptr(Meta) meta = meta_new(meta_schema, task, source_id);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row = db_query(target, &cause,
                                       "SELECT 1 FROM %s WHERE %s AND binlog_name IS NOT NULL "
                                       "UNION ALL SELECT 1 FROM %s WHERE %s LIMIT 1",
                                       meta->progress, meta->scope, meta->copy, meta->scope);
    g_auto(BinlogPoint) of_dm = {0};
    dm_checkpoint_read(meta, target, task, source_id, &of_dm, NULL);
    *found = (row && db_result_next(row)) || of_dm.pos.file[0] || of_dm.gtids;
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}
