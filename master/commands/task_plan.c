#include "master/commands/task_plan.h"

#include "lib/base/error.h"
#include "master/task/start_time.h"

/* The jobs that the request selects among all that the file describes. */
static GPtrArray *select_jobs(const Cluster *cluster, const TaskConfig *task,
                              const TaskRequest *request, GError **error)
{
    g_autoptr(GPtrArray) planned = g_ptr_array_new();
    FOR_EACH (const InstanceConfig, instance, task->instances) {
        if (!cluster_source(cluster, instance->source_id)) {
            error_report(error, ERROR_NOT_FOUND, "source %s of task %s does not exist",
                         instance->source_id, task->name);
            error_set_hint(error, "run operate-source create with its file first");
            return NULL;
        }
        Pb__SubtaskSpec *subtask = message_new(cluster->arena, &pb__subtask_spec__descriptor);
        subtask->task = task->name;
        subtask->source = instance->source_id;
        g_ptr_array_add(planned, subtask);
    }
    Cluster as_planned = *cluster;
    as_planned.subtasks = planned;
    return jobs_select(&as_planned, task->name, request->selectors, request->selector_count, error);
}

/* A worker that does not answer may hold it. */
static bool relay_may_hold(void *worker, const char *name, Cancel *cancel)
{
    Job *job = worker;
    Pb__Subject subject = PB__SUBJECT__INIT;
    subject.source = job->subject->source;
    Pb__RelayFileRequest request = PB__RELAY_FILE_REQUEST__INIT;
    request.subject = &subject;
    request.name = (char *)name;
    job->cancel = cancel;
    g_autoptr(GError) cause = NULL;
    return job_call(job, "FindRelayFile", &request, JOB_QUICK_MS, &cause) ||
           !error_is(cause, ERROR_NOT_FOUND);
}

static bool add_source(TaskPlan *plan, const Pb__SourceSpec *spec, Job *job, const char *start_time,
                       Cancel *cancel, GError **error)
{
    SourceConfig *config = source_config_parse(slice_of_string(spec->config), spec->id, error);
    if (!config)
        return false;
    g_ptr_array_add(plan->source_configs, config);
    task_config_apply_source(plan->task, config);
    PrecheckSource source = {.config = config,
                             .instance = task_config_instance(plan->task, spec->id),
                             .relay_may_hold = relay_may_hold,
                             .worker = job};
    if (*start_time &&
        !start_time_resolve(start_time, plan->task, config, cancel, &source.start_time, error))
        return false;
    g_array_append_val(plan->sources, source);
    return true;
}

TaskPlan *task_plan_new(RpcCall *call, const Cluster *cluster, const TaskRequest *request,
                        GError **error)
{
    g_autoptr(TaskPlan) plan = g_new0(TaskPlan, 1);
    plan->sources = ARRAY_OF(PrecheckSource);
    plan->source_configs = POINTERS_FREED_BY(source_config_free);
    const char *origin = *request->file_name ? request->file_name : "task file";
    plan->task = task_config_parse_with_key(slice_of_string(request->text), origin,
                                            api_master(call)->key, error);
    plan->text = plan->task ? api_storable_text(call, request->text, origin, error) : NULL;
    plan->jobs = plan->text ? select_jobs(cluster, plan->task, request, error) : NULL;
    if (!plan->jobs)
        return NULL;
    plan->remove_meta = request->remove_meta || plan->task->remove_meta || *request->start_time;
    FOR_EACH (Job, job, plan->jobs)
        if (!add_source(plan, cluster_source(cluster, job->subject->source), job,
                        request->start_time, call->cancel, error))
            return NULL;
    return g_steal_pointer(&plan);
}

void task_plan_free(TaskPlan *plan)
{
    g_array_unref(plan->sources);
    g_clear_pointer(&plan->jobs, g_ptr_array_unref);
    task_config_free(plan->task);
    g_ptr_array_unref(plan->source_configs);
    g_free(plan);
}

PrecheckOptions task_plan_precheck_options(const TaskPlan *plan, Cancel *cancel)
{
    return (PrecheckOptions){.task = plan->task,
                             .sources = &g_array_index(plan->sources, PrecheckSource, 0),
                             .source_count = plan->sources->len,
                             .remove_meta = plan->remove_meta,
                             .cancel = cancel};
}

void task_plan_measure_relay_disks(TaskPlan *plan, Cancel *cancel)
{
    FOR_EACH_ELEMENT (PrecheckSource, source, plan->sources) {
        Job *job = source->worker;
        Pb__Subject subject = PB__SUBJECT__INIT;
        subject.source = job->subject->source;
        job->cancel = cancel;
        if (job_call(job, "GetRelayDisk", &subject, JOB_QUICK_MS, NULL))
            source->relay_free_bytes = ((const Pb__RelayDisk *)job->reply)->free_bytes;
    }
}
