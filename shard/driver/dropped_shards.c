#include "shard/driver/dropped_shards.h"

#include "syncer/guard/foreign_rows.h"

/* Leaves *history NULL if there is no need to look. A secondary syncer lists no shards. */
static bool read_backlog(const SyncContext *sync, const Statement *statement,
                         const History **history, GError **error)
{
    const SyncerOptions *options = sync->options;
    if (options->role != SYNCER_MAIN || !rules_have_routes(sync->scope.rules) ||
        !registration_is_ahead(&sync->registration, &sync->read) ||
        !g_str_equal(sync->read.server_uuid, sync->registration.listed.server_uuid) ||
        !foreign_rows_are_at_stake(statement))
        return true;
    *history = bootstrap_read_ahead(sync->scope.bootstrap, &sync->registration.listed, error);
    return *history != NULL;
}

bool dropped_shards_read_ahead(const SyncContext *sync, const Statement *statement, GError **error)
{
    const History *history = NULL;
    return read_backlog(sync, statement, &history, error);
}

bool dropped_shards_list(const SyncContext *sync, const Statement *statement, const TableName *name,
                         Group *group, GError **error)
{
    const History *history = NULL;
    if (!read_backlog(sync, statement, &history, error))
        return false;
    g_autoptr(GPtrArray) names =
        history ? history_list_departing(history, &sync->read.pos, name->table) : NULL;
    FOR_EACH (const TableName, other, names) {
        g_auto(TableName) target = {0};
        /* A name that the rules cannot place stops the stream when it comes up there. */
        if (scope_route(&sync->scope, other, &target, NULL) && target.schema &&
            table_name_equal(&target, &group->target))
            group_list(group, sync->options->source->source_id, other);
    }
    return true;
}
