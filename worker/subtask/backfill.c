#include "worker/subtask/backfill.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "lib/config/text.h"
#include "meta/records/backfill_record.h"
#include "meta/records/copy_ledger.h"
#include "meta/schema/migration.h"
#include "relay/source/source.h"
#include "syncer/catchup/catchup.h"
#include "syncer/catchup/handover.h"
#include "worker/subtask/added_tables.h"

enum {
    WAIT_SLICE_MS = 100,
};

struct Backfill {
    SyncerOptions options;
    char *file; /* with no passwords */
    char *state_name;
    Meta *meta;
    Meta *second_meta;
    Meta *baseline_meta;
    Ownership *second_ownership;
    Syncer *first;
    Syncer *second;
    Loader *loader;
    atomic_bool under_way;
    atomic_bool second_failed;
    /* Set before a run's threads start. */
    TaskConfig *previous;
    AddedTables added_tables;
};

Backfill *backfill_new(const SyncerOptions *options, Syncer *syncer, const char *file,
                       GError **error)
{
    char *masked = config_text_mask(slice_of_string(file), options->task->name, error);
    if (!masked)
        return NULL;
    Backfill *backfill = g_new0(Backfill, 1);
    backfill->options = backfill->added_tables.after = *options;
    backfill->file = masked;
    backfill->state_name = g_strconcat(options->source->source_id, "/new", NULL);
    backfill->meta = meta_of_task(options->task, options->source->source_id);
    backfill->second_meta = meta_of_task(options->task, backfill->state_name);
    backfill->baseline_meta = backfill_baseline_meta(options->task, options->source->source_id);
    backfill->second_ownership = ownership_new(false);
    backfill->first = syncer;
    LoaderOptions beside = added_tables_copy(&backfill->added_tables);
    beside.subtask.role = SYNCER_BACKFILL;
    beside.subtask.state_name = backfill->state_name;
    beside.subtask.ownership = backfill->second_ownership;
    beside.subtask.remove_meta = false;
    beside.subtask.start_time = 0;
    backfill->second = syncer_new(&beside.subtask);
    backfill->loader = loader_new(&beside);
    return backfill;
}

void backfill_free(Backfill *backfill)
{
    loader_free(backfill->loader);
    syncer_free(backfill->second);
    meta_free(backfill->meta);
    meta_free(backfill->second_meta);
    meta_free(backfill->baseline_meta);
    ownership_free(backfill->second_ownership);
    g_clear_pointer(&backfill->previous, task_config_free);
    g_free(backfill->state_name);
    g_free(backfill->file);
    g_free(backfill);
}

static TaskConfig *read_file(const Backfill *backfill, const char *file, GError **error)
{
    const SourceConfig *source = backfill->options.source;
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(file), backfill->options.task->name, error);
    if (!task)
        return NULL;
    if (!task_config_instance(task, source->source_id)) {
        error_report(error, ERROR_CONFIG, "the file does not use source %s", source->source_id);
        return NULL;
    }
    task_config_apply_source(task, source);
    return g_steal_pointer(&task);
}

/* Fills *record, which is zeroed. */
static Db *open_record(const Backfill *backfill, const TaskConfig *task, Cancel *cancel,
                       BackfillRecord *record, GError **error)
{
    g_autoptr(Db) db = meta_connect(&task->target, cancel, error);
    return db && meta_schema_prepare(db, meta_schema_name(backfill->meta), error) &&
                   backfill_record_read(backfill->meta, db, record, error)
               ? g_steal_pointer(&db)
               : NULL;
}

static bool refuse_meanwhile(const Backfill *backfill, const char *what, GError **error)
{
    error_report(error, ERROR_UNSUPPORTED,
                 "%s has to wait: the tables that an update added have not caught up yet", what);
    return shell_word_hint(error, "with the task running, `wait-synced %s` waits for them",
                           backfill->options.task->name);
}

static bool check_first_copy_is_over(const Backfill *backfill, Db *db, GError **error)
{
    if (backfill->options.task->mode == TASK_MODE_INCREMENTAL)
        return true;
    g_autoptr(Ledger) ledger = ledger_load(backfill->meta, db, error);
    if (!ledger)
        return false;
    g_auto(SyncerStatus) status = syncer_status(backfill->first);
    if (ledger->stage == COPY_FINISHED || status.applied.pos.file[0])
        return true;
    error_report(error, ERROR_UNSUPPORTED, "the task's full copy is not finished");
    return shell_word_hint(error, "`wait-synced %s` waits for it", backfill->options.task->name);
}

