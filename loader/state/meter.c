#include "loader/state/meter.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"

enum {
    KEPT_WARNINGS = 20, /* the log has them all */
};

/* An estimate that turns out too low must not make a table look finished. */
static const double ALMOST = 0.99;

typedef struct {
    uint64_t rows;
    uint64_t bytes;
    uint64_t copied;
    bool done;
} TableProgress;

struct Meter {
    char *label;
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    GArray *gauges;
    GPtrArray *warnings;
    uint64_t left_out;
    BinlogPoint snapshot;
    uint64_t earlier_rows; /* what earlier attempts copied */
    uint64_t earlier_bytes;
    int64_t started;
    int64_t finished_at;
    bool finished;
    bool finish_is_recalled;
    LoaderStatus stored; /* only its counts, and only while there are no gauges */
};

Meter *meter_new(const char *label)
{
    Meter *meter = g_new0(Meter, 1);
    meter->label = g_strdup(label);
    pthread_mutex_init(&meter->mutex, NULL);
    clock_cond_init(&meter->ended);
    meter->gauges = ARRAY_OF(TableProgress);
    meter->warnings = strings_new();
    return meter;
}

void meter_free(Meter *meter)
{
    binlog_point_clear(&meter->snapshot);
    g_ptr_array_unref(meter->warnings);
    g_array_unref(meter->gauges);
    pthread_cond_destroy(&meter->ended);
    pthread_mutex_destroy(&meter->mutex);
    g_free(meter->label);
    g_free(meter);
}

void meter_begin_attempt(Meter *meter)
{
    LOCK_SCOPE(&meter->mutex);
    g_ptr_array_set_size(meter->warnings, 0);
    meter->left_out = 0;
}

void meter_begin_rows(Meter *meter, const BinlogPoint *snapshot, int64_t now)
{
    LOCK_SCOPE(&meter->mutex);
    g_array_set_size(meter->gauges, 0);
    meter->stored = (LoaderStatus){0};
    binlog_point_copy(&meter->snapshot, snapshot);
    meter->earlier_rows = meter->earlier_bytes = 0;
    meter->started = now;
}

static uint64_t finished_bytes(const TableProgress *gauge)
{
    if (gauge->done)
        return gauge->bytes;
    double share = MIN((double)gauge->copied / (double)MAX(gauge->rows, 1), ALMOST);
    return (uint64_t)(share * (double)gauge->bytes);
}

unsigned meter_add_table(Meter *meter, uint64_t rows, uint64_t bytes, uint64_t copied, bool done)
{
    TableProgress gauge = {rows, bytes, copied, done};
    LOCK_SCOPE(&meter->mutex);
    meter->earlier_rows += copied;
    meter->earlier_bytes += finished_bytes(&gauge);
    return g_array_append_val(meter->gauges, gauge)->len - 1;
}

void meter_count_rows(Meter *meter, unsigned table, uint64_t rows)
{
    LOCK_SCOPE(&meter->mutex);
    g_array_index(meter->gauges, TableProgress, table).copied += rows;
}

void meter_finish_table(Meter *meter, unsigned table)
{
    LOCK_SCOPE(&meter->mutex);
    g_array_index(meter->gauges, TableProgress, table).done = true;
}

void meter_finish(Meter *meter, int64_t now)
{
    LOCK_SCOPE(&meter->mutex);
    meter->finished = true;
    meter->finished_at = now;
    pthread_cond_broadcast(&meter->ended);
}

void meter_set_stored(Meter *meter, const LoaderStatus *stored)
{
    /* Only the sum of the tables' sizes is stored, so the share is that of the rows. */
    TableProgress all = {stored->total_rows, stored->total_bytes, stored->finished_rows,
                         stored->finished_tables >= stored->total_tables};
    LOCK_SCOPE(&meter->mutex);
    g_array_set_size(meter->gauges, 0);
    binlog_point_copy(&meter->snapshot, &stored->snapshot);
    meter->stored = (LoaderStatus){.finished_tables = stored->finished_tables,
                                   .total_tables = stored->total_tables,
                                   .finished_rows = all.copied,
                                   .total_rows = MAX(all.rows, all.copied),
                                   .finished_bytes = finished_bytes(&all),
                                   .total_bytes = all.bytes};
    meter->earlier_rows = meter->stored.finished_rows;
    meter->earlier_bytes = meter->stored.finished_bytes;
}

void meter_recall_finish(Meter *meter)
{
    LOCK_SCOPE(&meter->mutex);
    meter->finish_is_recalled |= !meter->finished;
    meter->finished = true;
    pthread_cond_broadcast(&meter->ended);
}

void meter_forget_recalled_finish(Meter *meter)
{
    LOCK_SCOPE(&meter->mutex);
    meter->finished &= !meter->finish_is_recalled;
    meter->finish_is_recalled = false;
}

void meter_reopen(Meter *meter)
{
    LOCK_SCOPE(&meter->mutex);
    meter->finished = false;
}

void meter_warn(Meter *meter, uint64_t left_out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    log_warn("%s: %s", meter->label, text);
    LOCK_SCOPE(&meter->mutex);
    meter->left_out += left_out;
    if (meter->warnings->len < KEPT_WARNINGS)
        g_ptr_array_add(meter->warnings, g_utf8_make_valid(text, -1));
    else if (meter->warnings->len == KEPT_WARNINGS)
        g_ptr_array_add(meter->warnings, g_strdup("more warnings are in the worker's log"));
}

void meter_log(const Meter *meter, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    log_info("%s: %s", meter->label, text);
}

LoaderStatus meter_read(Meter *meter, int64_t now)
{
    LOCK_SCOPE(&meter->mutex);
    LoaderStatus status = meter->stored;
    status.finished = meter->finished;
    binlog_point_copy(&status.snapshot, &meter->snapshot);
    status.total_tables += meter->gauges->len;
    FOR_EACH_ELEMENT (const TableProgress, gauge, meter->gauges) {
        status.finished_tables += gauge->done;
        status.finished_rows += gauge->copied;
        status.total_rows += gauge->done ? gauge->copied : MAX(gauge->rows, gauge->copied);
        status.finished_bytes += finished_bytes(gauge);
        status.total_bytes += gauge->bytes;
    }
    uint64_t elapsed =
        (uint64_t)MAX((meter->finished ? meter->finished_at : now) - meter->started, 1);
    status.rows_per_second = (status.finished_rows - meter->earlier_rows) * 1000 / elapsed;
    status.bytes_per_second = (status.finished_bytes - meter->earlier_bytes) * 1000 / elapsed;
    status.seconds_left = meter->finished ? 0 : -1;
    if (status.bytes_per_second > 0)
        status.seconds_left =
            (int64_t)((status.total_bytes - status.finished_bytes) / status.bytes_per_second);
    status.objects_left_out = meter->left_out;
    status.warnings = strings_new();
    for (guint i = 0; i < meter->warnings->len; i++)
        g_ptr_array_add(status.warnings, g_strdup(meter->warnings->pdata[i]));
    return status;
}

bool meter_wait_finished(Meter *meter, int64_t timeout)
{
    int64_t deadline = clock_now_ms() + timeout;
    LOCK_SCOPE(&meter->mutex);
    while (!meter->finished && clock_wait_until(&meter->ended, &meter->mutex, deadline))
        continue;
    return meter->finished;
}

void loader_status_clear(LoaderStatus *status)
{
    binlog_point_clear(&status->snapshot);
    g_clear_pointer(&status->warnings, g_ptr_array_unref);
}
