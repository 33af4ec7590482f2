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

struct Board {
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

Board *board_new(const char *label, Warnings *warnings)
{
    Board *board = g_new0(Board, 1);
    board->label = g_strdup(label);
    board->ddl_mark = ((uint64_t)g_random_int() << 24) + 1;
    pthread_mutex_init(&board->mutex, NULL);
    clock_cond_init(&board->changed);
    board->first = board->older = board->newer = (Sample){.at_ms = clock_now_ms()};
    board->warnings = warnings;
    board->resyncs = resync_list_new();
    return board;
}

void board_free(Board *board)
{
    pthread_cond_destroy(&board->changed);
    pthread_mutex_destroy(&board->mutex);
    binlog_point_clear(&board->applied);
    binlog_point_clear(&board->durable);
    binlog_point_clear(&board->parked);
    g_free(board->failed_position);
    g_free(board->failed_sql);
    g_ptr_array_unref(board->resyncs);
    g_free(board->label);
    g_free(board);
}

void board_begin_run(Board *board)
{
    board_set_failure(board, NULL, 0, NULL);
}

void board_end_run(Board *board)
{
    LOCK_SCOPE(&board->mutex);
    board->runs_ended++;
    pthread_cond_broadcast(&board->changed);
}

void board_set_reader(Board *board, RelayReader *reader)
{
    LOCK_SCOPE(&board->mutex);
    board->reader = reader;
}

static void take_sample(Board *board, int64_t now)
{
    if (now - board->newer.at_ms >= RATE_WINDOW_MS) {
        board->older = board->newer;
        board->newer = (Sample){now, board->rows};
    }
}

void board_set_applied(Board *board, const BinlogPoint *applied, uint64_t new_rows)
{
    LOCK_SCOPE(&board->mutex);
    binlog_point_copy(&board->applied, applied);
    take_sample(board, clock_now_ms());
    board->rows += new_rows;
    pthread_cond_broadcast(&board->changed);
}

void board_count_rows(Board *board, uint64_t rows)
{
    LOCK_SCOPE(&board->mutex);
    take_sample(board, clock_now_ms());
    board->rows += rows;
}

void board_count_ddl(Board *board)
{
    LOCK_SCOPE(&board->mutex);
    board->ddl_mark++;
}

void board_set_durable(Board *board, const BinlogPoint *durable)
{
    LOCK_SCOPE(&board->mutex);
    binlog_point_copy(&board->durable, durable);
}

void board_set_parked(Board *board, const BinlogPoint *parked)
{
    LOCK_SCOPE(&board->mutex);
    binlog_point_copy(&board->parked, parked);
    pthread_cond_broadcast(&board->changed);
}

void board_set_failure(Board *board, const BinlogPos *position, unsigned inner, const char *sql)
{
    LOCK_SCOPE(&board->mutex);
    g_free(board->failed_position);
    g_free(board->failed_sql);
    board->failed_position = position ? binlog_pos_format(position) : NULL;
    board->failed_inner = inner;
    board->failed_sql = position ? g_strdup(sql ? sql : "") : NULL;
}

void board_warn(Board *board, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (warnings_add(board->warnings, text))
        log_warn("%s: %s", board->label, text);
}

void board_pass_over(Board *board, const char *what)
{
    log_warn("%s: not replicated: %s", board->label, what);
    LOCK_SCOPE(&board->mutex);
    board->passed_over++;
}

void board_wake_reader(Board *board)
{
    LOCK_SCOPE(&board->mutex);
    if (board->reader)
        relay_reader_wake(board->reader);
}

void board_operators_changed(Board *board)
{
    atomic_store(&board->operators_changed, true);
    board_wake_reader(board);
}

bool board_take_operators_changed(Board *board)
{
    return atomic_load(&board->operators_changed) &&
           atomic_exchange(&board->operators_changed, false);
}

void board_set_resyncs(Board *board, GPtrArray *resyncs, int64_t began_us)
{
    LOCK_SCOPE(&board->mutex);
    if (began_us < board->resyncs_us)
        return;
    if (!resync_lists_agree(resyncs, board->resyncs)) {
        atomic_store(&board->resyncs_changed, true);
        if (board->reader)
            relay_reader_wake(board->reader);
    }
    g_ptr_array_unref(board->resyncs);
    board->resyncs = resync_list_copy(resyncs);
    board->resyncs_us = began_us;
}

bool board_take_resyncs_changed(Board *board)
{
    return atomic_load(&board->resyncs_changed) && atomic_exchange(&board->resyncs_changed, false);
}

static uint64_t rate_since(const Board *board, Sample sample, int64_t now)
{
    return (board->rows - sample.rows) * 1000 / (uint64_t)MAX(now - sample.at_ms, 1000);
}

/* point, or the start of the parked rows if that is earlier. */
static const BinlogPoint *held_back(const Board *board, const BinlogPoint *point)
{
    bool parked_first =
        board->parked.pos.file[0] && point->pos.file[0] && !point_reached(&board->parked, point);
    return parked_first ? &board->parked : point;
}

void board_read(Board *board, SyncerStatus *status)
{
    int64_t now = clock_now_ms();
    LOCK_SCOPE(&board->mutex);
    take_sample(board, now);
    binlog_point_copy(&status->applied, &board->applied);
    binlog_point_copy(&status->oldest_unapplied, held_back(board, &board->applied));
    binlog_point_copy(&status->oldest_needed, held_back(board, &board->durable));
    status->change_mark = board->ddl_mark + board->rows;
    status->total_rows = board->rows;
    status->total_rows_per_second = rate_since(board, board->first, now);
    status->recent_rows_per_second = rate_since(board, board->older, now);
    status->unreplicated_statements = board->passed_over;
    status->warnings = g_ptr_array_new_with_free_func(g_free);
    warnings_list(board->warnings, status->warnings);
    status->resyncs = resync_list_copy(board->resyncs);
    status->failed_position = g_strdup(board->failed_position);
    status->failed_inner = board->failed_inner;
    status->failed_sql = g_strdup(board->failed_sql);
}

static bool has_applied(const Board *board, const BinlogPoint *goal)
{
    return point_reached(&board->applied, goal) &&
           (!board->parked.pos.file[0] || point_reached(&board->parked, goal));
}

bool board_wait_applied(Board *board, const BinlogPoint *goal, int64_t timeout_ms)
{
    int64_t deadline = clock_now_ms() + timeout_ms;
    LOCK_SCOPE(&board->mutex);
    uint64_t runs_ended = board->runs_ended;
    while (!has_applied(board, goal) && board->runs_ended == runs_ended &&
           clock_wait_until(&board->changed, &board->mutex, deadline))
        continue;
    return has_applied(board, goal);
}
