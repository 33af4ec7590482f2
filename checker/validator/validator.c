#include "checker/validator/follower.h"
#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "meta/check/stored_json.h"
#include "meta/schema/meta.h"

enum {
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 10000,
};

Validator *validator_new(Syncer *syncer, HoldsBack *holds_back, void *data)
{
    Validator *validator = g_new0(Validator, 1);
    validator->syncer = syncer;
    validator->holds_back = holds_back;
    validator->data = data;
    validator->subtask = syncer_options(syncer);
    pthread_mutex_init(&validator->command, NULL);
    pthread_mutex_init(&validator->mutex, NULL);
    return validator;
}

/* With the command mutex held. */
static void end_thread(Validator *validator)
{
    if (!validator->stop)
        return;
    cancel_fire(validator->stop);
    pthread_join(validator->thread, NULL);
    g_clear_pointer(&validator->stop, cancel_free);
}

void validator_free(Validator *validator)
{
    end_thread(validator);
    validator_status_clear(&validator->status);
    binlog_point_clear(&validator->first);
    pthread_mutex_destroy(&validator->command);
    pthread_mutex_destroy(&validator->mutex);
    g_free(validator);
}

void validator_status_clear(ValidatorStatus *status)
{
    validator_record_clear(&status->record);
    g_clear_pointer(&status->tables, json_decref);
    g_clear_error(&status->fault);
}

/* Leaves *db NULL if the tables do not exist and are not to be made. */
static bool open_tables(const Validator *validator, bool create, Db **db, Cancel *cancel,
                        GError **error)
{
    const TaskConfig *task = validator->subtask->task;
    bool exists = false;
    g_autoptr(Db) opened = meta_connect(&task->target, cancel, error);
    if (!opened || !check_meta_open(opened, task, create, &exists, error))
        return false;
    *db = exists ? g_steal_pointer(&opened) : NULL;
    return true;
}

static bool is_loaded(Validator *validator)
{
    LOCK_SCOPE(&validator->mutex);
    return validator->loaded;
}

static bool load(Validator *validator, Db *db, GError **error)
{
    g_auto(ValidatorRecord) record = {0};
    if (is_loaded(validator))
        return true;
    if (!validator_record_load(SUBTASK_RUN(validator->subtask), db, &record, error))
        return false;
    LOCK_SCOPE(&validator->mutex);
    if (!validator->loaded)
        validator_record_copy(&validator->status.record, &record);
    validator->loaded = true;
    return true;
}

static bool open_and_load(Validator *validator, bool create, Db **db, Cancel *cancel,
                          GError **error)
{
    return open_tables(validator, create, db, cancel, error) && load(validator, *db, error);
}

/* False if the thread is to end. */
static bool note_fault(Validator *validator, const GError *fault)
{
    if (error_is(fault, ERROR_CANCELLED))
        return false;
    bool transient = error_is_transient(fault);
    LOCK_SCOPE(&validator->mutex);
    ValidatorStatus *status = &validator->status;
    if (status->record.running && (!status->fault || status->fault->code != fault->code))
        log_warn("task %s, source %s: the validator %s: %s", validator->subtask->task->name,
                 validator->subtask->source->source_id,
                 transient ? "will try again" : "has stopped", fault->message);
    g_clear_error(&status->fault);
    status->fault = g_error_copy(fault);
    status->record.running &= transient;
    return transient;
}

static void *run_thread(void *data)
{
    Validator *validator = data;
    Backoff delay = {FIRST_RETRY_MS, LAST_RETRY_MS, 0};
    for (;;) {
        g_autoptr(GError) fault = NULL;
        g_autoptr(Db) db = NULL;
        if (is_loaded(validator) || open_and_load(validator, false, &db, validator->stop, &fault)) {
            g_clear_pointer(&db, db_close);
            if (!validator->status.record.running)
                return NULL;
            follower_run(validator, validator->stop, &fault);
        }
        if (!note_fault(validator, fault) ||
            !cancel_sleep(validator->stop, backoff_next_ms(&delay), NULL))
            return NULL;
    }
}

static bool begin_thread(Validator *validator, GError **error)
{
    validator->stop = cancel_new();
    if (thread_start(&validator->thread, run_thread, validator, error))
        return true;
    g_clear_pointer(&validator->stop, cancel_free);
    return false;
}

/* Where a validator with no place of its own begins. */
static void note_applied(Validator *validator, bool replace)
{
    g_auto(SyncerStatus) status = syncer_status(validator->syncer);
    LOCK_SCOPE(&validator->mutex);
    if (replace || !validator->first.pos.file[0])
        binlog_point_copy(&validator->first, &status.applied);
}

void validator_wake(Validator *validator)
{
    note_applied(validator, false);
    LOCK_SCOPE(&validator->command);
    if (!validator->stop)
        begin_thread(validator, NULL);
}

void validator_rest(Validator *validator)
{
    LOCK_SCOPE(&validator->command);
    end_thread(validator);
}

