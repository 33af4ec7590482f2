#include "loader/steps/lanes.h"

#include "lib/base/arena.h"
#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"
#include "lib/db/bulk.h"
#include "lib/db/quote.h"
#include "loader/steps/sink.h"
#include "relay/source/source.h"

enum {
    CHUNK_BYTES = 16 * 1024 * 1024,
    SHARED_CHUNK_BYTES = 2 * 1024 * 1024,
    HELD_BYTES = 3 * SHARED_CHUNK_BYTES, /* a chunk that turns out larger is streamed */
    PIECE_BYTES = 16 * 1024 * 1024,
    ROWS_PER_REPORT = 1000,
    THROTTLE_POLL_MS = 1000,
    ROWS_PER_QUEUE_CHECK = 16,
    QUEUE_CHECK_MS = 1000,
};

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    GPtrArray *idle; /* Db */
    bool broken;     /* a lane has failed, and may not give its reader back */
} ReaderPool;

typedef struct {
    CopyAttempt *attempt;
    Jobs *jobs;
    ReaderPool *readers; /* NULL for the keeper's lane */
    Db *reader;          /* NULL while it has none */
    unsigned number;     /* of its progress row */
    Sink *sink;
    pthread_mutex_t *control; /* guards both control connections while the lanes run */
    ThrottleAmount unpaid;
    ThrottleAmount allowance; /* how much may be unpaid */
    pthread_t thread;
    bool started;
    GError *error;
    const CopyJob *failed; /* the table that it was at, if any */
} CopyLane;

/* One chunk on its way. */
typedef struct {
    CopyJob *job;
    CopyChunk chunk;
    uint64_t bytes;
    uint64_t committed_bytes;
    uint64_t counted_bytes; /* for the throttle */
    int64_t next_check_ms;  /* for sessions that wait for its statement */
    bool is_in_the_way;
    bool has_warned;
} ChunkTransfer;

static bool takes_turns(const CopyAttempt *attempt)
{
    return attempt->snapshot->readers->len < attempt->threads;
}

uint64_t lanes_chunk_bytes(const CopyAttempt *attempt)
{
    return takes_turns(attempt) ? SHARED_CHUNK_BYTES : CHUNK_BYTES;
}

static Throttle *throttle_of(const CopyLane *lane)
{
    return lane->attempt->options->subtask.throttle;
}

/* Pays for the last chunk. Sets *admitted unless the round ends first, so that a throttle which
 * holds back for hours keeps no snapshot open. The keeper's tables are locked, so it never waits.
 */
static bool await_turn(CopyLane *lane, bool *admitted, GError **error)
{
    *admitted = !lane->readers;
    while (!*admitted) {
        if (!throttle_try(throttle_of(lane), THROTTLE_COPY, lane->unpaid, THROTTLE_POLL_MS,
                          admitted, lane->attempt->halt, error))
            return false;
        if (!*admitted && jobs_give_up_waiting(lane->jobs))
            break;
    }
    if (!*admitted || !lane->readers)
        throttle_charge(throttle_of(lane), lane->unpaid);
    lane->unpaid = (ThrottleAmount){0};
    lane->allowance = throttle_allowance(throttle_of(lane), THROTTLE_COPY);
    return true;
}

/* DDL that waits for a chunk's statement has all other users of the table wait behind it. The rest
 * of a short chunk is then read at full speed. A whole table could take hours, so it gives way. */
static bool check_queue(const CopyLane *lane, ChunkTransfer *transfer, GError **error)
{
    if (transfer->is_in_the_way || clock_now_ms() < transfer->next_check_ms)
        return true;
    LOCK_SCOPE(lane->control);
    if (!snapshot_find_queue(lane->attempt->snapshot, &transfer->job->table->name,
                             &transfer->is_in_the_way, error))
        return false;
    transfer->next_check_ms = clock_now_ms() + QUEUE_CHECK_MS;
    if (!transfer->is_in_the_way || transfer->job->key)
        return true;
    error_report(error, ERROR_NOT_READY,
                 "DDL or a lock on the source waits for the table, so the copy gives way");
    return error_set_hint(error, "the table starts again. It has no key to be cut by, so it needs "
                                 "a period with no DDL, FLUSH or LOCK TABLES");
}

