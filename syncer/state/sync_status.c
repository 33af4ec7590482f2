#include "syncer/state/sync_status.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "meta/check/resync.h"
#include "stream/events/point.h"

enum {
    RATE_WINDOW_MS = 5000,
};

typedef struct {
    int64_t at_ms;
    uint64_t rows;
} Sample;

struct SyncStatus {
    char *label;
    atomic_bool operators_changed;
    atomic_bool resyncs_changed;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    RelayReader *reader;
    uint64_t runs_ended;
    BinlogPoint applied;
    BinlogPoint durable;
    BinlogPoint parked;
    uint64_t rows;
    uint64_t ddl_mark; /* starts at random, and counts DDL */
    uint64_t passed_over;
    Sample first;
    Sample older; /* the recent rate is measured from here */
    Sample newer;
    Warnings *warnings;
    GPtrArray *resyncs;
    int64_t resyncs_us;
    char *failed_position;
    char *failed_sql;
    unsigned failed_inner;
};

SyncStatus *sync_status_new(const char *label, Warnings *warnings)
{
    SyncStatus *sync_status = g_new0(SyncStatus, 1);
    sync_status->label = g_strdup(label);
    sync_status->ddl_mark = ((uint64_t)g_random_int() << 24) + 1;
    pthread_mutex_init(&sync_status->mutex, NULL);
    clock_cond_init(&sync_status->changed);
    sync_status->first = sync_status->older = sync_status->newer =
        (Sample){.at_ms = clock_now_ms()};
    sync_status->warnings = warnings;
    sync_status->resyncs = resync_list_new();
    return sync_status;
}

void sync_status_free(SyncStatus *sync_status)
{
    pthread_cond_destroy(&sync_status->changed);
    pthread_mutex_destroy(&sync_status->mutex);
    binlog_point_clear(&sync_status->applied);
    binlog_point_clear(&sync_status->durable);
    binlog_point_clear(&sync_status->parked);
    g_free(sync_status->failed_position);
    g_free(sync_status->failed_sql);
    g_ptr_array_unref(sync_status->resyncs);
    g_free(sync_status->label);
    g_free(sync_status);
}

void sync_status_begin_run(SyncStatus *sync_status)
{
    sync_status_set_failure(sync_status, NULL, 0, NULL);
}

void sync_status_end_run(SyncStatus *sync_status)
{
    LOCK_SCOPE(&sync_status->mutex);
    sync_status->runs_ended++;
    pthread_cond_broadcast(&sync_status->changed);
}

void sync_status_set_reader(SyncStatus *sync_status, RelayReader *reader)
{
    LOCK_SCOPE(&sync_status->mutex);
    sync_status->reader = reader;
}

static void take_sample(SyncStatus *sync_status, int64_t now)
{
    if (now - sync_status->newer.at_ms >= RATE_WINDOW_MS) {
        sync_status->older = sync_status->newer;
        sync_status->newer = (Sample){now, sync_status->rows};
    }
}

void sync_status_set_applied(SyncStatus *sync_status, const BinlogPoint *applied, uint64_t new_rows)
{
    LOCK_SCOPE(&sync_status->mutex);
    binlog_point_copy(&sync_status->applied, applied);
    take_sample(sync_status, clock_now_ms());
    sync_status->rows += new_rows;
    pthread_cond_broadcast(&sync_status->changed);
}

void sync_status_count_rows(SyncStatus *sync_status, uint64_t rows)
{
    LOCK_SCOPE(&sync_status->mutex);
    take_sample(sync_status, clock_now_ms());
    sync_status->rows += rows;
}

void sync_status_count_ddl(SyncStatus *sync_status)
{
    LOCK_SCOPE(&sync_status->mutex);
    sync_status->ddl_mark++;
}

void sync_status_set_durable(SyncStatus *sync_status, const BinlogPoint *durable)
{
    LOCK_SCOPE(&sync_status->mutex);
    binlog_point_copy(&sync_status->durable, durable);
}

void sync_status_set_parked(SyncStatus *sync_status, const BinlogPoint *parked)
{
    LOCK_SCOPE(&sync_status->mutex);
    binlog_point_copy(&sync_status->parked, parked);
    pthread_cond_broadcast(&sync_status->changed);
}

void sync_status_set_failure(SyncStatus *sync_status, const BinlogPos *position, unsigned inner,
                             const char *sql)
{
    LOCK_SCOPE(&sync_status->mutex);
    g_free(sync_status->failed_position);
    g_free(sync_status->failed_sql);
    sync_status->failed_position = position ? binlog_pos_format(position) : NULL;
    sync_status->failed_inner = inner;
    sync_status->failed_sql = position ? g_strdup(sql ? sql : "") : NULL;
}