bool validator_needs(Validator *validator, BinlogPoint *point)
{
    LOCK_SCOPE(&validator->mutex);
    const ValidatorRecord *record = &validator->status.record;
    if (!validator->loaded && validator->subtask->task->validates_only)
        return true; /* it cannot tell yet, and no syncer keeps the relay for it */
    if (!record->running || !record->from.pos.file[0])
        return false;
    binlog_point_copy(point, &record->from);
    return true;
}

typedef bool RecordEdit(ValidatorRecord *record, const void *data, GError **error);

/* The thread is ended for it, and starts again from its place. */
static bool edit(Validator *validator, RecordEdit *change, const void *data, Cancel *cancel,
                 GError **error)
{
    g_autoptr(Db) db = NULL;
    g_auto(ValidatorRecord) record = {0};
    if (!open_and_load(validator, true, &db, cancel, error))
        return false;
    LOCK_SCOPE(&validator->command);
    end_thread(validator);
    validator_record_copy(&record, &validator->status.record);
    bool edited = change(&record, data, error) &&
                  (record.mode == VALIDATION_NONE ||
                   validator_record_save(SUBTASK_RUN(validator->subtask), db, &record, error));
    if (edited) {
        LOCK_SCOPE(&validator->mutex);
        validator_record_copy(&validator->status.record, &record);
        g_clear_error(&validator->status.fault);
    }
    return begin_thread(validator, edited ? error : NULL) && edited;
}

static bool set_running(ValidatorRecord *record, const void *data, GError **error)
{
    const ValidatorRecord *wanted = data;
    if (record->running && (wanted->start_time || (wanted->mode && wanted->mode != record->mode))) {
        error_report(error, ERROR_EXISTS, "the validator is running already, in mode %s",
                     VALIDATION_MODES[record->mode]);
        return error_set_hint(error, "run validation stop first");
    }
    record->running = true;
    record->mode = wanted->mode ? wanted->mode : record->mode ? record->mode : VALIDATION_FULL;
    if (wanted->start_time) {
        record->start_time = wanted->start_time;
        binlog_point_copy(&record->from, &(BinlogPoint){0});
    }
    return true;
}

bool validator_start(Validator *validator, ValidationMode mode, int64_t start_time, Cancel *cancel,
                     GError **error)
{
    if (validator->subtask->task->mode == TASK_MODE_FULL)
        return error_set(error, ERROR_UNSUPPORTED,
                         "task-mode full follows no binlog: use check-data");
    if (validator->subtask->instance->validator.mode == VALIDATION_NONE)
        note_applied(validator, true);
    return edit(validator, set_running, &(ValidatorRecord){.mode = mode, .start_time = start_time},
                cancel, error);
}

static bool set_stopped(ValidatorRecord *record, G_GNUC_UNUSED const void *data,
                        G_GNUC_UNUSED GError **error)
{
    record->running = false;
    return true;
}

bool validator_stop(Validator *validator, Cancel *cancel, GError **error)
{
    return edit(validator, set_stopped, NULL, cancel, error);
}

static bool set_cutover(ValidatorRecord *record, const void *place, GError **error)
{
    binlog_point_copy(&record->cutover, place);
    return record->running || error_set(error, ERROR_NOT_RUNNING, "the validator is not running");
}

bool validator_set_cutover(Validator *validator, const BinlogPoint *place, Cancel *cancel,
                           GError **error)
{
    return edit(validator, set_cutover, place, cancel, error);
}

json_t *validator_list_errors(Validator *validator, RowErrorState state, Cancel *cancel,
                              GError **error)
{
    g_autoptr(Db) db = NULL;
    if (!open_and_load(validator, false, &db, cancel, error))
        return NULL;
    return db ? row_errors_list(SUBTASK_RUN(validator->subtask), db, state, error) : json_array();
}

static bool forget_unstored(ValidatorRecord *record, G_GNUC_UNUSED const void *data,
                            G_GNUC_UNUSED GError **error)
{
    record->unstored = 0;
    return true;
}

static bool has_unstored(Validator *validator)
{
    LOCK_SCOPE(&validator->mutex);
    return validator->status.record.unstored > 0;
}

bool validator_mark_errors(Validator *validator, uint64_t id, RowErrorState state,
                           uint64_t *changed, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = NULL;
    return open_and_load(validator, false, &db, cancel, error) &&
           (!db ||
            row_errors_mark(SUBTASK_RUN(validator->subtask), db, id, state, changed, error)) &&
           (id || !has_unstored(validator) ||
            edit(validator, forget_unstored, NULL, cancel, error));
}

bool validator_status(Validator *validator, ValidatorStatus *status, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = NULL;
    if (!open_and_load(validator, false, &db, cancel, error))
        return false;
    {
        LOCK_SCOPE(&validator->mutex);
        const ValidatorStatus *own = &validator->status;
        validator_record_copy(&status->record, &own->record);
        memcpy(status->pending, own->pending, sizeof status->pending);
        status->tables = json_deep_copy(own->tables);
        status->fault = own->fault ? g_error_copy(own->fault) : NULL;
    }
    /* After the rest, so that a row which is no longer pending is among them. */
    status->errors[ROW_ERROR_NEW] = status->record.unstored;
    return !db || row_errors_count(SUBTASK_RUN(validator->subtask), db, status->errors, error);
}
