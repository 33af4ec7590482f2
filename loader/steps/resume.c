/* What cannot be kept is removed before the checkpoint moves, so a crash at any step leaves a
 * ledger and a checkpoint from which the next attempt reaches the same verdicts, or harsher ones.
 */
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/shell_word.h"
#include "lib/catalog/definition.h"
#include "lib/sql/dialect/dialect.h"
#include "loader/steps/attempt.h"
#include "loader/steps/reuse.h"
#include "loader/steps/stray_rows.h"
#include "meta/records/writers.h"
#include "stream/events/point.h"
#include "syncer/apply/row_tally.h"
#include "syncer/catchup/catchup.h"
#include "syncer/writers/lost_cascades.h"
#include "target/ddl/metadata_lock.h"
#include "target/ddl/table_sql.h"

typedef struct {
    LedgerEntry *entry;
    Reuse reuse;
} CopiedTable;

/* The source tables that share one target table. */
typedef struct {
    const TableName *target;
    const History *history; /* since the last snapshot; may be NULL */
    GArray *members;
    const CopiedTable *culprit; /* one that cannot be kept and has rows there; or NULL */
    bool keeps_rows;            /* one that is kept has rows there */
    bool redefined;
    bool created; /* by this copy */
    bool found_rows;
    bool counted; /* rows is exact */
    bool lost_count;
    uint64_t rows;
    uint64_t in_flight; /* of those, the rows of one statement that may not have run */
} SharedTarget;

static void group_free(SharedTarget *group)
{
    g_array_unref(group->members);
    g_free(group);
}

static void group_sum_up(SharedTarget *group)
{
    group->created = group->counted = true;
    FOR_EACH_ELEMENT (const CopiedTable, member, group->members) {
        const LedgerEntry *entry = member->entry;
        if (member->reuse.kind != REUSE_KEEP &&
            (entry->chunks->len > 0 || ledger_entry_is_cut_short(entry)))
            group->culprit = member;
        group->keeps_rows |= member->reuse.kind == REUSE_KEEP && entry->chunks->len > 0;
        group->redefined |= member->reuse.kind == REUSE_REDEFINE;
        group->created &= entry->found == FOUND_NOTHING;
        group->found_rows |= entry->found == FOUND_ROWS;
        group->counted &= entry->state == ENTRY_COUNTED || entry->state == ENTRY_CUT_SHORT;
        group->lost_count |= entry->state == ENTRY_PATCHING;
        group->rows += ledger_entry_rows(entry);
        FOR_EACH_ELEMENT (const CopyChunk, chunk, entry->chunks)
            group->in_flight += chunk->number == CHUNK_IN_FLIGHT ? chunk->rows : 0;
    }
}

/* Sets *foreign to why the table may hold rows that this copy did not write, or to NULL. */
static bool find_foreign_rows(const CopyAttempt *attempt, const SharedTarget *group,
                              const char **foreign, GError **error)
{
    bool shared = false;
    if (!ledger_target_is_shared(attempt->meta, attempt->target, group->target, NULL, &shared,
                                 error))
        return false;
    g_autofree char *other = NULL;
    if (!writers_describe_other(attempt->meta, attempt->target, group->target, &other, error))
        return false;
    *foreign = shared              ? "another source or task copies into it"
               : group->keeps_rows ? "it holds the rows of another shard"
               : group->found_rows ? "it had rows before the copy"
               : group->lost_count ? "the count of the copy's own rows was lost in an interruption"
               : other             ? "another task writes to it"
                                   : NULL;
    /* A shard that another source creates after its own copy has no entry in any ledger. */
    if (!*foreign && !group->counted && attempt->options->subtask.task->instances->len > 1 &&
        !table_name_equal(&g_array_index(group->members, CopiedTable, 0).entry->name,
                          group->target))
        *foreign = "another source may be routed to it";
    if (*foreign || !group->counted)
        return true;
    g_autoptr(DbResult) row = db_query(attempt->target, error, "SELECT COUNT(*) FROM %t",
                                       group->target->schema, group->target->table);
    uint64_t rows = row && db_result_next(row) ? db_result_number(row, 0) : 0;
    if (rows != group->rows && rows > group->rows - group->in_flight)
        *foreign = "it has more rows than the copy wrote";
    return row && (*foreign || group->members->len > 1 ||
                   stray_rows_find(attempt, g_array_index(group->members, CopiedTable, 0).entry,
                                   group->history, foreign, error));
}

