#include "syncer/resync/follow.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "meta/check/resync.h"
#include "syncer/resync/own_data.h"
#include "syncer/resync/watch.h"
#include "target/ddl/table_sql.h"

/* The rows do not meet the new definition, or the target will not compute them. Each list ends in
 * 0. */
static const unsigned ROW_REFUSALS[] = {1048, 1062, 1138, 1263, 1264, 1265, 1292, 1365, 1366, 1367,
                                        1406, 1416, 1526, 1674, 1690, 3140, 3819, 4025, 0};
/* A parent table is missing, or lacks a row, a column or a key. */
static const unsigned PARENT_REFUSALS[] = {1005, 1215, 1452, 1822, 1824, 3734, 3780, 6125, 0};

/* The table or a column is missing. */
static const unsigned ABSENCES[] = {1054, 1146, 0};

typedef struct {
    SyncContext *sync;
    DdlPlan *plan;
    MetaWrites *closing;
} ResyncUpdate;

static TableName *target_of(const SyncContext *sync, const TableName *source, GError **error)
{
    g_auto(TableName) routed = {0};
    return rules_route(sync->scope.rules, source, &routed, error) ? resync_watch_name(sync, &routed)
                                                                  : NULL;
}

/* A name that no route can be found for has no record. */
static const Resync *find_record(const SyncContext *sync, const TableName *source)
{
    g_autoptr(TableName) target =
        source->table && sync->resyncs->len > 0 ? target_of(sync, source, NULL) : NULL;
    return target ? resync_list_find(sync->resyncs, target) : NULL;
}

/* Also at once: a table that has been built must not be swapped in while the statement is half
 * done, or the next attempt would plan other steps. */
static bool restart_named(const ResyncUpdate *update, const Statement *statement, GError **error)
{
    SyncContext *sync = update->sync;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        const Resync *named[] = {find_record(sync, &part->table), find_record(sync, &part->other)};
        for (size_t k = 0; k < G_N_ELEMENTS(named); k++) {
            if (!named[k])
                continue;
            resync_restart(sync->meta, &named[k]->target, writes);
            resync_restart(sync->meta, &named[k]->target, update->closing);
        }
    }
    return meta_writes_count(writes) == 0 ||
           checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error);
}

static bool is_rebuilt(const DdlPlan *plan, const TableName *source)
{
    const ResyncNeed *need = ddl_plan_find_need(plan, source);
    return need && need->kind == RESYNC_REBUILD;
}

static bool names_table(const GPtrArray *steps, const TableName *target)
{
    FOR_EACH (const DdlStep, step, steps)
        if (g_ptr_array_find_with_equal_func(step->tables, target, table_name_equal, NULL))
            return true;
    return false;
}

/* The source's table has gone from the name, so the stale one that stood in for it goes too. */
static bool give_up_rebuild(const ResyncUpdate *update, const TableName *source, GError **error)
{
    const Meta *meta = update->sync->meta;
    const Resync *resync = find_record(update->sync, source);
    if (!resync)
        return true;
    const TableName *target = &resync->target;
    resync_delete(meta, target, update->closing);
    kept_delete(meta, KEPT(KEPT_ROWS_KEPT, target), update->closing);
    if (is_rebuilt(update->plan, source) && !names_table(update->plan->steps, target))
        return true;
    DdlStep *step = ddl_step_repeatable(target_sql_drop_table(target), error);
    if (!step)
        return false;
    g_ptr_array_insert(update->plan->steps, 0, step);
    return true;
}

static bool follow_rebuilds(const ResyncUpdate *update, const Statement *statement, GError **error)
{
    const Scope *scope = &update->sync->scope;
    FOR_EACH_KEY (const TableName, source, scope->rebuilding) {
        bool is_gone = false;
        for (unsigned i = 0; i < statement_part_count(statement); i++) {
            const StatementPart *part = statement_part(statement, i);
            is_gone |= statement_drops_schema(statement)
                           ? g_str_equal(part->table.schema, source->schema)
                           : table_name_equal(&part->table, source) &&
                                 (statement_part_renames(statement, i) ||
                                  statement_drops_table(statement));
        }
        if (is_gone && !give_up_rebuild(update, source, error))
            return false;
    }
    return true;
}

