#include "worker/join.h"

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
#include "syncer/catchup/catchup.h"
#include "syncer/catchup/handover.h"
#include "worker/newcomers.h"

enum {
    WAIT_SLICE_MS = 100,
};

struct Join {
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
    Newcomers newcomers;
};

Join *join_new(const SyncerOptions *options, Syncer *syncer, const char *file, GError **error)
{
    char *masked = config_text_mask(slice_of_string(file), options->task->name, error);
    if (!masked)
        return NULL;
    Join *join = g_new0(Join, 1);
    join->options = join->newcomers.after = *options;
    join->file = masked;
    join->state_name = g_strconcat(options->source->source_id, "/new", NULL);
    join->meta = meta_of_task(options->task, options->source->source_id);
    join->second_meta = meta_of_task(options->task, join->state_name);
    g_autofree char *baseline_name = g_strconcat(options->source->source_id, "/file", NULL);
    join->baseline_meta = meta_of_task(options->task, baseline_name);
    join->second_ownership = ownership_new(false);
    join->first = syncer;
    LoaderOptions beside = newcomers_copy(&join->newcomers);
    beside.subtask.role = SYNCER_BACKFILL;
    beside.subtask.state_name = join->state_name;
    beside.subtask.ownership = join->second_ownership;
    beside.subtask.remove_meta = false;
    beside.subtask.start_time = 0;
    join->second = syncer_new(&beside.subtask);
    join->loader = loader_new(&beside);
    return join;
}

void join_free(Join *join)
{
    loader_free(join->loader);
    syncer_free(join->second);
    meta_free(join->meta);
    meta_free(join->second_meta);
    meta_free(join->baseline_meta);
    ownership_free(join->second_ownership);
    g_clear_pointer(&join->previous, task_config_free);
    g_free(join->state_name);
    g_free(join->file);
    g_free(join);
}

static TaskConfig *read_file(const Join *join, const char *file, GError **error)
{
    const SourceConfig *source = join->options.source;
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(file), join->options.task->name, error);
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
static Db *open_record(const Join *join, const TaskConfig *task, Cancel *cancel, JoinRecord *record,
                       GError **error)
{
    g_autoptr(Db) db = meta_connect(&task->target, cancel, error);
    return db && meta_schema_prepare(db, meta_schema_name(join->meta), error) &&
                   join_record_read(join->meta, db, record, error)
               ? g_steal_pointer(&db)
               : NULL;
}

static bool refuse_meanwhile(const Join *join, const char *what, GError **error)
{
    error_report(error, ERROR_UNSUPPORTED,
                 "%s has to wait: the tables that an update added have not caught up yet", what);
    return shell_word_hint(error, "with the task running, `wait-synced %s` waits for them",
                           join->options.task->name);
}

static bool check_first_copy_is_over(const Join *join, Db *db, GError **error)
{
    if (join->options.task->mode == TASK_MODE_INCREMENTAL)
        return true;
    g_autoptr(Ledger) ledger = ledger_load(join->meta, db, error);
    if (!ledger)
        return false;
    g_auto(SyncerStatus) status = {0};
    syncer_status(join->first, &status);
    if (ledger->stage == COPY_FINISHED || status.applied.pos.file[0])
        return true;
    error_report(error, ERROR_UNSUPPORTED, "the task's full copy is not finished");
    return shell_word_hint(error, "`wait-synced %s` waits for it", join->options.task->name);
}

static bool delete_record(const Join *join, Db *db, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    join_record_delete(join->meta, writes);
    return meta_writes_run(writes, db, error);
}