static bool delete_record(const Backfill *backfill, Db *db, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    backfill_record_delete(backfill->meta, writes);
    return meta_writes_run(writes, db, error);
}

/* previous is the file that the subtask last ran under. */
static bool inspect_update(const Backfill *backfill, const char *previous, const TaskConfig *next,
                           Db *db, const BackfillUpdate *update, GError **error)
{
    g_autoptr(TaskConfig) before = read_file(backfill, previous, error);
    AddedTables added_tables = {before, backfill->options};
    added_tables.after.task = next;
    added_tables.after.instance = task_config_instance(next, backfill->options.source->source_id);
    unsigned count = 0;
    if (!before || !added_tables_inspect(&added_tables, db, NULL, update->cancel, &count,
                                         update->notes, error))
        return false;
    if (count > 0 && update->has_limit) {
        error_report(error, ERROR_UNSUPPORTED,
                     "new tables cannot be copied as of the place that pause-task --at has set");
        return shell_word_hint(error, "wait for the pause, or drop the place with `resume-task %s`",
                               next->name);
    }
    if (count > 0)
        g_ptr_array_add(update->notes,
                        g_strdup_printf("new tables, views and schemas to copy: %u", count));
    return true;
}

/* The record is written even if there is nothing to copy now: until the swap, the syncer passes
 * over the creation of tables that only the new rules include. */
bool backfill_prepare(Backfill *backfill, const BackfillUpdate *update, GError **error)
{
    g_autoptr(TaskConfig) next = read_file(backfill, update->file, error);
    g_auto(BackfillRecord) record = {0};
    g_autoptr(Db) db = next ? open_record(backfill, next, update->cancel, &record, error) : NULL;
    if (!db || !check_first_copy_is_over(backfill, db, error))
        return false;
    bool due = backfill_record_is_due(&record, backfill->file);
    if (due && (record.begun || !update->paused))
        return refuse_meanwhile(backfill, "another update", error);
    BackfillRecord prepared = {.previous = due ? record.previous : backfill->file,
                               .run_id = (char *)backfill->options.run_id};
    return inspect_update(backfill, prepared.previous, next, db, update, error) &&
           backfill_record_write(backfill->meta, db, &prepared, error);
}

bool backfill_withdraw(Backfill *backfill, Cancel *cancel, GError **error)
{
    g_auto(BackfillRecord) record = {0};
    g_autoptr(Db) db = open_record(backfill, backfill->options.task, cancel, &record, error);
    return db &&
           (backfill_record_is_due(&record, backfill->file) || delete_record(backfill, db, error));
}

static bool abandon(Backfill *backfill, Db *db, Cancel *cancel, GError **error)
{
    log_warn(
        "task %s: an unfinished update-task is given up; the tables that it added, left out or "
        "rerouted stay on the target as they are",
        backfill->options.task->name);
    return handover_reset(backfill->second, cancel, error) && delete_record(backfill, db, error);
}

/* After stop-task the file may be another. The copy's record stays true only if no table has come
 * in or moved since, and without that record its rows would be copied twice. */
static bool check_same_tables(const Backfill *backfill, Db *db, const char *begun, Cancel *cancel,
                              GError **error)
{
    g_autoptr(TaskConfig) before = read_file(backfill, begun, error);
    bool differ = false;
    if (!before || !added_tables_exist(&(AddedTables){before, backfill->options}, db_server(db),
                                       cancel, &differ, error))
        return false;
    if (!differ)
        return true;
    error_report(
        error, ERROR_UNSUPPORTED,
        "the file adds or reroutes tables while those of an update-task have not caught up");
    return shell_word_hint(
        error,
        "run `stop-task %s`, and start it with that update's lists and routes; or with "
        "the file from before the update, which gives the update up",
        backfill->options.task->name);
}

static bool begin(Backfill *backfill, Db *db, const BackfillRecord *record, Cancel *cancel,
                  GError **error)
{
    BackfillRecord begun = {record->previous, backfill->file, (char *)backfill->options.run_id};
    if (g_strcmp0(record->begun, backfill->file) == 0)
        return true;
    return (record->begun ? check_same_tables(backfill, db, record->begun, cancel, error)
                          : handover_reset(backfill->second, cancel, error)) &&
           backfill_record_write(backfill->meta, db, &begun, error);
}

