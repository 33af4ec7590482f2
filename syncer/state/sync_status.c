#include "syncer/state/sync_status.h"

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "meta/check/resync.h"
#include "stream/events/point.h"

enum {
    RATE_WINDOW_MS = 5000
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
    SyncStatus *shared = g_new0(SyncStatus, 1);
    shared->label = g_strdup(label);
    shared->ddl_mark = ((uint64_t)g_random_int() << 24) + 1;
    pthread_mutex_init(&shared->mutex, NULL);
    clock_cond_init(&shared->changed);
    shared->first = shared->older = shared->newer = (Sample){.at_ms = clock_now_ms()};
    shared->warnings = warnings;
    shared->resyncs = resync_list_new();
    return shared;
}

void sync_status_free(SyncStatus *shared)
{
    pthread_cond_destroy(&shared->changed);
    pthread_mutex_destroy(&shared->mutex);
    binlog_point_clear(&shared->applied);
    binlog_point_clear(&shared->durable);
    binlog_point_clear(&shared->parked);
    g_free(shared->failed_position);
    g_free(shared->failed_sql);
    g_ptr_array_unref(shared->resyncs);
    g_free(shared->label);
    g_free(shared);
}

void sync_status_end_run(SyncStatus *shared)
{
    LOCK_SCOPE(&shared->mutex);
    shared->runs_ended++;
    pthread_cond_broadcast(&shared->changed);
}

void sync_status_set_reader(SyncStatus *shared, RelayReader *reader)
{
    LOCK_SCOPE(&shared->mutex);
    shared->reader = reader;
}

static void take_sample(SyncStatus *shared, int64_t now)
{
    if (now - shared->newer.at_ms >= RATE_WINDOW_MS) {
        shared->older = shared->newer;
        shared->newer = (Sample){now, shared->rows};
    }
}

void sync_status_set_applied(SyncStatus *shared, const BinlogPoint *applied, uint64_t new_rows)
{
    LOCK_SCOPE(&shared->mutex);
    binlog_point_copy(&shared->applied, applied);
    take_sample(shared, clock_now_ms());
    shared->rows += new_rows;
    pthread_cond_broadcast(&shared->changed);
}

void sync_status_count_rows(SyncStatus *shared, uint64_t rows)
{
    LOCK_SCOPE(&shared->mutex);
    take_sample(shared, clock_now_ms());
    shared->rows += rows;
}

void sync_status_count_ddl(SyncStatus *shared)
{
    LOCK_SCOPE(&shared->mutex);
    shared->ddl_mark++;
}

void sync_status_set_durable(SyncStatus *shared, const BinlogPoint *durable)
{
    LOCK_SCOPE(&shared->mutex);
    binlog_point_copy(&shared->durable, durable);
}

void sync_status_set_parked(SyncStatus *shared, const BinlogPoint *parked)
{
    LOCK_SCOPE(&shared->mutex);
    binlog_point_copy(&shared->parked, parked);
    pthread_cond_broadcast(&shared->changed);
}

void sync_status_set_failure(SyncStatus *shared, const BinlogPos *position, unsigned inner,
                             const char *sql)
{
    LOCK_SCOPE(&shared->mutex);
    g_free(shared->failed_position);
    g_free(shared->failed_sql);
    shared->failed_position = position ? binlog_pos_format(position) : NULL;
    shared->failed_inner = inner;
    shared->failed_sql = position ? g_strdup(sql ? sql : "") : NULL;
}

void sync_status_warn(SyncStatus *shared, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (warnings_add(shared->warnings, text))
        log_warn("%s: %s", shared->label, text);
}

void sync_status_pass_over(SyncStatus *shared, const char *what)
{
    log_warn("%s: not replicated: %s", shared->label, what);
    LOCK_SCOPE(&shared->mutex);
    shared->passed_over++;
}

void sync_status_wake_reader(SyncStatus *shared)
{
    LOCK_SCOPE(&shared->mutex);
    if (shared->reader)
        relay_reader_wake(shared->reader);
}

void sync_status_operators_changed(SyncStatus *shared)
{
    atomic_store(&shared->operators_changed, true);
    sync_status_wake_reader(shared);
}

bool sync_status_take_operators_changed(SyncStatus *shared)
{
    return atomic_load(&shared->operators_changed) &&
           atomic_exchange(&shared->operators_changed, false);
}

void sync_status_set_resyncs(SyncStatus *shared, GPtrArray *resyncs, int64_t began_us)
{
    LOCK_SCOPE(&shared->mutex);
    if (began_us < shared->resyncs_us)
        return;
    if (!resync_lists_agree(resyncs, shared->resyncs)) {
        atomic_store(&shared->resyncs_changed, true);
        if (shared->reader)
            relay_reader_wake(shared->reader);
    }
    g_ptr_array_unref(shared->resyncs);
    shared->resyncs = resync_list_copy(resyncs);
    shared->resyncs_us = began_us;
}

bool sync_status_take_resyncs_changed(SyncStatus *shared)
{
    return atomic_load(&shared->resyncs_changed) &&
           atomic_exchange(&shared->resyncs_changed, false);
}

static uint64_t rate_since(const SyncStatus *shared, Sample sample, int64_t now)
{
    return (shared->rows - sample.rows) * 1000 / (uint64_t)MAX(now - sample.at_ms, 1000);
}

/* point, or the start of the parked rows if that is earlier. */
static const BinlogPoint *held_back(const SyncStatus *shared, const BinlogPoint *point)
{
    bool parked_first =
        shared->parked.pos.file[0] && point->pos.file[0] && !point_reached(&shared->parked, point);
    return parked_first ? &shared->parked : point;
}

SyncerStatus sync_status_read(SyncStatus *shared)
{
    SyncerStatus status = {0};
    int64_t now = clock_now_ms();
    LOCK_SCOPE(&shared->mutex);
    take_sample(shared, now);
    binlog_point_copy(&status.applied, &shared->applied);
    binlog_point_copy(&status.oldest_unapplied, held_back(shared, &shared->applied));
    binlog_point_copy(&status.oldest_needed, held_back(shared, &shared->durable));
    status.change_mark = shared->ddl_mark + shared->rows;
    status.total_rows = shared->rows;
    status.total_rows_per_second = rate_since(shared, shared->first, now);
    status.recent_rows_per_second = rate_since(shared, shared->older, now);
    status.unreplicated_statements = shared->passed_over;
    status.warnings = strings_new();
    warnings_list(shared->warnings, status.warnings);
    status.resyncs = resync_list_copy(shared->resyncs);
    status.failed_position = g_strdup(shared->failed_position);
    status.failed_inner = shared->failed_inner;
    status.failed_sql = g_strdup(shared->failed_sql);
    return status;
}

static bool has_applied(const SyncStatus *shared, const BinlogPoint *goal)
{
    return point_reached(&shared->applied, goal) &&
           (!shared->parked.pos.file[0] || point_reached(&shared->parked, goal));
}

bool sync_status_wait_applied(SyncStatus *shared, const BinlogPoint *goal, int64_t timeout_ms)
{
    int64_t deadline = clock_now_ms() + timeout_ms;
    LOCK_SCOPE(&shared->mutex);
    uint64_t runs_ended = shared->runs_ended;
    while (!has_applied(shared, goal) && shared->runs_ended == runs_ended &&
           clock_wait_until(&shared->changed, &shared->mutex, deadline))
        continue;
    return has_applied(shared, goal);
}