/* previous is the file that the subtask last ran under. */
static bool survey_update(const Join *join, const char *previous, const TaskConfig *next, Db *db,
                          const JoinUpdate *update, GError **error)
{
    g_autoptr(TaskConfig) before = read_file(join, previous, error);
    Newcomers newcomers = {before, join->options};
    newcomers.after.task = next;
    newcomers.after.instance = task_config_instance(next, join->options.source->source_id);
    unsigned count = 0;
    if (!before ||
        !newcomers_survey(&newcomers, db, NULL, update->cancel, &count, update->notes, error))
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
bool join_prepare(Join *join, const JoinUpdate *update, GError **error)
{
    g_autoptr(TaskConfig) next = read_file(join, update->file, error);
    g_auto(JoinRecord) record = {0};
    g_autoptr(Db) db = next ? open_record(join, next, update->cancel, &record, error) : NULL;
    if (!db || !check_first_copy_is_over(join, db, error))
        return false;
    bool due = join_record_is_due(&record, join->file);
    if (due && (record.begun || !update->paused))
        return refuse_meanwhile(join, "another update", error);
    JoinRecord prepared = {.previous = due ? record.previous : join->file,
                           .run_id = (char *)join->options.run_id};
    return survey_update(join, prepared.previous, next, db, update, error) &&
           join_record_write(join->meta, db, &prepared, error);
}

bool join_withdraw(Join *join, Cancel *cancel, GError **error)
{
    g_auto(JoinRecord) record = {0};
    g_autoptr(Db) db = open_record(join, join->options.task, cancel, &record, error);
    return db && (join_record_is_due(&record, join->file) || delete_record(join, db, error));
}

static bool abandon(Join *join, Db *db, Cancel *cancel, GError **error)
{
    log_warn(
        "task %s: an unfinished update-task is given up; the tables that it added, left out or "
        "rerouted stay on the target as they are",
        join->options.task->name);
    return handover_reset(join->second, cancel, error) && delete_record(join, db, error);
}

/* After stop-task the file may be another. The copy's record stays true only if no table has come
 * in or moved since, and without that record its rows would be copied twice. */
static bool check_same_tables(const Join *join, Db *db, const char *begun, Cancel *cancel,
                              GError **error)
{
    g_autoptr(TaskConfig) before = read_file(join, begun, error);
    bool differ = false;
    if (!before || !newcomers_exist(&(Newcomers){before, join->options}, db_server(db), cancel,
                                    &differ, error))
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
        join->options.task->name);
}

static bool begin(Join *join, Db *db, const JoinRecord *record, Cancel *cancel, GError **error)
{
    JoinRecord begun = {record->previous, join->file, (char *)join->options.run_id};
    if (g_strcmp0(record->begun, join->file) == 0)
        return true;
    return (record->begun ? check_same_tables(join, db, record->begun, cancel, error)
                          : handover_reset(join->second, cancel, error)) &&
           join_record_write(join->meta, db, &begun, error);
}

/* Sets *found: whether the record stands for any tables, now that the earlier rules are over. */
static bool look_for_newcomers(Join *join, Db *db, const JoinRecord *record, Cancel *cancel,
                               bool *found, GError **error)
{
    if (!join->previous)
        join->newcomers.before = join->previous = read_file(join, record->previous, error);
    *found = true;
    return join->previous && (record->begun || newcomers_exist(&join->newcomers, db_server(db),
                                                               cancel, found, error));
}

/* A target that has gone back to before an update-task has lost the update's record. So the file
 * that the run has reached is kept too, and written after the record that leads to it. */
static bool restore_lost_record(const Join *join, Db *db, JoinRecord *record, GError **error)
{
    char *run_id = (char *)join->options.run_id;
    g_auto(JoinRecord) baseline = {0};
    if (!join_record_read(join->baseline_meta, db, &baseline, error))
        return false;
    bool is_of_this_run = g_strcmp0(baseline.run_id, run_id) == 0;
    if (is_of_this_run && g_str_equal(baseline.previous, join->file))
        return true;
    if (is_of_this_run && !join_record_is_due(record, join->file)) {
        join_record_clear(record);
        *record = baseline;
        baseline = (JoinRecord){0};
        if (!join_record_write(join->meta, db, record, error))
            return false;
    }
    return join_record_write(join->baseline_meta, db,
                             &(JoinRecord){.previous = join->file, .run_id = run_id}, error);
}

