/* Reads where DM left a task. DM's table is never written. */
#pragma once
#include "lib/binlog/position.h"
#include "meta/schema/meta.h"

/* Fills *point, which is zeroed, from the global row of <task>_syncer_checkpoint, if there is one
 * and it is not disowned. DM may have applied some of what follows. */
bool dm_checkpoint_read(const Meta *meta, Db *db, const char *task, const char *source_id,
                        BinlogPoint *point, GError **error);
