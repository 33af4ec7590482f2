/* What the running thread and all others tell each other. Callable from any thread; its mutex is
 * never held across I/O. */
#pragma once
#include "relay/read/reader.h"
#include "syncer/state/options.h"

typedef struct SyncStatus SyncStatus;
/* label names the subtask in the log, and is copied. warnings outlives it. */
SyncStatus *sync_status_new(const char *label, Warnings *warnings);
void sync_status_free(SyncStatus *shared);

void sync_status_end_run(SyncStatus *shared);
/* The reader to wake when operators change, or NULL. */
void sync_status_set_reader(SyncStatus *shared, RelayReader *reader);
void sync_status_wake_reader(SyncStatus *shared);

void sync_status_set_applied(SyncStatus *shared, const BinlogPoint *applied, uint64_t new_rows);
void sync_status_count_rows(SyncStatus *shared, uint64_t rows);
void sync_status_count_ddl(SyncStatus *shared);
/* The checkpoint on the target is at least there. */
void sync_status_set_durable(SyncStatus *shared, const BinlogPoint *durable);
/* Where the oldest rows that wait for a shard DDL begin; zeroed if none do. */
void sync_status_set_parked(SyncStatus *shared, const BinlogPoint *parked);
void sync_status_set_failure(SyncStatus *shared, const BinlogPos *position, unsigned inner,
                             const char *sql);
/* Logs it once, and keeps it. Call it before the commit that passes its event. */
void sync_status_warn(SyncStatus *shared, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Logs and counts something that is not replicated. */
void sync_status_pass_over(SyncStatus *shared, const char *what);

void sync_status_operators_changed(SyncStatus *shared);
/* True once after each change. */
bool sync_status_take_operators_changed(SyncStatus *shared);

/* The task's list of Resync, from a read that began then. An earlier read than the last is ignored.
 */
void sync_status_set_resyncs(SyncStatus *shared, GPtrArray *resyncs, int64_t began_us);
/* True once after its tables or their stages have changed. */
bool sync_status_take_resyncs_changed(SyncStatus *shared);

SyncerStatus sync_status_read(SyncStatus *shared);
bool sync_status_wait_applied(SyncStatus *shared, const BinlogPoint *goal, int64_t timeout_ms);
