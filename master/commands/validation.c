/* The validation commands, which each source's worker carries out. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "master/api/api.h"
#include "master/task/start_time.h"
#include "master/task/stored_task.h"

typedef struct {
    const Cluster *cluster;
    const Pb__ValidationRequest *request;
} ValidationCommand;

static bool resolve_start(const ValidationCommand *order, const Job *job, int64_t *time,
                          GError **error)
{
    g_autoptr(StoredTask) task = stored_task_new(order->cluster, job->subject->task, error);
    if (!task)
        return false;
    /* Unlike a task's own start, this one goes with any mode. */
    task->config->mode = TASK_MODE_INCREMENTAL;
    guint index = 0;
    g_ptr_array_find(task->config->instances,
                     task_config_instance(task->config, job->subject->source), &index);
    return start_time_resolve(order->request->starttime, task->config, task->sources->pdata[index],
                              job->cancel, time, error);
}

static bool forward(Job *job, const void *data, GError **error)
{
    const ValidationCommand *order = data;
    Pb__ValidateRequest request = PB__VALIDATE_REQUEST__INIT;
    request.subject = job->subject;
    request.request = (Pb__ValidationRequest *)order->request;
    return (!*order->request->starttime || resolve_start(order, job, &request.start_time, error)) &&
           job_call(job, "Validate", &request, JOB_SLOW_MS, error);
}

static bool is_listed(const char *source, const Pb__ValidationRequest *request)
{
    for (size_t i = 0; i < request->n_sources; i++)
        if (g_str_equal(request->sources[i], source))
            return true;
    return request->n_sources == 0;
}

static GPtrArray *select_all_tasks(const Cluster *cluster, const Pb__ValidationRequest *request,
                                   GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_new();
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        const Pb__SourceSpec *source = cluster_source(cluster, subtask->source);
        if (is_listed(source->id, request))
            jobs_add(jobs, cluster_worker_of(cluster, source), source, subtask);
    }
    jobs_sort(jobs);
    if (jobs->len == 0)
        error_report(error, ERROR_NOT_FOUND, "there is no task on those sources");
    return jobs->len ? g_steal_pointer(&jobs) : NULL;
}

static void add_outcome(Arena *arena, const Job *job, Pb__ValidationResponse *reply)
{
    MESSAGE_APPEND(arena, reply, sources,
                   job_entry(job, arena, &pb__validation_outcome__descriptor));
    const Pb__ValidationResponse *own = job->reply ? message_copy(arena, job->reply) : NULL;
    if (!own)
        return;
    for (size_t i = 0; i < own->n_validators; i++)
        MESSAGE_APPEND(arena, reply, validators, own->validators[i]);
    for (size_t i = 0; i < own->n_tablestatuses; i++)
        MESSAGE_APPEND(arena, reply, tablestatuses, own->tablestatuses[i]);
    for (size_t i = 0; i < own->n_error; i++)
        MESSAGE_APPEND(arena, reply, error, own->error[i]);
    reply->errorschanged += own->errorschanged;
}

bool api_validation(RpcCall *call, const Pb__ValidationRequest *request,
                    Pb__ValidationResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster)
        return false;
    bool switches = request->op == PB__VALIDATION_OP__StartValidation ||
                    request->op == PB__VALIDATION_OP__StopValidation;
    g_autoptr(GPtrArray) jobs =
        switches && !*request->task
            ? select_all_tasks(cluster, request, error)
            : jobs_select(cluster, request->task, request->sources, request->n_sources, error);
    if (!jobs)
        return false;
    if (request->op == PB__VALIDATION_OP__UpdateValidation && jobs->len > 1)
        return error_set(error, ERROR_ARGUMENT, "a cutover is of one source: name it with -s");
    const GError *failure =
        jobs_run(jobs, forward, &(ValidationCommand){cluster, request}, call->cancel);
    for (guint i = 0; i < jobs->len; i++)
        add_outcome(call->arena, g_ptr_array_index(jobs, i), reply);
    if (failure) {
        g_propagate_error(error, g_error_copy(failure));
        return false;
    }
    if (request->op == PB__VALIDATION_OP__GetValidationStatus && reply->n_validators == 0) {
        error_report(error, ERROR_NOT_FOUND, "validator not found for task %s", request->task);
        return shell_word_hint(error, "`validation start %s` starts one", request->task);
    }
    return !request->errorid || reply->errorschanged > 0 ||
           error_set(error, ERROR_NOT_FOUND, "task %s has no error %" G_GUINT64_FORMAT,
                     request->task, request->errorid);
}
