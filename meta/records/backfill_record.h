/* The row on the target that says that a subtask may have new tables. update-task writes it before
 * the master stores the new file, and it is removed in the transaction that ends their backfill. As
 * it is on the target, it also outlasts stop-task. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* Owns its strings. Zeroed if there is no row. */
typedef struct {
    char *previous; /* the task file before the update, with no passwords */
    char *begun;    /* the file, likewise, under which the copy has begun; else NULL */
    char *run_id;
} BackfillRecord;

/* Under it, a record's previous is the file that the subtask's run has reached. */
Meta *backfill_baseline_meta(const TaskConfig *task, const char *source_id);

/* Fills *record, which is zeroed. */
bool backfill_record_read(const Meta *meta, Db *db, BackfillRecord *record, GError **error);
void backfill_record_clear(BackfillRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BackfillRecord, backfill_record_clear)

bool backfill_record_write(const Meta *meta, Db *db, const BackfillRecord *record, GError **error);
void backfill_record_delete(const Meta *meta, MetaWrites *writes);

/* For a subtask that runs under file. False also for an update that the master never stored. */
bool backfill_record_is_due(const BackfillRecord *record, const char *file);