/* Sets under_way. */
static bool take_up_record(Join *join, const SyncerRun *run, GError **error)
{
    const SyncerOptions *options = &join->options;
    g_auto(JoinRecord) record = {0};
    g_autoptr(Db) db = open_record(join, options->task, run->stop, &record, error);
    if (!db || !restore_lost_record(join, db, &record, error))
        return false;
    bool due = join_record_is_due(&record, join->file);
    bool given_up = due && (g_str_equal(record.previous, join->file) ||
                            (options->remove_meta && !g_str_equal(record.run_id, options->run_id)));
    join->under_way = due && !given_up;
    if (given_up)
        return abandon(join, db, run->stop, error);
    bool found = false;
    if (!due || !look_for_newcomers(join, db, &record, run->stop, &found, error))
        return !due;
    join->under_way = found;
    if (!found)
        return delete_record(join, db, error);
    return run->until ? refuse_meanwhile(join, "pause-task --at", error)
                      : begin(join, db, &record, run->stop, error);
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

static bool await_first(const Join *join, Cancel *stop, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    if (!relay_source_end(join->options.source, stop, &end, error))
        return false;
    while (!syncer_wait_applied(join->first, &end, WAIT_SLICE_MS))
        if (!cancel_check(stop, error))
            return false;
    return true;
}

/* Brings the second syncer to where the first is now. */
static bool follow_first(Join *join, SyncerRun run, GError **error)
{
    g_auto(SyncerStatus) status = {0};
    syncer_status(join->first, &status);
    bool followed = catchup_run_round(join->second, run, NULL, &status.applied, error);
    join->second_failed = !followed;
    return followed && cancel_check(run.stop, error);
}

/* What update-task checked may hold no longer: a flowing table may have been renamed to a new one.
 */
static bool survey_again(Join *join, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = meta_connect(join->options.target, cancel, error);
    g_autoptr(Ledger) ledger = db ? ledger_load(join->second_meta, db, error) : NULL;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    unsigned count = 0;
    return ledger && (ledger->stage == COPY_FINISHED ||
                      newcomers_survey(&join->newcomers, db, ledger, cancel, &count, notes, error));
}

/* The copy waits for the first syncer, whose backlog may hold DDL that names a new table's target.
 * The second syncer waits for it too, as it starts at the snapshot. */
static bool copy_and_catch_up(Join *join, SyncerRun run, GError **error)
{
    if (!await_first(join, run.stop, error) || !survey_again(join, run.stop, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!loader_run(join->loader, &run, &cause)) {
        join->second_failed = !error_is(cause, ERROR_CANCELLED);
        return error_move(error, &cause);
    }
    if (!await_first(join, run.stop, error))
        return false;
    for (int64_t last_ms = 0;; run.resumed = false) {
        int64_t start_ms = clock_now_ms();
        if (!follow_first(join, run, error))
            return false;
        int64_t took_ms = clock_now_ms() - start_ms;
        if (catchup_can_end(took_ms, last_ms))
            return true;
        last_ms = took_ms;
    }
}

/* Returns with both syncers stopped, and close together. */
static bool run_side_by_side(Join *join, const SyncerRun *run, SyncerRun beside, GError **error)
{
    g_autoptr(Cancel) stop = cancel_new();
    Flow first = {join->first, *run, NULL};
    first.run.stop = beside.stop = stop;
    first.run.gate = newcomers_held_back(&join->newcomers);
    first.run.overwrite &= !beside.overwrite;
    pthread_t thread;
    if (!thread_start(&thread, flow, &first, error))
        return false;
    cancel_watch(run->stop, thread_pass_signal, stop);
    g_autoptr(GError) cause = NULL;
    bool caught_up = copy_and_catch_up(join, beside, &cause);
    cancel_fire(stop);
    pthread_join(thread, NULL);
    cancel_unwatch(run->stop, stop);
    if (first.failure) {
        join->second_failed = false;
        return error_move(error, &first.failure);
    }
    g_prefix_error(&cause, "new tables: ");
    return caught_up || error_move(error, &cause);
}

static bool try_to_join(Join *join, const SyncerRun *run, bool overwrite, GError **error)
{
    SyncerRun beside = {.stop = run->stop,
                        .abort = run->abort,
                        .resumed = run->resumed,
                        .overwrite = overwrite,
                        .gate = newcomers_only(&join->newcomers)};
    if (!run_side_by_side(join, run, beside, error))
        return false;
    fault_point("join-before-last-round");
    beside.resumed = false;
    g_autoptr(MetaWrites) closing = meta_writes_new();
    join_record_delete(join->meta, closing);
    bool done = false;
    if (!follow_first(join, beside, error) ||
        !handover_complete(join->first, join->second, &beside.gate, closing, run->abort, &done,
                           error))
        return false;
    if (done)
        log_info("task %s, source %s: the new tables have caught up", join->options.task->name,
                 join->options.source->source_id);
    join->under_way = !done;
    return true;
}

bool join_run(Join *join, const SyncerRun *run, GError **error)
{
    bool second_had_failed = atomic_exchange(&join->second_failed, false);
    if (!take_up_record(join, run, error))
        return false;
    SyncerRun each = *run;
    while (join->under_way) {
        if (!try_to_join(join, &each, each.overwrite && second_had_failed, error))
            return false;
        each = (SyncerRun){.stop = run->stop, .abort = run->abort};
    }
    return syncer_run(join->first, &each, error);
}

void join_forget(Join *join)
{
    syncer_forget(join->first);
    syncer_forget(join->second);
    handover_forget(join->second);
    loader_forget(join->loader);
    g_clear_pointer(&join->previous, task_config_free);
}

Syncer *join_syncer_at_fault(Join *join)
{
    return join->second_failed ? join->second : join->first;
}

bool join_is_under_way(Join *join)
{
    return join->under_way;
}

void join_status(Join *join, LoaderStatus *copy, SyncerStatus *sync)
{
    loader_status(join->loader, copy);
    syncer_status(join->second, sync);
}
