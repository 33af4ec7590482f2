#include "syncer/guard/foreign_rows.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "meta/records/writer_locks.h"
#include "syncer/guard/drop_schema.h"
#include "syncer/guard/twin_triggers.h"
#include "syncer/writers/name_case.h"

static bool removes_rows(const Statement *statement, const StatementPart *part)
{
    return statement_drops_table(statement) ||
           statement_kind(statement) == STATEMENT_TRUNCATE_TABLE ||
           ddl_part_removes_partition(part);
}

bool foreign_rows_are_at_stake(const Statement *statement)
{
    bool at_stake = statement_drops_schema(statement);
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        at_stake |= removes_rows(statement, part) || statement_part_renames(statement, i) ||
                    part->clause == CLAUSE_DROP_COLUMN;
    }
    return at_stake;
}

static bool check_is_own(const SyncContext *sync, const TableName *target, bool drops_column,
                         GError **error)
{
    g_autoptr(GPtrArray) writers = writers_read(sync->db, target, error);
    const Writer *other =
        writers ? writers_find_other(writers, sync->meta, sync->db, target) : NULL;
    bool unreadable = false, has_rows = false;
    if (!writers ||
        (!other && !writer_locks_find_unreadable(sync->db, target, &unreadable, error)) ||
        ((other || unreadable) && !table_has_rows(sync->db, target, &has_rows, error)))
        return false;
    if (!has_rows)
        return true;
    g_autofree char *name = table_name_format(target);
    g_autofree char *reason = other ? writer_describe(other) : g_strdup(WRITER_UNREADABLE);
    const char *advice = drops_column ? "skip it for as long as those rows need the column"
                                      : "replace it by a DELETE of this source's rows";
    error_report(error, ERROR_FOREIGN_ROWS,
                 "the statement would remove %s of %s that may not be the task's: %s",
                 drops_column ? "values" : "rows", name, reason);
    if (!other)
        return error_set_hint(error, "%s", advice);
    g_autoptr(MetaWrites) removal = meta_writes_new();
    writer_forget(other, sync->db, removal);
    g_autofree char *forget = meta_writes_format(removal);
    return error_set_hint(error,
                          "%s. If the table holds no other rows any more, run on the target:\n%s",
                          advice, forget);
}

/* Whether the table, under a wildcard route, may hold rows of a shard that another source had
 * dropped by the time that it listed its tables. This source's own are in its backlog. */
static bool check_no_other_shard(const SyncContext *sync, const TableName *name,
                                 const TableName *routed, GError **error)
{
    if (sync->options->task->instances->len == 1 || !sync->sharding ||
        !registration_is_ahead(&sync->registration, &sync->read) ||
        !rules_merge_into(sync->scope.rules, routed) ||
        schema_tracker_record(sync->scope.tracker, &(TableName){.schema = name->schema}).text)
        return true;
    bool has_rows = false;
    if (!table_has_rows(sync->db, routed, &has_rows, error))
        return false;
    if (!has_rows)
        return true;
    g_autofree char *label = table_name_format(routed);
    error_report(error, ERROR_FOREIGN_ROWS,
                 "the statement would remove rows of %s that may be those of a shard which another "
                 "source has dropped since",
                 label);
    return error_set_hint(error, "remove those rows on the target yourself if the table is not "
                                 "merged. If it is, set shard-mode, or skip the statement");
}

/* Sets *known: whether the source is known to have had that table. */
static bool source_had(const SyncContext *sync, const TableName *name, const TableName *routed,
                       bool *known, GError **error)
{
    *known = schema_tracker_record(sync->scope.tracker, name).text != NULL;
    return *known || writers_has(sync->meta, sync->db, sync->options->source->source_id, name,
                                 routed, known, error);
}

/* The source logs these also if it has no such table. */
static bool removes_if_there(const Statement *statement)
{
    return statement_kind(statement) == STATEMENT_DROP_TABLE
               ? statement_is_conditional(statement)
               : statement_kind(statement) == STATEMENT_CREATE_TABLE &&
                     statement_replaces(statement);
}

static bool check_is_known(const SyncContext *sync, const TableName *name, const TableName *routed,
                           GError **error)
{
    bool known = false, has_rows = false;
    if (!source_had(sync, name, routed, &known, error) ||
        (!known && !table_has_rows(sync->db, routed, &has_rows, error)))
        return false;
    if (!has_rows)
        return true;
    g_autofree char *label = table_name_format(routed);
    error_report(error, ERROR_FOREIGN_ROWS,
                 "the statement would drop %s, which has rows, though the task has not seen the "
                 "source have such a table",
                 label);
    return error_set_hint(error, "drop the table on the target if it is a copy of the source's. "
                                 "If it is not, skip the statement");
}

/* A secondary syncer leaves the lock to the main syncer. */
static bool take_lock(const SyncContext *sync, const TableName *routed, GError **error)
{
    return syncer_is_secondary(sync->options) || writer_locks_take(sync->db, routed, error);
}

