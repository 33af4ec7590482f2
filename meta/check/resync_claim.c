#include "meta/check/resync_claim.h"

#include "lib/base/error.h"
#include "meta/check/resync_internal.h"
#include "meta/schema/meta_internal.h"

static char *format_owned(const ResyncClaim *claim, const TableName *target)
{
    g_autofree char *key = resync_format_key(claim->meta, target);
    return sql_format("%s AND owner=%x", key, claim->owner);
}

static bool report_void(GError **error)
{
    return error_set(error, ERROR_FENCED, "the resync has begun anew");
}

/* Frees assignments. */
static bool update(const ResyncClaim *claim, Db *db, const TableName *target, char *assignments,
                   GError **error)
{
    g_autofree char *owned = format_owned(claim, target);
    bool done =
        db_exec(db, error, "UPDATE %s SET %s WHERE %s", claim->meta->resync, assignments, owned);
    g_free(assignments);
    return done && (db_affected_rows(db) > 0 || report_void(error));
}

/* Leaves the result at its row. */
static DbResult *read_locked(const ResyncClaim *claim, Db *db, const TableName *target,
                             const char *columns, GError **error)
{
    g_autofree char *owned = format_owned(claim, target);
    g_autoptr(DbResult) row = db_query(db, error, "SELECT %s FROM %s WHERE %s FOR UPDATE", columns,
                                       claim->meta->resync, owned);
    return row && (db_result_next(row) || report_void(error)) ? g_steal_pointer(&row) : NULL;
}

GPtrArray *resync_claim_all(const ResyncClaim *claim, GError **error)
{
    const Meta *meta = claim->meta;
    return db_exec(claim->db, error, "UPDATE %s SET owner=%x WHERE task=%s AND NOT stuck",
                   meta->resync, claim->owner, meta->task)
               ? resync_list_read(meta, claim->db, claim->owner, error)
               : NULL;
}

bool resync_claim_read_position(const ResyncClaim *claim, const TableName *target, char **position,
                                GError **error)
{
    g_autoptr(DbResult) row = read_locked(claim, claim->db, target, "position", error);
    *position = row ? g_strdup(db_result_text(row, 0)) : NULL;
    return row != NULL;
}

bool resync_claim_save(const ResyncClaim *claim, const TableName *target,
                       const ResyncProgress *progress, GError **error)
{
    return update(claim, claim->db, target,
                  sql_format("done_rows=%u, estimated_rows=%u, repaired_rows=%u, "
                             "position=IFNULL(%x, position), error=NULL, hint=NULL",
                             progress->rows, progress->estimated_rows, progress->repaired_rows,
                             progress->position),
                  error);
}

/* An UPDATE would leave the transaction unable to write a table that cannot roll back. */
bool resync_claim_pin(const ResyncClaim *claim, Db *db, const TableName *target, bool displaced,
                      GError **error)
{
    if (displaced)
        return update(claim, db, target, g_strdup("misfits=misfits+1"), error);
    g_autoptr(DbResult) row = read_locked(claim, db, target, "1", error);
    return row != NULL;
}

bool resync_claim_fail(const ResyncClaim *claim, const TableName *target, const GError *cause,
                       bool stuck, GError **error)
{
    return update(claim, claim->db, target,
                  sql_format("error=%x, hint=%x, stuck=%u", cause->message, error_hint(cause),
                             (uint64_t)stuck),
                  error);
}

static bool begin_building(const ResyncClaim *claim, const Resync *request, const char *position,
                           GError **error)
{
    return update(claim, claim->db, &request->target,
                  sql_format("stage=%x, source_id=%x, source_schema=%x, source_table=%x, "
                             "reason=IFNULL(%x, reason), " RESYNC_ANEW ", position=%x",
                             resync_stage_name(RESYNC_BUILDING), request->source_id,
                             request->source.schema, request->source.table, request->reason,
                             position),
                  error);
}

bool resync_claim_rebuild(const ResyncClaim *claim, const Resync *request, GError **error)
{
    return begin_building(claim, request, NULL, error);
}

bool resync_claim_refill(const ResyncClaim *claim, const Resync *request, GError **error)
{
    return begin_building(claim, request, RESYNC_LIKE_TARGET, error);
}

bool resync_claim_set_built(const ResyncClaim *claim, const TableName *target, GError **error)
{
    return update(claim, claim->db, target,
                  sql_format("stage=%x, error=NULL, hint=NULL", resync_stage_name(RESYNC_BUILT)),
                  error);
}

static bool close_record(const ResyncClaim *claim, const TableName *target, const GArray *children,
                         GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    resync_delete(claim->meta, target, writes);
    for (guint i = 0; children && i < children->len; i++)
        resync_request(claim->meta, &g_array_index(children, Resync, i), writes);
    return meta_writes_run(writes, claim->db, error);
}

static bool end_pass(const ResyncClaim *claim, const TableName *target, const ResyncPass *pass,
                     bool *closed, GError **error)
{
    g_autoptr(DbResult) row = read_locked(claim, claim->db, target,
                                          "misfits, moved_keys, clean_passes, was_wrong", error);
    if (!row)
        return false;
    bool fitted = db_result_number(row, 0) == 0;
    bool clean = fitted && !pass->repaired && !pass->unfinished;
    /* Keys may never stop moving. Two passes that find no wrong row leave none to be moved. */
    bool stood_still = db_result_number(row, 1) == 0 || (clean && db_result_number(row, 2) > 0);
    bool was_wrong = db_result_number(row, 3) || pass->repaired;
    *closed = fitted && stood_still && !pass->unfinished;
    if (*closed)
        return close_record(claim, target, was_wrong ? pass->children : NULL, error);
    return update(claim, claim->db, target,
                  sql_format("clean_passes=%s, was_wrong=%u, " RESYNC_NEW_PASS,
                             clean ? "clean_passes+1" : "0", (uint64_t)was_wrong),
                  error);
}

bool resync_claim_end_pass(const ResyncClaim *claim, const TableName *target,
                           const ResyncPass *pass, bool *closed, GError **error)
{
    if (!db_exec(claim->db, error, "BEGIN"))
        return false;
    if (end_pass(claim, target, pass, closed, error))
        return db_exec(claim->db, error, "COMMIT");
    db_exec(claim->db, NULL, "ROLLBACK");
    return false;
}