static bool refuse_to_empty(const CopyAttempt *attempt, const SharedTarget *group,
                            const char *foreign, GError **error)
{
    const TableName *name = &group->culprit->entry->name;
    g_autofree char *source = table_name_format(name);
    g_autofree char *target = table_name_format(group->target);
    g_autoptr(MetaWrites) removal = meta_writes_new();
    ledger_forget_chunks(attempt->meta, name, removal);
    ledger_forget_entry(attempt->meta, name, removal);
    g_autofree char *forget = meta_writes_format(removal);
    g_autofree char *task = shell_word(attempt->options->subtask.task->name);
    error_report(error, ERROR_COPY, "%s must be copied again (%s), but %s cannot be emptied (%s)",
                 source, group->culprit->reuse.reason, target, foreign);
    return error_set_hint(
        error,
        "on the target, delete from %s the rows that came from %s, and repeat any "
        "DDL; then run there: %s; then `resume-task %s`",
        target, source, forget, task);
}

static bool empty_target(CopyAttempt *attempt, const SharedTarget *group, bool drop, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    FOR_EACH_ELEMENT (CopiedTable, member, group->members)
        ledger_write_state(attempt->meta, &member->entry->name,
                           group->counted ? ENTRY_CUT_SHORT : ENTRY_UNSETTLED, writes);
    g_autofree char *sql =
        drop ? target_sql_drop_table(group->target) : target_sql_truncate(group->target);
    return checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error) &&
           metadata_lock_run_on(attempt->target, sql, group->target, attempt->halt,
                                attempt->options->subtask.throttle, error);
}

static bool forget_members(CopyAttempt *attempt, const SharedTarget *group, bool emptied, bool gone,
                           GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    FOR_EACH_ELEMENT (const CopiedTable, member, group->members) {
        const TableName *name = &member->entry->name;
        g_autofree char *label = table_name_format(name);
        bool redefined = member->reuse.kind == REUSE_REDEFINE;
        if (emptied) {
            meter_log(attempt->meter, "%s starts again: %s", label,
                      member->reuse.reason ? member->reuse.reason : "its target is emptied");
            ledger_forget_chunks(attempt->meta, name, writes);
            ledger_write_state(attempt->meta, name, ENTRY_COUNTED, writes);
        }
        if (redefined || gone)
            ledger_forget_entry(attempt->meta, name, writes);
        if (redefined && !gone)
            attempt_warn(attempt, 0,
                         "%s has changed since the copy began; its target, which is not the copy's "
                         "alone, keeps its definition",
                         label);
    }
    return checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error);
}

static bool is_sequence(const CopyAttempt *attempt, const char *text)
{
    SqlContext context = {.mariadb = db_is_mariadb(attempt->target)};
    g_autoptr(Statement) create = statement_parse(slice_of_string(text), &context, NULL);
    return create && statement_is_of_sequence(create);
}

static bool reset_group(CopyAttempt *attempt, const SharedTarget *group, GError **error)
{
    g_autofree char *text = NULL;
    if (!definition_find_text(attempt->target, group->target, &text, error))
        return false;
    if (!text)
        return forget_members(attempt, group, true, true, error);
    /* A sequence cannot be emptied, and need not be: the row that is copied replaces its own. */
    bool sequence = is_sequence(attempt, text);
    const char *foreign = NULL;
    if (!sequence && !find_foreign_rows(attempt, group, &foreign, error))
        return false;
    if (foreign && group->culprit)
        return refuse_to_empty(attempt, group, foreign, error);
    bool drop = !foreign && group->redefined && group->created;
    bool empty = drop || group->culprit;
    if ((drop || (empty && !sequence)) && !empty_target(attempt, group, drop, error))
        return false;
    fault_point("copy-after-emptying");
    return forget_members(attempt, group, empty, drop, error);
}