/* A chunk is larger than the allowance only if its table cannot be cut, or the limit is new. */
static bool count_row(CopyLane *lane, ChunkTransfer *transfer, GError **error)
{
    lane->unpaid.rows++;
    lane->unpaid.bytes += transfer->bytes - transfer->counted_bytes;
    transfer->counted_bytes = transfer->bytes;
    if (lane->unpaid.rows % ROWS_PER_REPORT == 0)
        lane->allowance = throttle_allowance(throttle_of(lane), THROTTLE_COPY);
    if (!lane->readers || !lane->reader || transfer->is_in_the_way)
        return true;
    if (lane->unpaid.rows <= lane->allowance.rows && lane->unpaid.bytes <= lane->allowance.bytes)
        return lane->unpaid.rows % ROWS_PER_QUEUE_CHECK != 0 || check_queue(lane, transfer, error);
    bool admitted = false;
    while (!admitted && !transfer->is_in_the_way)
        if (!throttle_try(throttle_of(lane), THROTTLE_COPY, lane->unpaid, THROTTLE_POLL_MS,
                          &admitted, lane->attempt->halt, error) ||
            !check_queue(lane, transfer, error))
            return false;
    if (admitted)
        lane->unpaid = (ThrottleAmount){0};
    lane->allowance = throttle_allowance(throttle_of(lane), THROTTLE_COPY);
    return true;
}

/* All lanes' chunks together come to a second's worth. */
static uint64_t limit_rows(const CopyLane *lane, const CopyJob *job, uint64_t rows)
{
    uint64_t row_bytes = job->table->bytes / MAX(job->table->rows, 1);
    uint64_t most = throttle_allowance_in_rows(throttle_of(lane), THROTTLE_COPY, row_bytes);
    return CLAMP(most / lane->attempt->threads, 1, rows);
}

static bool take_reader(CopyLane *lane, GError **error)
{
    ReaderPool *readers = lane->readers;
    if (!readers)
        return true;
    LOCK_SCOPE(&readers->mutex);
    while (readers->idle->len == 0 && !readers->broken)
        pthread_cond_wait(&readers->returned, &readers->mutex);
    if (readers->broken)
        return error_set(error, ERROR_CANCELLED, "cancelled");
    lane->reader = g_ptr_array_steal_index(readers->idle, readers->idle->len - 1);
    return true;
}

/* A wait for the target must not keep the source's table locked against DDL. */
static bool return_reader(CopyLane *lane, GError **error)
{
    ReaderPool *readers = lane->readers;
    if (!readers || !snapshot_release_tables(lane->reader, error))
        return !readers;
    LOCK_SCOPE(&readers->mutex);
    g_ptr_array_add(readers->idle, g_steal_pointer(&lane->reader));
    pthread_cond_signal(&readers->returned);
    return true;
}

static void break_readers(ReaderPool *readers)
{
    LOCK_SCOPE(&readers->mutex);
    readers->broken = true;
    pthread_cond_broadcast(&readers->returned);
}

static DbStream *open_chunk(const CopyLane *lane, const ChunkTransfer *transfer, GError **error)
{
    const CopyJob *job = transfer->job;
    const char *where = lane->attempt->options->subtask.instance->copy.where;
    g_autoptr(GString) sql = g_string_new(row_format_statements(job->format)->select);
    range_key_append_from(sql, job->key, &job->table->name, &transfer->chunk.range);
    if (where)
        sql_append(sql, " AND (%s\n)", where);
    return db_stream_open(lane->reader, slice_of(sql->str, sql->len), error);
}

/* It is stored before the row can commit, as a resumed copy would not meet that row again. */
static bool warn_of_json_types(const CopyLane *lane, const CopyJob *job, GError **error)
{
    const CopyAttempt *attempt = lane->attempt;
    g_autofree char *label = table_name_format(&job->table->name);
    LOCK_SCOPE(lane->control);
    attempt_warn(attempt, 0, "%s: " WARNING_JSON_TYPES, label);
    return warnings_store(attempt->claim.warnings, attempt->target, error);
}