static void request(const ResyncUpdate *update, const TableName *source, const TableName *target,
                    bool rebuilds, const char *reason)
{
    SyncContext *sync = update->sync;
    const SyncerOptions *options = sync->options;
    g_autofree char *position = binlog_pos_format(sync->event_end);
    g_autofree char *text = g_strdup_printf("%s (at %s)", reason, position);
    Resync resync = {.target = *target,
                     .source_id = options->source->source_id,
                     .source = rebuilds ? *source : (TableName){0},
                     .stage = rebuilds ? RESYNC_BUILDING : RESYNC_REPAIRING,
                     .reason = text,
                     .was_wrong = true};
    resync_request(sync->meta, &resync, update->closing);
    const char *followed = update->plan ? update->plan->followed : NULL;
    if (rebuilds && !scope_is_rebuilding(&sync->scope, source))
        kept_set_note(sync->meta, KEPT(KEPT_FOLLOWED_DEFINITION, source),
                      followed ? followed : schema_tracker_record(sync->scope.tracker, source).text,
                      update->closing);
    g_auto(TableName) routed = {0};
    if (rebuilds && rules_route(sync->scope.rules, source, &routed, NULL))
        registration_add(&sync->registration, source, &routed, loop_watch_feeders(sync->loops),
                         update->closing);
    g_autofree char *name = table_name_format(target);
    log_info("task %s: %s will be resynced: %s", options->task->name, name, text);
}

/* routed is the part's table on the target, and then its other table if it has one. */
static void follow_part(const ResyncUpdate *update, const DdlStep *step, unsigned index,
                        TableName *const *routed)
{
    const SyncContext *sync = update->sync;
    const Meta *meta = sync->meta;
    g_autoptr(TableName) table = resync_watch_name(sync, routed[0]);
    if (statement_drops_table(step->statement) || statement_drops_schema(step->statement))
        resync_delete(meta, table, update->closing);
    if (!statement_part_renames(step->statement, index))
        return;
    g_autoptr(TableName) other = resync_watch_name(sync, routed[1]);
    if (table_name_equal(table, other))
        return;
    resync_delete(meta, other, update->closing);
    resync_rename(meta, table, other, update->closing);
}

/* A table that is renamed out of the task keeps no record. Two that exchange rows share their
 * faults. */
static bool follow_other(const ResyncUpdate *update, const StatementPart *part,
                         TableName *const *routed, GError **error)
{
    SyncContext *sync = update->sync;
    TableRole role = TABLE_INCLUDED;
    g_autoptr(TableName) other = resync_watch_name(sync, routed[1]);
    if (!scope_role(&sync->scope, &part->other, &role, error))
        return false;
    if (role != TABLE_INCLUDED)
        resync_delete(sync->meta, other, update->closing);
    if (part->clause == CLAUSE_EXCHANGE_PARTITION &&
        (find_record(sync, &part->table) || find_record(sync, &part->other))) {
        const char *reason = "a partition was exchanged during a resync";
        ddl_plan_need_resync(update->plan, &part->table, RESYNC_VALUES, reason);
        ddl_plan_need_resync(update->plan, &part->other, RESYNC_VALUES, reason);
    }
    return true;
}

static bool follow_step(const ResyncUpdate *update, const DdlStep *step, GError **error)
{
    for (unsigned round = 0; round < 2; round++) {
        TableName *const *routed = (TableName *const *)step->tables->pdata;
        for (unsigned i = 0; i < statement_part_count(step->statement); i++) {
            const StatementPart *part = statement_part(step->statement, i);
            if ((step->keep && !step->keep[i]) || !part->table.schema)
                continue;
            if (round == 0)
                follow_part(update, step, i, routed);
            else if (part->other.schema && step->query && step->kind != STATEMENT_CREATE_TABLE &&
                     !follow_other(update, part, routed, error))
                return false;
            routed += part->other.schema ? 2 : 1;
        }
    }
    return true;
}

/* source is the table's name before the statement. */
static bool find_own_data(SyncContext *sync, const TableName *source, const TableName *target,
                          char **reason, GError **error)
{
    const TableDef *def = NULL;
    return schema_tracker_get(sync->scope.tracker, source, &def, error) &&
           own_data_find(
               &(OwnDataQuestion){sync->meta, sync->db, sync->scope.rules, source, def, target},
               reason, error);
}

/* Where rows lose their identity, later changes and repairs would meet the wrong ones. A merged
 * table's lock refuses to renumber it. */
