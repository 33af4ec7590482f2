/* A started task with its sources, parsed from the store as of one moment. It owns its memory and
 * never changes, so threads may share it. */
#pragma once
#include "lib/config/task.h"
#include "master/store/cluster.h"

typedef struct {
    TaskConfig *config;
    GPtrArray *sources;        /* SourceConfig, by instance; NULL where the task is not started */
    const DbConfig **accounts; /* theirs, likewise */
    char *run_id;              /* stands for the runs of all its subtasks */
} StoredTask;

StoredTask *stored_task_new(const Cluster *cluster, const char *name, GError **error);
void stored_task_free(StoredTask *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredTask, stored_task_free)

/* Fails unless the task is started on all its sources. */
bool stored_task_check_whole(const StoredTask *task, GError **error);
/* StoredTask.run_id, for less work. */
char *stored_task_run_id(const Cluster *cluster, const char *name);
