/* The target tables that the cluster's other tasks write, where the target's record of writers
 * lacks them: such a task has not run since it was upgraded, or keeps its records where this task's
 * account cannot read them. */
#pragma once
#include "master/task/stored_task.h"

/* Where the task and another write one table and cannot read each other's meta schemas, copies the
 * records of each into the other's. Call it once the task has listed its tables. */
bool shared_tables_exchange_records(Store *store, const TaskConfig *task, Cancel *cancel,
                                    GError **error);

/* From a table's label to the name of one such task. It asks those tasks' sources. */
GHashTable *shared_tables_find(Store *store, const TaskConfig *task, Cancel *cancel,
                               GError **error);