static bool write_row(CopyLane *lane, ChunkTransfer *transfer, const Slice *row, GError **error)
{
    const CopyJob *job = transfer->job;
    bool warns = !transfer->has_warned && row_format_loses_json_types(job->format, row);
    transfer->has_warned |= warns;
    if ((warns && !warn_of_json_types(lane, job, error)) ||
        !sink_add(lane->sink, job->format, row, error) || !count_row(lane, transfer, error))
        return false;
    if (++transfer->chunk.rows % ROWS_PER_REPORT == 0)
        meter_count_rows(lane->attempt->meter, job->gauge, ROWS_PER_REPORT);
    if (!job->piecemeal || !job->transactional ||
        transfer->bytes - transfer->committed_bytes < PIECE_BYTES)
        return true;
    g_autoptr(MetaWrites) mark = meta_writes_new();
    ledger_write_cut_short(lane->attempt->meta, &job->table->name, &transfer->chunk, 0, mark);
    transfer->committed_bytes = transfer->bytes;
    return sink_commit_piece(lane->sink, mark, error) && sink_begin(lane->sink, error);
}

static bool read_row(DbStream *stream, ChunkTransfer *transfer, const Slice **row, GError **error)
{
    bool read = db_stream_next(stream, row, error);
    transfer->bytes = db_stream_bytes(stream);
    if (!read)
        g_prefix_error(error, "source: ");
    return read;
}

/* The library ends each value with a NUL, and so does the copy. */
static Slice *copy_row(Arena *arena, const Slice *row, unsigned width)
{
    Slice *copy = arena_array(arena, Slice, width);
    for (unsigned i = 0; i < width; i++)
        if (row[i].data)
            copy[i] = slice_of(arena_string(arena, row[i]), row[i].size);
    return copy;
}

static bool pump_rows(CopyLane *lane, ChunkTransfer *transfer, GError **error)
{
    if (!sink_open_table(lane->sink, transfer->job->format, error) || !take_reader(lane, error))
        return false;
    g_autoptr(DbStream) stream = open_chunk(lane, transfer, error);
    if (!stream)
        return error_prefix(error, "source: ");
    transfer->next_check_ms = clock_now_ms() + QUEUE_CHECK_MS;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    size_t room = lane->readers && takes_turns(lane->attempt) ? HELD_BYTES : 0;
    const Slice *row = NULL;
    for (;;) {
        if (!read_row(stream, transfer, &row, error))
            return false;
        if (!row || transfer->bytes >= room || arena_used(arena) >= room)
            break;
        g_ptr_array_add(held, copy_row(arena, row, db_stream_columns(stream)));
    }
    bool is_read = !row;
    if (is_read)
        g_clear_pointer(&stream, db_stream_free);
    if (is_read && !return_reader(lane, error))
        return false;
    for (guint i = 0; i < held->len; i++)
        if (!write_row(lane, transfer, held->pdata[i], error))
            return false;
    while (row)
        if (!write_row(lane, transfer, row, error) || !read_row(stream, transfer, &row, error))
            return false;
    g_clear_pointer(&stream, db_stream_free);
    meter_count_rows(lane->attempt->meter, transfer->job->gauge,
                     transfer->chunk.rows % ROWS_PER_REPORT);
    return is_read || return_reader(lane, error);
}

/* A target with GTIDs refuses a transaction that also writes a table which cannot roll back. */
static bool copy_chunk(CopyLane *lane, ChunkTransfer *transfer, GError **error)
{
    const Meta *meta = lane->attempt->meta;
    const CopyJob *job = transfer->job;
    const CopyChunk *chunk = &transfer->chunk;
    const TableName *name = &job->table->name;
    if (!job->transactional)
        sink_count_ahead(lane->sink, name, chunk);
    if ((job->transactional && !sink_begin(lane->sink, error)) ||
        !pump_rows(lane, transfer, error) ||
        (!job->transactional && !(sink_flush(lane->sink, error) && sink_begin(lane->sink, error))))
        return false;
    sink_count_ahead(lane->sink, NULL, NULL);
    g_autoptr(MetaWrites) record = meta_writes_new();
    if (job->piecemeal) {
        ledger_write_cut_short(meta, name, chunk, 0, record);
        ledger_write_state(meta, name, ENTRY_COUNTED, record);
    } else {
        ledger_write_chunk(meta, name, chunk, record);
    }
    return sink_commit(lane->sink, record, error);
}

static bool cut_chunk(CopyLane *lane, ChunkTransfer *transfer, uint64_t rows, GError **error)
{
    CopyJob *job = transfer->job;
    if (!take_reader(lane, error) ||
        !range_key_cut(job->key, lane->reader, &job->table->name, limit_rows(lane, job, rows),
                       &transfer->chunk.range, error) ||
        !return_reader(lane, error))
        return false;
    jobs_end_cut(lane->jobs, job, &transfer->chunk);
    return true;
}

