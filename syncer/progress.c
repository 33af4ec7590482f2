#include "syncer/progress.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/db/quote.h"
#include "syncer/dm_checkpoint.h"
#include "syncer/shard/group_store.h"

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
    GENERATION
};

static DbResult *read_rows(const Meta *meta, Db *db, const char *locking, GError **error)
{
    return db_query(db, error,
                    "SELECT lane, format, owner, run_id, epoch, stamp, server_uuid, binlog_name, "
                    "binlog_pos, binlog_gtid, applied, generation "
                    "FROM %s WHERE %s ORDER BY stamp DESC, lane%s",
                    meta->progress, meta->scope, locking);
}

static bool check_row(const DbResult *row, const Claim *claim, GError **error)
{
    if (db_result_number(row, FORMAT) > META_VERSION) {
        error_report(error, ERROR_FORMAT_VERSION,
                     "the progress rows have format %s; this release reads %d",
                     db_result_text(row, FORMAT), META_VERSION);
        return error_set_hint(error, "run the newer release that wrote them");
    }
    if (claim->only_if_owner ? strcmp(db_result_text(row, OWNER), claim->owner) == 0
                             : db_result_number(row, GENERATION) <= claim->generation)
        return true;
    error_report(error, ERROR_FENCED, "another worker has taken over this task and source");
    return error_set_hint(error, "stop one of the two; resume-task takes the task back");
}

/* An idle connection may hold row locks, so the seats are emptied before the rows are locked. */
static bool clear_seats(const Meta *meta, Db *db, const Claim *claim, GError **error)
{
    g_autoptr(DbResult) rows = read_rows(meta, db, "", error);
    if (!rows)
        return false;
    while (db_result_next(rows))
        if (!check_row(rows, claim, error) ||
            !meta_vacate_seat(meta, db, (int)db_result_number(rows, LANE), false, error))
            return false;
    /* A first owner may have frozen in this seat before it wrote any row. */
    return meta_vacate_seat(meta, db, SEAT_CONTROL, false, error) &&
           meta_take_seat(meta, db, SEAT_CONTROL, error) &&
           meta_vacate_seat(meta, db, SEAT_STATEMENT, true, error);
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

/* Sets *new_run. */
static bool fold_rows(DbResult *rows, const Claim *claim, Progress *progress, bool *new_run,
                      GError **error)
{
    progress->applied = applied_set_new(NULL);
    progress->generation = claim->generation;
    *new_run = true;
    for (bool first = true; db_result_next(rows); first = false) {
        if (!check_row(rows, claim, error) || (first && !read_base(rows, &progress->base, error)))
            return false;
        progress->generation = MAX(progress->generation, db_result_number(rows, GENERATION));
        progress->epoch = MAX(progress->epoch, db_result_number(rows, EPOCH));
        progress->stamp = MAX(progress->stamp, db_result_number(rows, STAMP));
        *new_run = strcmp(db_result_text(rows, RUN_ID), claim->run_id) != 0;
        /* Row 0 carries what earlier owners' lanes applied, whatever its stamp. */
        bool current =
            db_result_number(rows, LANE) == 0 || db_result_number(rows, STAMP) == progress->stamp;
        const char *applied = db_result_text(rows, APPLIED);
        if (current && applied && !applied_set_merge_text(progress->applied, applied, error))
            return false;
    }
    return true;
}

static bool remove_state(const Meta *meta, Db *db, Progress *progress, GError **error)
{
    progress_clear(progress);
    progress->base = (BinlogPoint){0};
    progress->applied = applied_set_new(NULL);
    const char *tables[] = {meta->intent, meta->definition, meta->kept_event, meta->copy,
                            meta->chunk,  meta->shard,      meta->warning};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (!db_exec(db, error, "DELETE FROM %s WHERE %s", tables[i], meta->scope))
            return false;
    return dm_checkpoint_disown(meta, db, error) &&
           group_store_begin_era(&(GroupStore){meta, db}, error);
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
                   (uint64_t)META_VERSION, claim->owner, claim->run_id, progress->generation,
                   progress->epoch);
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

bool progress_claim(const Meta *meta, Db *db, const Claim *claim, Progress *progress,
                    GError **error)
{
    if (!meta_schema_prepare(db, meta->schema, error) || !clear_seats(meta, db, claim, error) ||
        !db_exec(db, error, "BEGIN"))
        return false;
    g_autoptr(DbResult) rows = read_rows(meta, db, " FOR UPDATE", error);
    bool new_run = false;
    if (!rows || !fold_rows(rows, claim, progress, &new_run, error))
        return false;
    if (claim->only_if_owner && progress->epoch == 0) {
        error_report(error, ERROR_META_CORRUPT,
                     "the task's progress rows are gone from the target");
        return error_set_hint(error, "restore %s, or stop the task and start it afresh",
                              meta->progress);
    }
    progress->epoch++;
    progress->stamp++;
    if ((new_run && claim->remove_meta && !remove_state(meta, db, progress, error)) ||
        !write_rows(meta, db, claim, progress, error))
        return false;
    fault_point("claim-before-commit");
    /* The last owner may have started one more statement before the epoch rose. */
    return db_exec(db, error, "COMMIT") && meta_vacate_seat(meta, db, SEAT_STATEMENT, true, error);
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

void progress_append_update(GString *sql, const Meta *meta, const Fence *fence, const char *mark)
{
    sql_append(
        sql,
        "UPDATE %s SET sequence=sequence+1,%s WHERE %s AND lane=%u AND epoch=%u AND sequence=%u",
        meta->progress, mark, meta->scope, (uint64_t)fence->lane, fence->epoch, fence->sequence);
}

bool progress_lost(GError **error)
{
    return error_set(error, ERROR_DB_BUSY, "the progress row on the target was changed by another");
}
