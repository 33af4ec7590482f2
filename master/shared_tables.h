/* master/shared_tables.h: the target tables that the cluster's other tasks write, where the
 * target's record of writers lacks them: such a task has not run since it was upgraded, or keeps
 * its records where this task's account cannot read them. */
#pragma once
#include "master/stored_task.h"

/* From a table's label to the name of one such task. It asks those tasks' sources. */
GHashTable *shared_tables_find(Store *store, const TaskConfig *task, Cancel *cancel,
                               GError **error);
