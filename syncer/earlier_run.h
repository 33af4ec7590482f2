/* syncer/earlier_run.h: what --remove-meta takes from the target. Both calls run inside a claim's
 * transaction, on its thread. */
#pragma once
#include "lib/config/task.h"
#include "syncer/meta.h"

/* All that is stored under meta's name but its progress rows, which the claim writes anew. */
bool earlier_run_remove(const Meta *meta, Db *db, GError **error);
/* The state of the sources that the file no longer lists, unless one is still running. No claim
 * of theirs will come, and a shard lock would wait for them for ever. */
bool earlier_run_remove_departed(const Meta *meta, Db *db, const TaskConfig *task,
                                 const char *run_id, GError **error);
