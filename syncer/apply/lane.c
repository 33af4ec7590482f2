#include "syncer/apply/lane.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "meta/check/resync.h"
#include "meta/records/intent.h"
#include "meta/schema/connection_lock.h"
#include "syncer/apply/connection_budget.h"
#include "target/write/lane_sql.h"

enum {
    IDLE_MS = 3000,
    /* Longer than other tasks' lanes stay idle. After that the task gives up its other connection.
     */
    AWAIT_CONNECTION_MS = 10000,
};

struct Lane {
    const DbConfig *target;
    unsigned number;
    Cancel *cancel;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool working;
    bool closing;
    /* The lane's thread owns these while it is working, and the mutex guards them otherwise. */
    LaneJob job;
    WriteMode mode;
    Db *db;
    bool in_transaction;
    KeylessWriter *keyless; /* of that transaction; NULL between two */
    GError *error;
    LaneFault fault;
};

static Db *open_connection(Lane *lane, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + (lane->job.awaits_connection ? AWAIT_CONNECTION_MS : 0);
    for (Backoff backoff = {.min_ms = 20, .max_ms = 500};;) {
        g_autoptr(GError) cause = NULL;
        Db *db = fence_connect(lane->job.fence, meta_connect, lane->target, lane->cancel, &cause);
        if (db)
            return db;
        if (!connection_is_refused_as_too_many(cause) || clock_now_ms() >= deadline_ms) {
            lane->fault.found_no_room = connection_is_refused_as_too_many(cause);
            error_move(error, &cause);
            return NULL;
        }
        if (!cancel_sleep(lane->cancel, backoff_next_ms(&backoff), error))
            return NULL;
    }
}

static bool ensure_connected(Lane *lane, GError **error)
{
    if (lane->db)
        return true;
    g_autoptr(Db) db = open_connection(lane, error);
    if (!db || !connection_lock_take(lane->job.fence->meta, db, (int)lane->number, error) ||
        !write_warnings_prepare(db, NULL, error) ||
        !db_exec(db, error, "SET foreign_key_checks=1;%s", db_reading_sql(db, DB_READS_BYTES)))
        return false;
    lane->db = g_steal_pointer(&db);
    return true;
}

static char *format_mark(const LaneJob *job)
{
    const Batch *batch = job->batch;
    if (job->alone)
        return progress_format_mark(job->stamp, &batch->end, NULL);
    g_autoptr(AppliedSet) applied = applied_set_new(&batch->end);
    for (guint i = 0; i < job->plan->transactions->len; i++)
        applied_set_add(applied,
                        &g_array_index(batch->transactions, TransactionId,
                                       g_array_index(job->plan->transactions, uint32_t, i)));
    return progress_format_mark(job->stamp, &batch->start, applied);
}

static bool announce_unprotected(Lane *lane, Script *script, GError **error)
{
    const GPtrArray *changes = lane->job.plan->unprotected;
    Fence *fence = lane->job.fence;
    g_autoptr(GHashTable) tables = g_hash_table_new(NULL, NULL);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    FOR_EACH (const Change, change, changes) {
        if (!change->binding)
            intent_announce_sql(fence->meta, fence->lane, change->statement, writes);
        else if (g_hash_table_add(tables, (gpointer)change->binding->target))
            intent_announce_rows(fence->meta, fence->lane, &change->binding->target->stored_name,
                                 writes);
    }
    return fence_pass(fence, script, writes, error);
}

/* With GTIDs, a server refuses such tables in a transaction that has written to others. */
static bool write_unprotected(Lane *lane, Script *script, GError **error)
{
    const LaneJob *job = &lane->job;
    if (job->plan->unprotected->len == 0)
        return true;
    if (!lane->in_transaction && !announce_unprotected(lane, script, error))
        return false;
    return script_check_tables(script, job->plan->tables, error) && script_flush(script, error) &&
           lane_sql_write_ordered(script, &lane->mode, job->plan->unprotected, error);
}

static bool begin_if_needed(Lane *lane, Script *script, GError **error)
{
    const LanePlan *plan = lane->job.plan;
    guint rows = plan->ordered->len + plan->keyless->len + plan->deletes->len +
                 plan->key_updates->len + plan->inserts->len + plan->updates->len;
    if (lane->in_transaction || (rows == 0 && !lane->job.commit))
        return true;
    g_autofree char *mark = format_mark(&lane->job);
    lane->in_transaction = true;
    return fence_begin(lane->job.fence, script, mark, error);
}

static bool note_tables(const Lane *lane, GHashTable *tables,
                        bool (*note)(const Meta *, Db *, const TableName *, GError **),
                        GError **error)
{
    FOR_EACH_KEY (const TargetTable, table, tables)
        if (!note(lane->job.fence->meta, lane->db, &table->stored_name, error))
            return false;
    return true;
}

