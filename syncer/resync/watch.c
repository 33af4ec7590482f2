#include "syncer/resync/watch.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "meta/check/resync.h"
#include "syncer/ddl/ddl_runner.h"
#include "syncer/resync/follow.h"
#include "target/ddl/table_sql.h"

TableName *resync_watch_name(const SyncContext *sync, const TableName *routed)
{
    return table_name_as_stored(routed->schema, routed->table,
                                db_server(sync->db)->lower_case_table_names != 0);
}

/* After update-task, the source's table may go elsewhere. */
static bool is_own_rebuild(const SyncContext *sync, const Resync *resync)
{
    g_auto(TableName) routed = {0};
    if (!resync_rebuilds(resync) ||
        !g_str_equal(resync->source_id, sync->options->source->source_id) ||
        !rules_route(sync->scope.rules, &resync->source, &routed, NULL))
        return false;
    g_autoptr(TableName) target = resync_watch_name(sync, &routed);
    return table_name_equal(target, &resync->target);
}

/* Takes list. */
static void adopt(SyncContext *sync, GPtrArray *list)
{
    g_clear_pointer(&sync->resyncs, g_ptr_array_unref);
    sync->resyncs = list;
    g_hash_table_remove_all(sync->scope.rebuilding);
    sync->swap_is_due = false;
    FOR_EACH (const Resync, resync, list) {
        if (!is_own_rebuild(sync, resync))
            continue;
        g_hash_table_add(sync->scope.rebuilding, table_name_copy(&resync->source));
        sync->swap_is_due |= resync->stage == RESYNC_BUILT;
    }
    sync->swap_is_due &= !syncer_is_secondary(sync->options);
    sync->flags->linked_are_tolerant &= list->len > 0;
    row_decoder_forget(sync->decoder);
}

static GPtrArray *read_list(const SyncContext *sync, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    GPtrArray *list = resync_list_read(sync->meta, sync->db, NULL, error);
    if (list)
        sync_status_set_resyncs(sync->status, list, began_us);
    return list;
}

static guint count_rebuilds(const GPtrArray *list)
{
    guint count = 0;
    for (guint i = 0; list && i < list->len; i++)
        count += resync_rebuilds(list->pdata[i]);
    return count;
}

bool resync_watch_reload(SyncContext *sync, GError **error)
{
    g_autoptr(GPtrArray) list = read_list(sync, error);
    if (!list || (sync->resyncs && resync_lists_agree(list, sync->resyncs)))
        return list != NULL;
    bool sweeps = !sync->resyncs || count_rebuilds(sync->resyncs) > 0;
    adopt(sync, g_steal_pointer(&list));
    return !sweeps || syncer_is_secondary(sync->options) ||
           resync_sweep_asides(sync->meta, sync->db, error);
}

bool resync_watch_open(SyncContext *sync, GError **error)
{
    sync->scope.rebuilding = table_name_map_new(NULL);
    return resync_watch_reload(sync, error);
}

/* Frees sql. */
static bool add_step(GPtrArray *steps, char *sql, GError **error)
{
    DdlStep *step = ddl_step_repeatable(sql, error);
    if (step)
        g_ptr_array_add(steps, step);
    return step != NULL;
}

static bool plan_swap(SyncContext *sync, const TableName *target, const TableName *aside,
                      GPtrArray *steps, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const TargetTable *old = target_catalog_get(sync->scope.catalog, target, &cause);
    if (!old && !error_is(cause, ERROR_NOT_FOUND))
        return error_move(error, &cause);
    if (!old || !resync_swaps_at_once(old))
        return add_step(steps, g_strdup("SET foreign_key_checks=0"), error) &&
               add_step(steps, target_sql_drop_table(target), error) &&
               add_step(steps, target_sql_rename(aside, target, NULL), error);
    g_autofree char *retired = g_strconcat(aside->table, "_old", NULL);
    return add_step(steps, target_sql_rename(aside, target, &(TableName){aside->schema, retired}),
                    error);
}