/* Views are made again at the end. A schema is never dropped: others may have come to use it. */
static bool reset_other(CopyAttempt *attempt, const LedgerEntry *entry, GError **error)
{
    if (entry->found != FOUND_NOTHING)
        return true;
    const TableName *target = &entry->target;
    const SourceObject *schema = inventory_find(attempt->snapshot->inventory, &entry->name);
    if (entry->state == ENTRY_VIEW) {
        g_autoptr(MetaWrites) writes = meta_writes_new();
        ledger_forget_entry(attempt->meta, &entry->name, writes);
        g_autofree char *drop = target_sql_drop(&target, 1, true);
        return db_exec(attempt->target, error, "%s", drop) &&
               checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error);
    }
    if (!schema || g_strcmp0(schema->collation, entry->fingerprint) == 0)
        return true;
    g_autofree char *collation = dialect_collation(schema->collation, db_server(attempt->target));
    g_autofree char *sql = target_sql_create_schema(target->schema, collation);
    return db_exec(attempt->target, error, "%s", sql);
}

static bool remove_outdated(CopyAttempt *attempt, const Review *review, GError **error)
{
    const History *history = review->history;
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(table_name_hash, table_name_equal, NULL, (GDestroyNotify)group_free);
    FOR_EACH_VALUE (LedgerEntry, entry, attempt->ledger->entries) {
        if (!ledger_entry_is_table(entry)) {
            if (!reset_other(attempt, entry, error))
                return false;
            continue;
        }
        SharedTarget *group = g_hash_table_lookup(groups, &entry->target);
        if (!group) {
            group = g_new0(SharedTarget, 1);
            *group = (SharedTarget){&entry->target, history, .members = ARRAY_OF(CopiedTable)};
            g_hash_table_insert(groups, &entry->target, group);
        }
        CopiedTable member = {entry, *(Reuse *)g_hash_table_lookup(review->reuses, &entry->name)};
        g_array_append_val(group->members, member);
    }
    FOR_EACH_VALUE (SharedTarget, group, groups) {
        group_sum_up(group);
        if ((group->culprit || group->redefined) &&
            !(ledger_lock_target(attempt->target, group->target, error) &&
              reset_group(attempt, group, error) &&
              ledger_unlock_target(attempt->target, group->target, error)))
            return false;
    }
    return true;
}

/* Leaves *history NULL if the binlog does not lead from the checkpoint to the snapshot. */
static bool read_history(const CopyAttempt *attempt, const Snapshot *snapshot, History **history,
                         GError **error)
{
    const BinlogPoint *base = &attempt->checkpoint.base;
    if (!attempt->ledger->anchored || !base->pos.file[0] || !snapshot_has_point(snapshot))
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(History) read = history_new();
    g_auto(BinlogPoint) at = {0};
    binlog_point_copy(&at, base);
    read->notes_columns = true;
    if (!point_reached(&snapshot->point, base))
        error_report(&cause, ERROR_RELAY_SOURCE_CHANGED,
                     "the new snapshot does not follow the old");
    else if (history_extend(read, attempt->options->subtask.relay, &at, &snapshot->point,
                            snapshot_folds_names(snapshot), attempt->halt, &cause))
        *history = g_steal_pointer(&read);
    if (!error_is(cause, ERROR_RELAY_POSITION) && !error_is(cause, ERROR_RELAY_SOURCE_CHANGED))
        return !cause || error_move(error, &cause);
    meter_warn(attempt->meter, 0, "the binlog cannot bring the copied rows up to date: %s",
               cause->message);
    return true;
}

static bool find_lost_cascades(const CopyAttempt *attempt, const Inventory *inventory,
                               CopyOrder *order, GError **error)
{
    FOR_EACH_ELEMENT (const ForeignKey, key, inventory->cascades) {
        ForeignKey lost = {0};
        if (ledger_has_all_of(attempt->ledger, &key->parent) &&
            !lost_cascade_find(attempt->options->subtask.instance->rules, inventory->cascades, key,
                               attempt->target, &lost, error))
            return false;
        if (lost.on_update || lost.on_delete)
            copy_order_note_lost_cascade(order, &key->parent);
    }
    return true;
}

bool attempt_review(const CopyAttempt *attempt, const Snapshot *snapshot, Review *review,
                    GError **error)
{
    review->order = copy_order_new(snapshot->inventory);
    if (g_hash_table_size(attempt->ledger->entries) > 0 &&
        (!read_history(attempt, snapshot, &review->history, error) ||
         !find_lost_cascades(attempt, snapshot->inventory, review->order, error)))
        return false;
    review->reuses =
        reuse_decide(attempt->ledger, snapshot->inventory, review->order, review->history);
    return true;
}