/* The transaction began with a mark that is true only once all of its pieces are in. */
static bool take_back_mark(const LaneJob *job, Script *script, GError **error)
{
    g_autofree char *mark = progress_format_mark(job->stamp, &job->batch->start, NULL);
    fence_set_mark(job->fence, script, mark);
    return script_flush(script, error);
}

static bool commit(Lane *lane, GError **error)
{
    fault_point("lane-before-commit");
    if (!fence_commit(lane->job.fence, lane->db, error))
        return false;
    lane->in_transaction = false;
    fault_point("lane-after-commit");
    return true;
}

static void run_job(Lane *lane)
{
    const LaneJob *job = &lane->job;
    GError **error = &lane->error;
    g_free(lane->fault.sql);
    lane->fault = (LaneFault){0};
    if (!ensure_connected(lane, error))
        return;
    fault_point("lane-before-rows");
    if (!lane->keyless)
        lane->keyless = keyless_writer_new(meta_schema_name(job->fence->meta));
    g_auto(Script) script;
    script_init(&script, lane->db);
    script.names_failure = lane->mode.row_by_row;
    if (write_unprotected(lane, &script, error) && begin_if_needed(lane, &script, error) &&
        lane_sql_write(&script, lane->keyless, &lane->mode, job->plan, job->commit, error) &&
        script_flush(&script, error) &&
        note_tables(lane, script.misfits, resync_note_misfit, error) &&
        note_tables(lane, script.moved_keys, resync_note_moved_key, error) &&
        (!job->partial || take_back_mark(job, &script, error)) &&
        (!job->commit || commit(lane, error)))
        return;
    lane->fault =
        (LaneFault){.change = script.failed_change, .sql = g_steal_pointer(&script.failed_sql)};
    lane->in_transaction = false;
    /* Closing rolls back, frees the locks that other lanes wait for, and resets the session. */
    g_clear_pointer(&lane->db, db_close);
}

static bool await_job(Lane *lane)
{
    LOCK_SCOPE(&lane->mutex);
    int64_t idle_ms = clock_now_ms() + IDLE_MS;
    while (!lane->working && !lane->closing) {
        if (!lane->db || lane->in_transaction)
            pthread_cond_wait(&lane->changed, &lane->mutex);
        else if (!clock_wait_until(&lane->changed, &lane->mutex, idle_ms) && !lane->working)
            g_clear_pointer(&lane->db, db_close);
    }
    return lane->working;
}

static void set_flag(Lane *lane, bool *flag, bool value)
{
    LOCK_SCOPE(&lane->mutex);
    *flag = value;
    pthread_cond_broadcast(&lane->changed);
}

static void *serve(void *data)
{
    Lane *lane = data;
    while (await_job(lane)) {
        run_job(lane);
        if (!lane->in_transaction)
            g_clear_pointer(&lane->keyless, keyless_writer_free);
        set_flag(lane, &lane->working, false);
    }
    g_clear_pointer(&lane->keyless, keyless_writer_free);
    g_clear_pointer(&lane->db, db_close);
    return NULL;
}

Lane *lane_new(const DbConfig *target, unsigned number, Cancel *cancel)
{
    Lane *lane = g_new0(Lane, 1);
    *lane = (Lane){.target = target, .number = number, .cancel = cancel};
    pthread_mutex_init(&lane->mutex, NULL);
    clock_cond_init(&lane->changed);
    if (pthread_create(&lane->thread, NULL, serve, lane) != 0)
        g_error("cannot start a thread"); /* as GLib does when memory runs out */
    return lane;
}

void lane_free(Lane *lane)
{
    set_flag(lane, &lane->closing, true);
    pthread_join(lane->thread, NULL);
    pthread_cond_destroy(&lane->changed);
    pthread_mutex_destroy(&lane->mutex);
    g_clear_error(&lane->error);
    g_free(lane->fault.sql);
    g_free(lane);
}

void lane_start(Lane *lane, const LaneJob *job)
{
    const Batch *batch = job->batch;
    lane->job = *job;
    lane->mode = (WriteMode){batch->idempotent, batch->row_by_row, (Change *)batch->changes->data};
    set_flag(lane, &lane->working, true);
}

bool lane_wait(Lane *lane, GError **error)
{
    LOCK_SCOPE(&lane->mutex);
    while (lane->working)
        pthread_cond_wait(&lane->changed, &lane->mutex);
    return !lane->error || error_move(error, &lane->error);
}

bool lane_is_connected(Lane *lane)
{
    LOCK_SCOPE(&lane->mutex);
    return lane->db != NULL;
}

const LaneFault *lane_fault(const Lane *lane)
{
    return &lane->fault;
}