/* The CREATE gains IF NOT EXISTS, so the source's new table may land on one that has rows. */
static bool note_earlier_rows(const SyncContext *sync, const Statement *statement,
                              const TableName *name, const TableName *routed, MetaWrites *closing,
                              GError **error)
{
    const Meta *meta = sync->meta;
    bool known = statement_replaces(statement), has_rows = false;
    bool may_be_there = statement_is_conditional(statement) || sync->in_safe_mode;
    /* Before the listing, a target's table of the same name counts as the source's copy. */
    known |= may_be_there && registration_is_ahead(&sync->registration, &sync->read) &&
             table_name_equal(name, routed);
    if (!known && may_be_there && !source_had(sync, name, routed, &known, error))
        return false;
    if (!known && !table_has_rows(sync->db, routed, &has_rows, error))
        return false;
    if (!has_rows)
        return true;
    g_autoptr(GPtrArray) writers = writers_read(sync->db, routed, error);
    FOR_EACH (const Writer, writer, writers)
        if (!writer_is_of_task(writer, meta) || !table_name_equal(&writer->source, name) ||
            !g_str_equal(writer->source_id, sync->options->source->source_id))
            return true;
    writers_add_unknown(meta, sync->db, routed, closing);
    g_autofree char *label = table_name_format(routed);
    sync_status_warn(sync->status,
                     "%s had rows on the target when the source created it; they stay", label);
    return writers != NULL;
}

/* routed is the part's table on the target, and then its other table if it has one. */
static bool guard_part(SyncContext *sync, const DdlStep *step, const StatementPart *part,
                       TableName *const *routed, MetaWrites *closing, GError **error)
{
    const Meta *meta = sync->meta;
    const SchemaTracker *tracker = sync->scope.tracker;
    bool moves = part->clause == CLAUSE_RENAME_TABLE;
    bool creates = step->kind == STATEMENT_CREATE_TABLE || step->kind == STATEMENT_CREATE_VIEW ||
                   step->kind == STATEMENT_CREATE_DATABASE;
    if (step->query &&
        !name_case_check(&sync->registration, tracker, &part->table, routed[0], error))
        return false;
    bool drops_column = part->clause == CLAUSE_DROP_COLUMN;
    if ((moves || drops_column || removes_rows(step->statement, part)) &&
        !check_is_own(sync, routed[0], drops_column, error))
        return false;
    if (step->query &&
        (step->kind == STATEMENT_TRUNCATE_TABLE || step->kind == STATEMENT_DROP_TABLE) &&
        !check_no_other_shard(sync, &part->table, routed[0], error))
        return false;
    if (step->query && removes_if_there(step->statement) &&
        !check_is_known(sync, &part->table, routed[0], error))
        return false;
    if (part->clause == CLAUSE_EXCHANGE_PARTITION && !check_is_own(sync, routed[1], false, error))
        return false;
    if (moves || step->kind == STATEMENT_DROP_TABLE || step->kind == STATEMENT_DROP_VIEW)
        writers_drop(meta, sync->db, routed[0], closing);
    if (step->kind == STATEMENT_CREATE_TABLE &&
        (!writers_forget_idle(meta, sync->db, routed[0], closing, error) ||
         !note_earlier_rows(sync, step->statement, &part->table, routed[0], closing, error)))
        return false;
    if (creates || moves)
        registration_add(&sync->registration, moves ? &part->other : &part->table, routed[moves],
                         loop_watch_feeders(sync->loops), closing);
    return (!moves && step->kind != STATEMENT_DROP_TABLE) ||
           (writer_locks_release(sync->db, routed[0], error) &&
            (!moves || take_lock(sync, routed[1], error)));
}

static bool guard_step(SyncContext *sync, const DdlStep *step, MetaWrites *closing, GError **error)
{
    TableName *const *routed = (TableName *const *)step->tables->pdata;
    for (unsigned i = 0; i < statement_part_count(step->statement); i++) {
        const StatementPart *part = statement_part(step->statement, i);
        if ((step->keep && !step->keep[i]) || !part->table.schema)
            continue;
        if (!guard_part(sync, step, part, routed, closing, error))
            return false;
        routed += part->other.schema ? 2 : 1;
    }
    return true;
}

bool foreign_rows_guard(SyncContext *sync, DdlPlan *plan, MetaWrites *closing, GError **error)
{
    if (!drop_schema_confine(sync, plan, closing, error))
        return false;
    for (guint i = 0; i < plan->steps->len; i++)
        if (!guard_step(sync, g_ptr_array_index(plan->steps, i), closing, error))
            return false;
    return true;
}

bool foreign_rows_meet_table(SyncContext *sync, const TableName *name, const TargetTable *target,
                             GError **error)
{
    gpointer id = NULL;
    if (g_hash_table_lookup_extended(sync->guarded, name, NULL, &id) &&
        GPOINTER_TO_UINT(id) == target->id)
        return true;
    const SyncerOptions *options = sync->options;
    bool may_have_triggers = target->fk_group.group && !target->fk_group.rank;
    bool is_on_record = false;
    g_auto(TableName) routed = {0};
    if (!rules_route(sync->scope.rules, name, &routed, error) ||
        !name_case_check(&sync->registration, sync->scope.tracker, name, &routed, error) ||
        (may_have_triggers && !twin_triggers_are_allowed(options->task) &&
         !twin_triggers_check(&options->source->from, name, sync->db, &routed, sync->run->stop,
                              error)) ||
        !writers_has(sync->meta, sync->db, options->source->source_id, name, &routed, &is_on_record,
                     error) ||
        !take_lock(sync, &routed, error))
        return false;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    registration_add(&sync->registration, name, &routed, loop_watch_feeders(sync->loops), writes);
    if (!is_on_record && !checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error))
        return false;
    g_hash_table_insert(sync->guarded, table_name_copy(name), GUINT_TO_POINTER(target->id));
    return true;
}