static bool check_rows_are_own(SyncContext *sync, const TableName *source, const ResyncNeed *need,
                               bool merged, GError **error)
{
    g_autoptr(TableName) target = target_of(sync, source, error);
    const TargetTable *table =
        target ? target_catalog_get(sync->scope.catalog, target, NULL) : NULL;
    if (!table || (need->kind == RESYNC_KEYS ? merged : table_def_row_key(table->def) != NULL))
        return target != NULL;
    g_autofree char *reason = NULL;
    if (!find_own_data(sync, source, target, &reason, error))
        return false;
    if (!reason)
        return true;
    error_report(error, ERROR_FOREIGN_ROWS,
                 "%s would need a resync (%s), which could not tell its rows from those that only "
                 "the target has: %s",
                 table->quoted_name, need->reason, reason);
    return error_set_hint(error, "move those rows to another table and empty this one, which the "
                                 "resync then fills");
}

static bool check_is_not_merged(const ResyncNeed *need, const TableName *target, bool merged,
                                GError **error)
{
    if (!merged)
        return true;
    g_autofree char *name = table_name_format(target);
    error_report(error, ERROR_UNSUPPORTED, "the merged table %s cannot be built from one shard: %s",
                 name, need->reason);
    return error_set_hint(error, "give the target that table, skip the statement, and have "
                                 "resync-table bring the shard's rows");
}

/* An ALTER that may have been for a temporary table must not cost the real one its own data. */
static bool check_rebuild_loses_nothing(SyncContext *sync, const TableName *source,
                                        const TableName *target, GError **error)
{
    const TargetTable *table = target_catalog_get(sync->scope.catalog, target, NULL);
    const TableDef *tracked = NULL;
    if (!table || !schema_tracker_get(sync->scope.tracker, source, &tracked, error))
        return !table;
    Db *db = tracked ? NULL : bootstrap_connect(sync->scope.bootstrap, error);
    if (!tracked && !db)
        return false;
    g_autoptr(TableDef) shown = db ? definition_read(db, source, NULL) : NULL;
    g_autofree char *reason = table->has_triggers ? g_strdup("it has triggers") : NULL;
    OwnDataQuestion question = {
        sync->meta, sync->db, sync->scope.rules, source, tracked ? tracked : shown, target};
    if (!reason && !own_data_find(&question, &reason, error))
        return false;
    if (!reason)
        return true;
    error_report(error, ERROR_UNSUPPORTED,
                 "the binlog does not show whether the statement was for a temporary table or for "
                 "%s, which cannot be built anew: %s",
                 table->quoted_name, reason);
    return error_set_hint(error, "skip the statement if the source's table is unchanged, and else "
                                 "replace it by the same statement");
}

/* An operator's statements may have the same effect on the rows, but leave nothing to build. */
static bool follow_need(const ResyncUpdate *update, const Statement *statement,
                        const ResyncNeed *need, const Operator *op, GError **error)
{
    SyncContext *sync = update->sync;
    bool rebuilds = need->kind == RESYNC_REBUILD, merged = false;
    g_autoptr(TableName) target = target_of(sync, &need->table, error);
    if (!target || !sync_is_merged(sync, target, &merged, error))
        return false;
    const TableName *before = statement_kind(statement) == STATEMENT_ALTER_TABLE
                                  ? &statement_part(statement, 0)->table
                                  : &need->table;
    g_autoptr(GError) cause = NULL;
    if (rebuilds ? check_is_not_merged(need, target, merged, &cause) &&
                       (!update->plan->in_doubt ||
                        check_rebuild_loses_nothing(sync, before, target, &cause))
                 : update->plan->begun || /* the target's table may be altered already */
                       check_rows_are_own(sync, before, need, merged, &cause)) {
        if (!op || (op->action != OPERATOR_SKIP && !rebuilds))
            request(update, &need->table, target, rebuilds, need->reason);
        return true;
    }
    return (op && !error_is_transient(cause)) || error_move(error, &cause);
}

bool resync_follow_plan(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                        const Operator *op, MetaWrites *closing, GError **error)
{
    ResyncUpdate update = {sync, plan, closing};
    if (!restart_named(&update, statement, error) ||
        (!op && !follow_rebuilds(&update, statement, error)))
        return false;
    for (guint i = 0; !op && i < plan->steps->len; i++)
        if (!follow_step(&update, plan->steps->pdata[i], error))
            return false;
    FOR_EACH_ELEMENT (ResyncNeed, resync, plan->resyncs)
        if (!follow_need(&update, statement, resync, op, error))
            return false;
    return true;
}