void sync_status_warn(SyncStatus *sync_status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (warnings_add(sync_status->warnings, text))
        log_warn("%s: %s", sync_status->label, text);
}

void sync_status_pass_over(SyncStatus *sync_status, const char *what)
{
    log_warn("%s: not replicated: %s", sync_status->label, what);
    LOCK_SCOPE(&sync_status->mutex);
    sync_status->passed_over++;
}

void sync_status_wake_reader(SyncStatus *sync_status)
{
    LOCK_SCOPE(&sync_status->mutex);
    if (sync_status->reader)
        relay_reader_wake(sync_status->reader);
}

void sync_status_operators_changed(SyncStatus *sync_status)
{
    atomic_store(&sync_status->operators_changed, true);
    sync_status_wake_reader(sync_status);
}

bool sync_status_take_operators_changed(SyncStatus *sync_status)
{
    return atomic_load(&sync_status->operators_changed) &&
           atomic_exchange(&sync_status->operators_changed, false);
}

void sync_status_set_resyncs(SyncStatus *sync_status, GPtrArray *resyncs, int64_t began_us)
{
    LOCK_SCOPE(&sync_status->mutex);
    if (began_us < sync_status->resyncs_us)
        return;
    if (!resync_lists_agree(resyncs, sync_status->resyncs)) {
        atomic_store(&sync_status->resyncs_changed, true);
        if (sync_status->reader)
            relay_reader_wake(sync_status->reader);
    }
    g_ptr_array_unref(sync_status->resyncs);
    sync_status->resyncs = resync_list_copy(resyncs);
    sync_status->resyncs_us = began_us;
}

bool sync_status_take_resyncs_changed(SyncStatus *sync_status)
{
    return atomic_load(&sync_status->resyncs_changed) &&
           atomic_exchange(&sync_status->resyncs_changed, false);
}

static uint64_t rate_since(const SyncStatus *sync_status, Sample sample, int64_t now)
{
    return (sync_status->rows - sample.rows) * 1000 / (uint64_t)MAX(now - sample.at_ms, 1000);
}

/* point, or the start of the parked rows if that is earlier. */
static const BinlogPoint *held_back(const SyncStatus *sync_status, const BinlogPoint *point)
{
    bool parked_first = sync_status->parked.pos.file[0] && point->pos.file[0] &&
                        !point_reached(&sync_status->parked, point);
    return parked_first ? &sync_status->parked : point;
}

void sync_status_read(SyncStatus *sync_status, SyncerStatus *status)
{
    int64_t now = clock_now_ms();
    LOCK_SCOPE(&sync_status->mutex);
    take_sample(sync_status, now);
    binlog_point_copy(&status->applied, &sync_status->applied);
    binlog_point_copy(&status->oldest_unapplied, held_back(sync_status, &sync_status->applied));
    binlog_point_copy(&status->oldest_needed, held_back(sync_status, &sync_status->durable));
    status->change_mark = sync_status->ddl_mark + sync_status->rows;
    status->total_rows = sync_status->rows;
    status->total_rows_per_second = rate_since(sync_status, sync_status->first, now);
    status->recent_rows_per_second = rate_since(sync_status, sync_status->older, now);
    status->unreplicated_statements = sync_status->passed_over;
    status->warnings = g_ptr_array_new_with_free_func(g_free);
    warnings_list(sync_status->warnings, status->warnings);
    status->resyncs = resync_list_copy(sync_status->resyncs);
    status->failed_position = g_strdup(sync_status->failed_position);
    status->failed_inner = sync_status->failed_inner;
    status->failed_sql = g_strdup(sync_status->failed_sql);
}

static bool has_applied(const SyncStatus *sync_status, const BinlogPoint *goal)
{
    return point_reached(&sync_status->applied, goal) &&
           (!sync_status->parked.pos.file[0] || point_reached(&sync_status->parked, goal));
}

bool sync_status_wait_applied(SyncStatus *sync_status, const BinlogPoint *goal, int64_t timeout_ms)
{
    int64_t deadline = clock_now_ms() + timeout_ms;
    LOCK_SCOPE(&sync_status->mutex);
    uint64_t runs_ended = sync_status->runs_ended;
    while (!has_applied(sync_status, goal) && sync_status->runs_ended == runs_ended &&
           clock_wait_until(&sync_status->changed, &sync_status->mutex, deadline))
        continue;
    return has_applied(sync_status, goal);
}