/* Sets *found: whether the record stands for any tables, now that the earlier rules are over. */
static bool find_added_tables(Backfill *backfill, Db *db, const BackfillRecord *record,
                              Cancel *cancel, bool *found, GError **error)
{
    if (!backfill->previous)
        backfill->added_tables.before = backfill->previous =
            read_file(backfill, record->previous, error);
    *found = true;
    return backfill->previous &&
           (record->begun ||
            added_tables_exist(&backfill->added_tables, db_server(db), cancel, found, error));
}

/* A target that has gone back to before an update-task has lost the update's record. So the file
 * that the run has reached is kept too, and written after the record that leads to it. */
static bool restore_lost_record(const Backfill *backfill, Db *db, BackfillRecord *record,
                                GError **error)
{
    char *run_id = (char *)backfill->options.run_id;
    g_auto(BackfillRecord) baseline = {0};
    if (!backfill_record_read(backfill->baseline_meta, db, &baseline, error))
        return false;
    bool is_of_this_run = g_strcmp0(baseline.run_id, run_id) == 0;
    if (is_of_this_run && g_str_equal(baseline.previous, backfill->file))
        return true;
    if (is_of_this_run && !backfill_record_is_due(record, backfill->file)) {
        backfill_record_clear(record);
        *record = baseline;
        baseline = (BackfillRecord){0};
        if (!backfill_record_write(backfill->meta, db, record, error))
            return false;
    }
    return backfill_record_write(backfill->baseline_meta, db,
                                 &(BackfillRecord){.previous = backfill->file, .run_id = run_id},
                                 error);
}

/* Sets under_way. */
static bool take_up_record(Backfill *backfill, const SyncerRun *run, GError **error)
{
    const SyncerOptions *options = &backfill->options;
    g_auto(BackfillRecord) record = {0};
    g_autoptr(Db) db = open_record(backfill, options->task, run->stop, &record, error);
    if (!db || !restore_lost_record(backfill, db, &record, error))
        return false;
    bool due = backfill_record_is_due(&record, backfill->file);
    bool given_up = due && (g_str_equal(record.previous, backfill->file) ||
                            (options->remove_meta && !g_str_equal(record.run_id, options->run_id)));
    backfill->under_way = due && !given_up;
    if (given_up)
        return abandon(backfill, db, run->stop, error);
    bool found = false;
    if (!due || !find_added_tables(backfill, db, &record, run->stop, &found, error))
        return !due;
    backfill->under_way = found;
    if (!found)
        return delete_record(backfill, db, error);
    return run->until ? refuse_meanwhile(backfill, "pause-task --at", error)
                      : begin(backfill, db, &record, run->stop, error);
}

/* The first syncer, on a thread of its own. Its stop fires when either side ends. */
typedef struct {
    Syncer *syncer;
    SyncerRun run;
    GError *failure;
} Flow;

static void *flow(void *data)
{
    Flow *self = data;
    syncer_run(self->syncer, &self->run, &self->failure);
    cancel_fire(self->run.stop);
    return NULL;
}

static bool await_first(const Backfill *backfill, Cancel *stop, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    if (!relay_source_end(backfill->options.source, stop, &end, error))
        return false;
    while (!syncer_wait_applied(backfill->first, &end, WAIT_SLICE_MS))
        if (!cancel_check(stop, error))
            return false;
    return true;
}

/* Brings the second syncer to where the first is now. */
static bool follow_first(Backfill *backfill, SyncerRun run, GError **error)
{
    g_auto(SyncerStatus) status = syncer_status(backfill->first);
    bool followed = catchup_run_round(backfill->second, run, NULL, &status.applied, error);
    backfill->second_failed = !followed;
    return followed && cancel_check(run.stop, error);
}

/* What update-task checked may hold no longer: a flowing table may have been renamed to a new one.
 */
static bool discover_again(Backfill *backfill, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = meta_connect(backfill->options.target, cancel, error);
    g_autoptr(Ledger) ledger = db ? ledger_load(backfill->second_meta, db, error) : NULL;
    g_autoptr(GPtrArray) notes = strings_new();
    unsigned count = 0;
    return ledger && (ledger->stage == COPY_FINISHED ||
                      added_tables_inspect(&backfill->added_tables, db, ledger, cancel, &count,
                                           notes, error));
}

