/* Takes a subtask's state from the target, for --remove-meta or when a secondary syncer ends. The
 * first two calls run inside a claim's transaction, on its thread. */
#pragma once
#include "lib/config/task.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* All that is stored under meta's name but its progress rows, which the claim writes anew. */
bool earlier_run_remove(const Meta *meta, Db *db, GError **error);
/* The state of the sources that the file no longer lists, unless one is still running. No claim
 * of theirs will come, and a shard lock would wait for them for ever. */
bool earlier_run_remove_departed(const Meta *meta, Db *db, const TaskConfig *task,
                                 const char *run_id, GError **error);

/* All that a secondary syncer has stored under meta's name, its progress rows too. */
void secondary_state_remove(const Meta *meta, MetaWrites *writes);
/* The same, but its definitions, kept events, operators and copy ledger pass to source_id. */
void secondary_state_move(const Meta *from, const char *source_id, MetaWrites *writes);
