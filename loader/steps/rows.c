/* One round of copying: what is left of each table, and whether DDL got in the way. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "loader/steps/lanes.h"
#include "loader/steps/reuse.h"
#include "loader/steps/totals.h"
#include "relay/source/source.h"

/* A table that has no key and cannot be emptied is one transaction, of which an interruption leaves
 * nothing. */
static bool plan_job(const CopyAttempt *attempt, const LedgerEntry *entry,
                     const TargetTable *target, CopyJob *job, GError **error)
{
    const Inventory *inventory = attempt->snapshot->inventory;
    const SyncerOptions *subtask = &attempt->options->subtask;
    const CopyConfig *config = &subtask->instance->copy;
    bool shared = false;
    if (!attempt_may_share(attempt, entry, &shared, error))
        return false;
    job->format = row_format_new(
        &(RowFormatOptions){.rules = subtask->instance->rules,
                            .name = &job->table->name,
                            .def = job->table->def,
                            .source = &inventory->server,
                            .target = target,
                            .target_flavor = db_server(attempt->target)->flavor,
                            .on_duplicate = attempt->ignores_duplicates ? ON_DUPLICATE_IGNORE
                                                                        : config->on_duplicate,
                            .zoned = config->where && subtask->task->timezone},
        error);
    if (!job->format)
        return false;
    job->transactional = target->transactional;
    job->key = reuse_range_key(inventory, job->table);
    if (entry->chunks->len == 0 && !job->transactional)
        g_clear_pointer(&job->key, range_key_free);
    job->piecemeal = !job->transactional || (!job->key && !shared);
    return true;
}

/* Sets *added, unless the table is finished or the round leaves it out. */
static bool add_job(const CopyAttempt *attempt, const CopyRound *round, const SourceObject *table,
                    TargetCatalog *catalog, Jobs *jobs, CopyJob **added, GError **error)
{
    LedgerEntry *entry = g_hash_table_lookup(attempt->ledger->entries, &table->name);
    g_autoptr(GArray) gaps = ledger_entry_gaps(entry);
    CopyJob job = {.table = table,
                   .entry = entry,
                   .gauge = meter_add_table(attempt->meter, table->rows, table->bytes,
                                            ledger_entry_rows(entry), gaps->len == 0)};
    if (gaps->len == 0 || (round->only && !g_hash_table_contains(round->only, &table->name)))
        return true;
    g_autofree char *label = table_name_format(&table->name);
    const TargetTable *target = target_catalog_get(catalog, &table->target, error);
    if (!target || !plan_job(attempt, entry, target, &job, error))
        return error_prefix(error, "rows of %s: ", label);
    *added = copy_jobs_add(jobs, &job, g_steal_pointer(&gaps));
    return true;
}

static void put_parents_first(const Inventory *inventory, const GPtrArray *jobs,
                              GHashTable *by_name)
{
    g_autoptr(CopyOrder) order = copy_order_new(inventory);
    FOR_EACH (CopyJob, job, jobs) {
        g_autoptr(GPtrArray) names = copy_order_list_earlier(order, &job->table->name);
        for (guint k = 0; k < names->len; k++)
            if (g_hash_table_contains(by_name, names->pdata[k]))
                job_wait_for(job, g_hash_table_lookup(by_name, names->pdata[k]));
    }
}

static bool add_jobs(const CopyAttempt *attempt, const CopyRound *round, TargetCatalog *catalog,
                     Jobs *jobs, Jobs *kept, GError **error)
{
    const Inventory *inventory = attempt->snapshot->inventory;
    g_autoptr(GHashTable) by_name = table_name_index_new();
    FOR_EACH (SourceObject, table, inventory->objects) {
        CopyJob *job = NULL;
        if (table->holds_rows &&
            !add_job(attempt, round, table, catalog, table->in_snapshot ? jobs : kept, &job, error))
            return false;
        if (job && table->in_snapshot)
            g_hash_table_insert(by_name, &table->name, job);
    }
    put_parents_first(inventory, jobs_all(jobs), by_name);
    return true;
}

/* No snapshot covers DDL: after a rename or a rebuild, a reader sees other rows or none. */
static bool check_no_ddl(const CopyAttempt *attempt, const GPtrArray *jobs, GError **error)
{
    const Snapshot *snapshot = attempt->snapshot;
    const SyncerOptions *subtask = &attempt->options->subtask;
    g_auto(BinlogPoint) end = {0};
    if (!snapshot_has_point(snapshot) ||
        !relay_source_end(subtask->source, attempt->run->stop, &end, error))
        return !snapshot_has_point(snapshot);
    g_autoptr(History) history =
        history_read(subtask->relay, &snapshot->point, &end, snapshot_folds_names(snapshot),
                     attempt->run->stop, error);
    for (guint i = 0; history && i < jobs->len; i++) {
        const CopyJob *job = g_ptr_array_index(jobs, i);
        Touch touch = history_of(history, &job->table->name);
        if (job->has_begun && touch_has_ddl(touch) &&
            (!job->read_by.file[0] || binlog_pos_compare(&touch.first_ddl, &job->read_by) < 0))
            return snapshot_report_ddl(&job->table->name, error);
    }
    return history != NULL;
}

static bool has_all_rows(const CopyAttempt *attempt)
{
    FOR_EACH (const SourceObject, table, attempt->snapshot->inventory->objects)
        if (table->holds_rows && !ledger_has_all_of(attempt->ledger, &table->name))
            return false;
    return true;
}

bool attempt_copy_rows(CopyAttempt *attempt, CopyRound *round, GError **error)
{
    g_autoptr(TargetCatalog) catalog = target_catalog_new(attempt->target);
    target_catalog_set_zone(catalog, attempt->options->subtask.task->timezone);
    JobLimits limits = {attempt->options->subtask.instance->copy.chunk_rows,
                        lanes_chunk_bytes(attempt),
                        round->length_ms ? clock_now_ms() + round->length_ms : 0};
    g_autoptr(Jobs) jobs = copy_jobs_new(limits);
    g_autoptr(Jobs) kept = copy_jobs_new((JobLimits){0});
    meter_begin_rows(attempt->meter, &attempt->snapshot->point, clock_now_ms());
    if (!add_jobs(attempt, round, catalog, jobs, kept, error) || !copy_totals_save(attempt, error))
        return false;
    const CopyJob *failed = NULL;
    g_autoptr(GError) cause = NULL;
    if (lanes_run(attempt, jobs, kept, &failed, &cause)) {
        round->is_last = has_all_rows(attempt);
        return check_no_ddl(attempt, jobs_all(jobs), error) && copy_totals_save(attempt, error);
    }
    if (failed && error_is(cause, ERROR_DB_REFUSED) &&
        !check_no_ddl(attempt, jobs_all(jobs), error))
        return false;
    g_autofree char *label = failed ? table_name_format(&failed->table->name) : NULL;
    if (label)
        g_prefix_error(&cause, "rows of %s: ", label);
    return error_move(error, &cause);
}