/* NULL unless every step creates or alters the same table, which keeps its name. */
static const TableName *only_subject(const DdlPlan *plan)
{
    const TableName *subject = NULL;
    FOR_EACH (const DdlStep, step, plan->steps) {
        bool creates = step->kind == STATEMENT_CREATE_TABLE;
        if (!step->query || !(creates || ddl_step_alters(step)) ||
            (subject && !table_name_equal(subject, &step->subject)))
            return NULL;
        for (guint k = 1; !creates && k < step->tables->len; k++)
            if (!table_name_equal(step->tables->pdata[0], step->tables->pdata[k]))
                return NULL;
        subject = &step->subject;
    }
    return plan->complete ? subject : NULL;
}

static bool may_rebuild(SyncContext *sync, const TableName *source, bool *may, GError **error)
{
    bool merged = false;
    g_autofree char *own_data = NULL;
    g_autoptr(TableName) target = target_of(sync, source, error);
    if (!target || !sync_is_merged(sync, target, &merged, error) ||
        !find_own_data(sync, source, target, &own_data, error))
        return false;
    const TargetTable *table = target_catalog_get(sync->scope.catalog, target, NULL);
    bool is_tracked = schema_tracker_record(sync->scope.tracker, source).text != NULL;
    *may = !merged && !own_data && (!table || (is_tracked && !table->has_triggers));
    return true;
}

bool resync_find_fallback(SyncContext *sync, const DdlPlan *plan, TableName *source, GError **error)
{
    const TableName *subject =
        plan->resyncs->len > 0 || sync->resyncs->len > 0 ? only_subject(plan) : NULL;
    bool may = false;
    if (subject && !may_rebuild(sync, subject, &may, error))
        return false;
    if (may)
        table_name_set(source, subject->schema, subject->table);
    return true;
}

bool resync_fall_back(SyncContext *sync, const TableName *source, const GError *refusal,
                      DdlPlan *plan, MetaWrites *closing)
{
    if (!source->schema || !error_is(refusal, ERROR_DB_REFUSED))
        return false;
    bool rows_differ = ddl_plan_find_need(plan, source) || find_record(sync, source);
    g_autoptr(TableName) target = target_of(sync, source, NULL);
    bool is_explained = (rows_differ && error_has_server_code(refusal, ROW_REFUSALS)) ||
                        (find_record(sync, source) && error_has_server_code(refusal, ABSENCES)) ||
                        (sync->resyncs->len > 0 && error_has_server_code(refusal, PARENT_REFUSALS));
    if (!target || !is_explained)
        return false;
    g_autofree char *reason =
        g_strdup_printf("the target refused a statement that the source ran, with error %u",
                        error_server_code(refusal));
    g_ptr_array_set_size(plan->steps, 0);
    request(&(ResyncUpdate){sync, plan, closing}, source, target, true, reason);
    return true;
}

static bool lacks_table_or_column(SyncContext *sync, const TableName *source,
                                  const TableName *target)
{
    g_autoptr(GError) cause = NULL;
    const TargetTable *table = target_catalog_get(sync->scope.catalog, target, &cause);
    const TableDef *def = NULL;
    bool lacks = error_is(cause, ERROR_NOT_FOUND);
    if (table && schema_tracker_get(sync->scope.tracker, source, &def, NULL))
        for (guint i = 0; def && i < def->columns->len; i++)
            lacks |= table_def_find_column(table->def, table_def_column(def, i)->name) < 0;
    return lacks;
}

bool resync_rebuild_for_rows(SyncContext *sync, const GError *cause)
{
    if (sync->options->role == SYNCER_SHARD_CATCHUP ||
        !(error_is(cause, ERROR_NOT_FOUND) || error_is(cause, ERROR_SCHEMA_MISMATCH)))
        return false;
    const TableName *source = row_decoder_last_table(sync->decoder);
    const Resync *resync = source ? find_record(sync, source) : NULL;
    bool may = false;
    if (!resync || resync_rebuilds(resync) ||
        !lacks_table_or_column(sync, source, &resync->target) ||
        !may_rebuild(sync, source, &may, NULL) || !may)
        return false;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    request(&(ResyncUpdate){sync, NULL, writes}, source, &resync->target, true,
            "the target lacks the table, or one of its columns");
    return checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, NULL);
}
