#include "meta/progress/fence.h"

#include "lib/base/error.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"

/* A named lock ends with its connection and is never replicated, and no two claims have one epoch.
 * So only one run of one server has this lock. */
static char *server_mark(const Meta *meta, uint64_t epoch)
{
    return sql_format("sluice:%s:epoch-%u", meta->id, epoch);
}

bool fence_mark_server(const Meta *meta, uint64_t epoch, Db *db, GError **error)
{
    /* A cluster needs no mark. Its lock is a row, which a claim that removes the state has deleted.
     */
    if (!db_can(db, HAS_LOCAL_NAMED_LOCKS))
        return connection_lock_take(meta, db, CONNECTION_CONTROL, error);
    g_autofree char *name = server_mark(meta, epoch);
    return meta_take_lock(db, name, error);
}

static bool has_mark(Db *db, const void *name, bool *wanted, GError **error)
{
    /* All servers of a TiDB cluster have one store, and it takes a second to tell of a lock. */
    *wanted = db_can(db, IS_CLUSTER);
    if (*wanted)
        return true;
    g_autoptr(DbResult) row = db_query(db, error, "SELECT IS_USED_LOCK(%q)", (const char *)name);
    *wanted = row && db_result_next(row) && db_result_text(row, 0);
    return row != NULL;
}

Db *fence_connect(const Fence *fence, DbConnector *connect, const DbConfig *target, Cancel *cancel,
                  GError **error)
{
    g_autofree char *name = server_mark(fence->meta, fence->epoch);
    bool found = false;
    g_autoptr(Db) db =
        db_connect_seeking_by(connect, target, has_mark, name, &found, cancel, error);
    if (!db || found)
        return g_steal_pointer(&db);
    error_report(error, ERROR_TARGET_CHANGED,
                 "target: %s:%u has lost the task's connection, or now leads to another server",
                 target->host, target->port);
    return NULL;
}

void fence_append_proof(GString *sql, const Meta *meta, uint64_t epoch, uint64_t commits)
{
    sql_append(sql,
               "SELECT SUM(sequence) AS commits FROM %s WHERE %s AND epoch=%u HAVING commits>=%u",
               meta->progress, meta->scope, epoch, commits);
}

void fence_require_proof(const Meta *meta, const OwnershipState *claim, MetaWrites *writes)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    fence_append_proof(sql, meta, claim->epoch, claim->commits);
    meta_writes_require(writes, sql->str);
}

bool fence_begin(const Fence *fence, Script *script, const char *mark, GError **error)
{
    const Meta *meta = fence->meta;
    if (!script_add(script, "BEGIN", NULL, error))
        return false;
    sql_append(
        script_open(script),
        "UPDATE %s SET sequence=sequence+1,%s WHERE %s AND lane=%u AND epoch=%u AND sequence=%u",
        meta->progress, mark, meta->scope, (uint64_t)fence->lane, fence->epoch, fence->sequence);
    script_close_fence(script);
    /* The transaction sees its own update. */
    fence_append_proof(script_open(script), meta, fence->epoch,
                       ownership_read(fence->ownership).commits + 1);
    script_close_fence(script);
    return true;
}

void fence_set_mark(const Fence *fence, Script *script, const char *mark)
{
    sql_append(script_open(script), "UPDATE %s SET %s WHERE %s AND lane=%u AND epoch=%u",
               fence->meta->progress, mark, fence->meta->scope, (uint64_t)fence->lane,
               fence->epoch);
    script_close_fence(script);
}

bool fence_commit(Fence *fence, Db *db, GError **error)
{
    ownership_begin_commit(fence->ownership);
    bool committed = db_exec(db, error, "COMMIT");
    ownership_end_commit(fence->ownership, fence->epoch, committed);
    fence->sequence += committed;
    return committed;
}

bool fence_pass(Fence *fence, Script *script, const MetaWrites *writes, GError **error)
{
    if (!fence_begin(fence, script, PROGRESS_UNCHANGED, error))
        return false;
    for (guint i = 0; i < meta_writes_count(writes); i++)
        if (!script_add(script, meta_writes_statement(writes, i), NULL, error))
            return false;
    return script_flush(script, error) && fence_commit(fence, script->db, error);
}

bool fence_check_epoch(const Fence *fence, Db *db, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT 1 FROM %s WHERE %s AND lane=0 AND epoch=%u",
                 fence->meta->progress, fence->meta->scope, fence->epoch);
    return row && (db_result_next(row) || fence_lost(error));
}

bool fence_prove(const Fence *fence, Db *db, GError **error)
{
    g_autoptr(GString) proof = g_string_new(NULL);
    fence_append_proof(proof, fence->meta, fence->epoch, ownership_read(fence->ownership).commits);
    bool proven = false;
    return meta_found(db_query(db, error, "%s", proof->str), &proven) &&
           (proven || fence_lost(error));
}

bool fence_pin(const Fence *fence, Db *control, Db *db, GError **error)
{
    return db_exec(db, error, "START TRANSACTION") && fence_prove(fence, control, error);
}