static bool end_table(const CopyLane *lane, CopyJob *job, GError **error)
{
    const Snapshot *snapshot = lane->attempt->snapshot;
    meter_finish_table(lane->attempt->meter, job->gauge);
    g_auto(BinlogPoint) end = {0};
    LOCK_SCOPE(lane->control);
    if (snapshot_has_point(snapshot) && !source_read_end(snapshot->control, &end, error))
        return false;
    job->read_by = end.pos;
    return true;
}

static bool copy_chunks(CopyLane *lane, GError **error)
{
    for (;;) {
        ChunkTransfer transfer = {0};
        uint64_t rows = 0;
        bool admitted = false;
        if (!await_turn(lane, &admitted, error))
            return false;
        CopyJob *job = transfer.job =
            admitted ? jobs_take(lane->jobs, &transfer.chunk, &rows) : NULL;
        if (!job)
            return true;
        bool copied = (rows == 0 || cut_chunk(lane, &transfer, rows, error)) &&
                      copy_chunk(lane, &transfer, error);
        bool is_last = copied && jobs_end_chunk(lane->jobs, job, &transfer.chunk, transfer.bytes);
        key_range_clear(&transfer.chunk.range);
        lane->failed = copied ? NULL : job;
        if (!copied || (is_last && !end_table(lane, job, error)))
            return false;
    }
}

static void *run_lane(void *data)
{
    CopyLane *lane = data;
    const CopyAttempt *attempt = lane->attempt;
    Fence fence = fence_for_lane(&attempt->checkpoint.fence, lane->number);
    g_autoptr(Sink) sink =
        sink_open(&attempt->options->subtask, fence, attempt->halt, &lane->error);
    lane->sink = sink;
    if (sink && lane->number == 1)
        meter_log(attempt->meter, "writing with %s",
                  sink_loads_data(sink) ? "LOAD DATA"
                                        : "INSERT, as the target allows no LOAD DATA LOCAL");
    if (sink && copy_chunks(lane, &lane->error) &&
        (lane->readers || db_exec(lane->reader, &lane->error, "UNLOCK TABLES")))
        return NULL;
    cancel_fire(attempt->halt);
    jobs_close(lane->jobs);
    if (lane->readers)
        break_readers(lane->readers);
    return NULL;
}

/* The first real failure counts; the cancellations are its echoes. */
static bool join_lanes(CopyLane *lanes, unsigned count, const CopyJob **failed, GError **error)
{
    g_autoptr(GError) cause = NULL;
    for (unsigned i = 0; i < count; i++) {
        if (lanes[i].started)
            pthread_join(lanes[i].thread, NULL);
        if (lanes[i].error && (!cause || error_is(cause, ERROR_CANCELLED))) {
            g_clear_error(&cause);
            cause = g_steal_pointer(&lanes[i].error);
            *failed = lanes[i].failed;
        }
        g_clear_error(&lanes[i].error);
    }
    return !cause || error_move(error, &cause);
}

bool lanes_run(CopyAttempt *attempt, Jobs *jobs, Jobs *kept, const CopyJob **failed, GError **error)
{
    Snapshot *snapshot = attempt->snapshot;
    unsigned count = attempt->threads + (snapshot->keeper != NULL);
    g_autofree CopyLane *lanes = g_new0(CopyLane, count);
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    g_ptr_array_extend(idle, snapshot->readers, NULL, NULL);
    ReaderPool readers = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, idle, false};
    pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
    for (unsigned i = 0; i < count; i++) {
        bool keeps = i == attempt->threads;
        lanes[i] = (CopyLane){.attempt = attempt,
                              .jobs = keeps ? kept : jobs,
                              .readers = keeps ? NULL : &readers,
                              .reader = keeps ? snapshot->keeper : NULL,
                              .control = &control,
                              .number = i + 1};
        lanes[i].started = thread_start(&lanes[i].thread, run_lane, &lanes[i], &lanes[i].error);
        if (!lanes[i].started)
            cancel_fire(attempt->halt);
    }
    bool copied = join_lanes(lanes, count, failed, error);
    g_clear_pointer(&snapshot->keeper, db_close);
    return copied;
}