/* If the table is no longer aside, an interrupted swap has run. */
static bool swap_in(SyncContext *sync, const Resync *resync, GError **error)
{
    g_autoptr(TableName) aside = resync_aside_name(sync->meta, &resync->target);
    g_autofree char *built = NULL;
    g_autoptr(GPtrArray) steps = POINTERS_FREED_BY(ddl_step_free);
    target_catalog_forget(sync->scope.catalog, NULL);
    if (!definition_find_text(sync->db, aside, &built, error) ||
        (built && !plan_swap(sync, &resync->target, aside, steps, error)))
        return false;
    g_autoptr(MetaWrites) closing = meta_writes_new();
    resync_note_swap(sync->meta, &resync->target, closing);
    kept_delete(sync->meta, KEPT(KEPT_ROWS_KEPT, &resync->target), closing);
    kept_delete(sync->meta, KEPT(KEPT_FOLLOWED_DEFINITION, &resync->source), closing);
    g_autofree char *position = binlog_pos_format(&sync->read.pos);
    DdlJob job = {.options = sync->options,
                  .status = sync->status,
                  .checkpoint = &sync->checkpoint,
                  .cancel = sync->run->abort,
                  .stop = sync->run->stop,
                  .applied = &sync->read,
                  .key = {"resync", 0, position},
                  .earlier = &(Intent){0},
                  .operator_id = "",
                  .steps = steps,
                  .closing = closing};
    const DdlStep *failed = NULL;
    fault_point("resync-before-swap");
    bool swapped = ddl_runner_run(&job, &failed, error);
    target_catalog_forget(sync->scope.catalog, NULL);
    g_autofree char *name = table_name_format(&resync->target);
    if (swapped)
        log_info("task %s: %s has been built anew", sync->options->task->name, name);
    else
        g_prefix_error(error, "swap in the new %s: ", name);
    return swapped;
}

bool resync_watch_is_due(SyncContext *sync)
{
    return sync_status_take_resyncs_changed(sync->status) || sync->swap_is_due;
}

bool resync_watch_tend(SyncContext *sync, GError **error)
{
    if (!resync_watch_reload(sync, error))
        return false;
    if (!sync->swap_is_due || sync->checkpoint.pieces)
        return true;
    row_decoder_forget(sync->decoder);
    FOR_EACH (const Resync, resync, sync->resyncs)
        if (resync->stage == RESYNC_BUILT && is_own_rebuild(sync, resync) &&
            !swap_in(sync, resync, error))
            return false;
    return resync_watch_reload(sync, error);
}

static bool is_linked_to(const SyncContext *sync, const TargetTable *table, const TableName *name)
{
    const TargetTable *other = target_catalog_get(sync->scope.catalog, name, NULL);
    return other && other->fk_group.group == table->fk_group.group;
}

static bool find_linked_to_resync(const SyncContext *sync, const TargetTable *table)
{
    FOR_EACH (const Resync, resync, sync->resyncs) {
        g_autoptr(TableName) aside = resync_aside_name(sync->meta, &resync->target);
        if (is_linked_to(sync, table, &resync->target) ||
            (resync_rebuilds(resync) && is_linked_to(sync, table, aside)))
            return true;
    }
    return false;
}

void resync_watch_mark_rows(SyncContext *sync, GArray *changes, guint first)
{
    const TargetTable *table = g_array_index(changes, Change, first).binding->target;
    if (!resync_list_find(sync->resyncs, &table->stored_name) &&
        !(sync->flags->linked_are_tolerant && table->fk_group.group &&
          find_linked_to_resync(sync, table)))
        return;
    for (guint i = first; i < changes->len; i++)
        g_array_index(changes, Change, i).tolerant = true;
}

bool resync_watch_tries_again(SyncContext *sync, FailurePlace place, const GError *cause)
{
    if (error_is_transient(cause) && !error_is(cause, ERROR_RESYNC_OVER))
        return false;
    g_autoptr(GPtrArray) list = read_list(sync, NULL);
    if (!list)
        return false;
    bool failed_on_foreign_key = list->len > 0 && !sync->flags->linked_are_tolerant &&
                                 place == FAILED_IN_BATCH &&
                                 write_is_foreign_key_conflict(error_server_code(cause));
    sync->flags->linked_are_tolerant |= failed_on_foreign_key;
    return failed_on_foreign_key || !resync_lists_agree(list, sync->resyncs) ||
           (place == FAILED_AT_EVENT && resync_rebuild_for_rows(sync, cause));
}

void resync_watch_request(const SyncContext *sync, const TargetTable *table, const char *reason,
                          MetaWrites *writes)
{
    Resync request = {.target = table->stored_name,
                      .source_id = sync->options->source->source_id,
                      .stage = RESYNC_REPAIRING,
                      .reason = (char *)reason};
    resync_request(sync->meta, &request, writes);
}
