/* syncer/state/sync_status.h: what the running thread and all others tell each other. Callable from
 * any thread; its mutex is never held across I/O. */
#pragma once
#include "relay/reader.h"
#include "syncer/state/options.h"

typedef struct Board Board;
/* label names the subtask in the log, and is copied. warnings outlives the board. */
Board *board_new(const char *label, Warnings *warnings);
void board_free(Board *board);

void board_begin_run(Board *board);
void board_end_run(Board *board);
/* The reader to wake when operators change, or NULL. */
void board_set_reader(Board *board, RelayReader *reader);
void board_wake_reader(Board *board);

void board_set_applied(Board *board, const BinlogPoint *applied, uint64_t new_rows);
void board_count_rows(Board *board, uint64_t rows);
void board_count_ddl(Board *board);
/* The checkpoint on the target is at least there. */
void board_set_durable(Board *board, const BinlogPoint *durable);
/* Where the oldest rows that wait for a shard DDL begin; zeroed if none do. */
void board_set_parked(Board *board, const BinlogPoint *parked);
void board_set_failure(Board *board, const BinlogPos *position, unsigned inner, const char *sql);
/* Logs it once, and keeps it. Call it before the commit that passes its event. */
void board_warn(Board *board, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Logs and counts something that is not replicated. */
void board_pass_over(Board *board, const char *what);

void board_operators_changed(Board *board);
/* True once after each change. */
bool board_take_operators_changed(Board *board);

/* The task's list of Resync, from a read that began then. An earlier read than the last is ignored.
 */
void board_set_resyncs(Board *board, GPtrArray *resyncs, int64_t began_us);
/* True once after its tables or their stages have changed. */
bool board_take_resyncs_changed(Board *board);

void board_read(Board *board, SyncerStatus *status);
bool board_wait_applied(Board *board, const BinlogPoint *goal, int64_t timeout_ms);
