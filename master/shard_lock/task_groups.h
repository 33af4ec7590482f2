/* A task's merged tables, as the master reads them from the task's target. The master keeps nothing
 * about locks, so none is lost with it. One thread uses a TaskGroups. */
#pragma once
#include "lib/config/task.h"
#include "master/store/cluster.h"
#include "shard/model/group_store.h"

typedef struct {
    TaskConfig *config;
    Meta *meta;
    GroupStore store; /* has no db if the task takes no locks */
} TaskGroups;

/* file is the task's, as it is stored. */
TaskGroups *task_groups_open(const char *file, const char *task, Cancel *cancel, GError **error);
void task_groups_free(TaskGroups *groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskGroups, task_groups_free)

/* As group_store_list for any source, and empty if nothing has been stored yet. */
GPtrArray *task_groups_list(const TaskGroups *groups, GroupChoice choice, GError **error);

/* Changes a group, or refuses. */
typedef bool (*GroupEdit)(Group *group, void *data, GError **error);
/* Loads, edits and saves the group under the task's lock. Returns the result. */
Group *task_groups_update(const TaskGroups *groups, const TableName *target, GroupEdit edit,
                          void *data, GError **error);