void review_clear(Review *review)
{
    g_clear_pointer(&review->reuses, g_hash_table_unref);
    g_clear_pointer(&review->history, history_free);
    g_clear_pointer(&review->order, copy_order_free);
}

static bool run_syncer(const CopyAttempt *attempt, const CopyOrder *order, RowTally *tally,
                       GError **error)
{
    SyncerOptions options = attempt->options->subtask;
    options.role = SYNCER_COPY_CATCHUP;
    if (attempt->snapshot->keeper) /* whose tables' writers wait meanwhile */
        options.throttle = NULL;
    g_autoptr(Syncer) syncer = syncer_new(&options);
    g_autoptr(ChunkGate) gate = chunk_gate_new(attempt->ledger, attempt->snapshot->inventory, order,
                                               attempt->snapshot->control);
    SyncerRun run = {.stop = attempt->run->stop,
                     .abort = attempt->run->abort,
                     .resumed = attempt->run->resumed,
                     .overwrite = attempt->run->overwrite,

                     .gate = chunk_gate_as_gate(gate),
                     .tally = tally};
    if (catchup_run_round(syncer, run, &attempt->checkpoint.base, &attempt->snapshot->point, error))
        return cancel_check(run.stop, error);
    return error_prefix(error, "bring the copied rows up to date: ");
}

/* The ledger in memory is still as it was before the syncer ran. */
static void write_new_counts(const CopyAttempt *attempt, const History *history, RowTally *tally,
                             MetaWrites *writes)
{
    FOR_EACH_VALUE (const LedgerEntry, entry, attempt->ledger->entries) {
        if (tally->spoiled || entry->state != ENTRY_COUNTED || entry->chunks->len == 0)
            continue;
        /* Shards of one table share its growth, as only their sum is ever compared. */
        int64_t *growth = row_tally_of(tally, &entry->target);
        int64_t before = (int64_t)ledger_entry_rows(entry);
        int64_t after = MAX(before + *growth, 0);
        *growth -= after - before;
        /* Rows may have moved between chunks, also where their sum is the same. */
        if (after != before || history->opaque || history_of(history, &entry->name).changed)
            ledger_recount(attempt->meta, entry, (uint64_t)after, writes);
        ledger_write_state(attempt->meta, &entry->name, ENTRY_COUNTED, writes);
    }
}

static bool reload_ledger(CopyAttempt *attempt, GError **error)
{
    ledger_free(attempt->ledger);
    attempt->ledger = ledger_load(attempt->meta, attempt->target, error);
    return attempt->ledger != NULL;
}

static bool catch_up(CopyAttempt *attempt, const Review *review, GError **error)
{
    const History *history = review->history;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    bool has_chunks = false;
    FOR_EACH_VALUE (const LedgerEntry, entry, attempt->ledger->entries) {
        has_chunks |= entry->chunks->len > 0;
        if (entry->chunks->len == 0 || !history_of(history, &entry->name).changed)
            continue;
        EntryState state = entry->state == ENTRY_COUNTED ? ENTRY_PATCHING : entry->state;
        ledger_write_state(attempt->meta, &entry->name, state, writes);
    }
    /* The ALTERs of a shadow table are needed at its swap, which is still to come. */
    bool has_shadows = attempt->snapshot->inventory->shadows->len > 0;
    if (meta_writes_count(writes) == 0 && !has_shadows && !(has_chunks && history->opaque))
        return true;
    meter_log(attempt->meter, "bringing the copied rows up to the new snapshot");
    g_auto(RowTally) tally;
    row_tally_init(&tally);
    if (!checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error) ||
        !run_syncer(attempt, review->order, &tally, error))
        return false;
    fault_point("copy-after-catch-up");
    g_autoptr(MetaWrites) counts = meta_writes_new();
    write_new_counts(attempt, history, &tally, counts);
    return attempt_claim(attempt, error) &&
           checkpoint_commit(&attempt->checkpoint, NULL, NULL, counts, error) &&
           reload_ledger(attempt, error);
}

bool attempt_resume(CopyAttempt *attempt, const Review *review, bool lets_go, GError **error)
{
    if (g_hash_table_size(attempt->ledger->entries) == 0)
        return true;
    if (!remove_outdated(attempt, review, error))
        return false;
    if (lets_go)
        snapshot_let_go(attempt->snapshot);
    return reload_ledger(attempt, error) && (!review->history || catch_up(attempt, review, error));
}
