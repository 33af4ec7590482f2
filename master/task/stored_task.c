#include "master/task/stored_task.h"

#include "lib/base/error.h"
#include "master/schedule/job.h"

char *stored_task_run_id(const Cluster *cluster, const char *name)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks)
        if (g_str_equal(subtask->task, name))
            g_checksum_update(sum, (const guchar *)subtask->run_id, -1);
    return g_strdup(g_checksum_get_string(sum));
}

static void free_source(void *source)
{
    if (source)
        source_config_free(source);
}

StoredTask *stored_task_new(const Cluster *cluster, const char *name, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, name, NULL, 0, error);
    if (!jobs)
        return NULL;
    const Job *first = g_ptr_array_index(jobs, 0);
    const char *text = cluster_subtask(cluster, first->subject->source, name)->config;
    g_autoptr(StoredTask) task = g_new0(StoredTask, 1);
    task->sources = g_ptr_array_new_with_free_func(free_source);
    task->run_id = stored_task_run_id(cluster, name);
    task->config = task_config_parse(slice_of_string(text), name, error);
    if (!task->config)
        return NULL;
    task->accounts = g_new0(const DbConfig *, task->config->instances->len);
    for (guint i = 0; i < task->config->instances->len; i++) {
        const char *id = ((const InstanceConfig *)task->config->instances->pdata[i])->source_id;
        SourceConfig *source = NULL;
        if (cluster_subtask(cluster, id, name)) {
            source = source_config_parse(slice_of_string(cluster_source(cluster, id)->config), id,
                                         error);
            if (!source)
                return NULL;
            task_config_apply_source(task->config, source);
            task->accounts[i] = &source->from;
        }
        g_ptr_array_add(task->sources, source);
    }
    return g_steal_pointer(&task);
}

bool stored_task_check_whole(const StoredTask *task, GError **error)
{
    for (guint i = 0; i < task->sources->len; i++) {
        if (task->accounts[i])
            continue;
        const InstanceConfig *instance = g_ptr_array_index(task->config->instances, i);
        error_report(error, ERROR_NOT_RUNNING, "task %s is not started on source %s",
                     task->config->name, instance->source_id);
        return error_set_hint(error, "start it there, as a merged table needs all its sources");
    }
    return true;
}

void stored_task_free(StoredTask *task)
{
    task_config_free(task->config);
    g_ptr_array_unref(task->sources);
    g_free(task->run_id);
    g_free(task->accounts);
    g_free(task);
}
