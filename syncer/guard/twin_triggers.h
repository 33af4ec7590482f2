/* What a source's trigger writes is in the binlog, so the same trigger on the target, as a plain
 * mysqldump leaves it, would do its work twice. Any thread. */
#pragma once
#include "lib/config/task.h"
#include "lib/db/db.h"

#define TWIN_TRIGGERS_ITEM "target_trigger"

/* Whether the task file names that item. Ignoring all prechecks does not allow it. */
bool twin_triggers_are_allowed(const TaskConfig *task);
/* Whether that schema has a trigger of that name, which the account need not be allowed to see. */
bool trigger_exists(Db *db, const char *schema, const char *name, bool *found, GError **error);
/* Makes the error. Returns false. */
bool twin_triggers_refuse(const TableName *routed, const char *trigger, GError **error);
/* ERROR_TWIN_TRIGGER if routed on the target has a trigger that name on the source has too, by its
 * name or by its text. It connects to the source only if the target's table has triggers. */
bool twin_triggers_check(const DbConfig *source, const TableName *name, Db *target,
                         const TableName *routed, Cancel *cancel, GError **error);