/* The copy waits for the first syncer, whose backlog may hold DDL that names a new table's target.
 * The second syncer waits for it too, as it starts at the snapshot. */
static bool copy_and_catch_up(Backfill *backfill, SyncerRun run, GError **error)
{
    if (!await_first(backfill, run.stop, error) || !discover_again(backfill, run.stop, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!loader_run(backfill->loader, &run, &cause)) {
        backfill->second_failed = !error_is(cause, ERROR_CANCELLED);
        return error_move(error, &cause);
    }
    if (!await_first(backfill, run.stop, error))
        return false;
    for (int64_t last_ms = 0;; run.resumed = false) {
        int64_t start_ms = clock_now_ms();
        if (!follow_first(backfill, run, error))
            return false;
        int64_t took_ms = clock_now_ms() - start_ms;
        if (catchup_can_end(took_ms, last_ms))
            return true;
        last_ms = took_ms;
    }
}

/* Returns with both syncers stopped, and close together. */
static bool run_side_by_side(Backfill *backfill, const SyncerRun *run, SyncerRun beside,
                             GError **error)
{
    g_autoptr(Cancel) stop = cancel_new();
    Flow first = {backfill->first, *run, NULL};
    first.run.stop = beside.stop = stop;
    first.run.gate = added_tables_held_back(&backfill->added_tables);
    first.run.overwrite &= !beside.overwrite;
    pthread_t thread;
    if (!thread_start(&thread, flow, &first, error))
        return false;
    cancel_watch(run->stop, thread_pass_signal, stop);
    g_autoptr(GError) cause = NULL;
    bool caught_up = copy_and_catch_up(backfill, beside, &cause);
    cancel_fire(stop);
    pthread_join(thread, NULL);
    cancel_unwatch(run->stop, stop);
    if (first.failure) {
        backfill->second_failed = false;
        return error_move(error, &first.failure);
    }
    g_prefix_error(&cause, "new tables: ");
    return caught_up || error_move(error, &cause);
}

static bool try_to_take_over(Backfill *backfill, const SyncerRun *run, bool overwrite,
                             GError **error)
{
    SyncerRun beside = {.stop = run->stop,
                        .abort = run->abort,
                        .resumed = run->resumed,
                        .overwrite = overwrite,
                        .gate = added_tables_only(&backfill->added_tables)};
    if (!run_side_by_side(backfill, run, beside, error))
        return false;
    fault_point("join-before-last-round");
    beside.resumed = false;
    g_autoptr(MetaWrites) closing = meta_writes_new();
    backfill_record_delete(backfill->meta, closing);
    bool done = false;
    if (!follow_first(backfill, beside, error) ||
        !handover_complete(backfill->first, backfill->second, &beside.gate, closing, run->abort,
                           &done, error))
        return false;
    if (done)
        log_info("task %s, source %s: the new tables have caught up", backfill->options.task->name,
                 backfill->options.source->source_id);
    backfill->under_way = !done;
    return true;
}

bool backfill_run(Backfill *backfill, const SyncerRun *run, GError **error)
{
    bool second_had_failed = atomic_exchange(&backfill->second_failed, false);
    if (!take_up_record(backfill, run, error))
        return false;
    SyncerRun each = *run;
    while (backfill->under_way) {
        if (!try_to_take_over(backfill, &each, each.overwrite && second_had_failed, error))
            return false;
        each = (SyncerRun){.stop = run->stop, .abort = run->abort};
    }
    return syncer_run(backfill->first, &each, error);
}

void backfill_forget(Backfill *backfill)
{
    syncer_forget(backfill->first);
    syncer_forget(backfill->second);
    handover_forget(backfill->second);
    loader_forget(backfill->loader);
    g_clear_pointer(&backfill->previous, task_config_free);
}

Syncer *backfill_syncer_at_fault(Backfill *backfill)
{
    return backfill->second_failed ? backfill->second : backfill->first;
}

bool backfill_is_under_way(Backfill *backfill)
{
    return backfill->under_way;
}

void backfill_status(Backfill *backfill, LoaderStatus *copy, SyncerStatus *sync)
{
    *copy = loader_status(backfill->loader);
    *sync = syncer_status(backfill->second);
}
