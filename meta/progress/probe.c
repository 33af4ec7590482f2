#include "meta/progress/probe.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "meta/check/resync.h"
#include "meta/check/resync_internal.h"
#include "meta/progress/fence.h"
#include "meta/schema/meta_internal.h"

enum {
    LOCK_WAIT_SECONDS = 3
};

/* In a transaction, so that a proxy sends it to the writer. A server that takes no writes refuses
 * the UPDATE, or lets it wait, although it matches no row. */
static GPtrArray *ask(Db *db, const Meta *meta, const OwnershipState *state, bool for_writing,
                      GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "SET lock_wait_timeout=%u; BEGIN; ", (uint64_t)LOCK_WAIT_SECONDS);
    if (for_writing)
        sql_append(sql, "UPDATE %s SET %s WHERE FALSE; ", meta->progress, PROGRESS_UNCHANGED);
    fence_append_proof(sql, meta, state->epoch, state->commits);
    g_autofree char *resyncs = resync_list_format_query(meta, NULL);
    return db_query_all(db, error, "%s; %s; ROLLBACK", sql->str, resyncs);
}

GPtrArray *progress_probe(const Meta *meta, const DbConfig *target, const OwnershipState *state,
                          bool for_writing, Cancel *cancel, GError **error)
{
    const Fence claim = {.meta = meta, .epoch = state->epoch};
    g_autoptr(Db) db = state->connected ? fence_connect(&claim, meta_connect, target, cancel, error)
                                        : meta_connect(target, cancel, error);
    if (!db || !ownership_is_settled(state))
        return db ? resync_list_new() : NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) results = ask(db, meta, state, for_writing, &cause);
    if (results && db_result_next(results->pdata[0]))
        return resync_list_from_rows(results->pdata[1], error);
    if (results) {
        fence_lost(error);
    } else if (definition_is_absent(cause)) {
        error_report(error, ERROR_TARGET_CHANGED, "target: %s", cause->message);
        error_set_server_code(error, error_server_code(cause));
    } else {
        g_prefix_error(&cause, "target: %s", for_writing ? "it takes no writes: " : "");
        error_move(error, &cause);
    }
    return NULL;
}
