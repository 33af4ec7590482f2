/* What a session does about the task's resyncs between two transactions: it learns of them, and
 * swaps in the tables that have been built. The session's thread calls these.
 */
#pragma once
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

/* At the session's start. */
bool resync_watch_open(SyncContext *sync, GError **error);
/* Reads the records again. Nothing is in flight. */
bool resync_watch_reload(SyncContext *sync, GError **error);
/* Cheap enough for every transaction. If it is true, drain the pipeline and call the next. */
bool resync_watch_is_due(SyncContext *sync);
bool resync_watch_tend(SyncContext *sync, GError **error);

/* The changes from first on are one event's. Marks them as tolerant if their table is being
 * repaired, or is linked by foreign keys to such a table and has had a change refused for that. */
void resync_watch_mark_rows(SyncContext *sync, GArray *changes, guint first);
typedef enum {
    FAILED_AT_EVENT,
    FAILED_IN_BATCH,
    FAILED_ELSEWHERE,
} FailurePlace;
/* When a session has failed: whether a resync may get the next one past the cause. */
bool resync_watch_tries_again(SyncContext *sync, FailurePlace place, const GError *cause);

/* A target table's name as its record has it. */
TableName *resync_watch_name(const SyncContext *sync, const TableName *routed);
/* Asks for the table's repair. The writes are to commit with the rows that are being read. */
void resync_watch_request(const SyncContext *sync, const TargetTable *table, const char *reason,
                          MetaWrites *writes);
