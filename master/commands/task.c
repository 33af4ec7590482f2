/* check-task, start-task, pause-task, resume-task and stop-task. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "master/commands/task_plan.h"
#include "master/plan/migration_plan.h"
#include "master/schedule/scheduler.h"
#include "master/task/change.h"
#include "master/task/pause_at.h"
#include "master/task/shared_tables.h"
#include "master/task/switch_record.h"

typedef struct {
    const TaskPlan *plan;
    char *run_id;
    const Pb__StartTaskRequest *request;
} Start;

/* NULL unless the task is being imported. */
static const Pb__SubtaskState *state_of(const Start *start, const char *source_id)
{
    for (size_t i = 0; i < start->request->n_subtasks; i++)
        if (g_str_equal(start->request->subtasks[i]->source, source_id))
            return start->request->subtasks[i];
    return NULL;
}

static Pb__SubtaskSpec *new_subtask(Arena *arena, const Start *start, const PrecheckSource *source)
{
    Pb__SubtaskSpec *subtask = message_new(arena, &pb__subtask_spec__descriptor);
    subtask->task = start->plan->task->name;
    subtask->source = source->config->source_id;
    subtask->config = start->plan->text;
    subtask->run_id = start->run_id;
    subtask->remove_meta = start->plan->remove_meta;
    subtask->start_time = source->start_time;
    subtask->stage = PB__STAGE__Running;
    subtask->turn = 1;
    return subtask;
}

static bool check_can_start(Cluster *cluster, const TaskPlan *plan, GError **error)
{
    const char *name = plan->task->name;
    FOR_EACH_ELEMENT (PrecheckSource, source, plan->sources) {
        const char *id = source->config->source_id;
        if (!cluster_source(cluster, id))
            return error_set(error, ERROR_NOT_FOUND, "source %s has been stopped meanwhile", id);
        if (cluster_subtask(cluster, id, name)) {
            error_report(error, ERROR_EXISTS, "sub task %s already exists on source %s", name, id);
            return shell_word_hint(
                error, "`resume-task %s` goes on with it; `stop-task %s` ends it", name);
        }
    }
    return switch_admit_start(cluster, name, plan->remove_meta, error);
}

static bool add_subtasks(Cluster *cluster, const void *data, GPtrArray *jobs, GError **error)
{
    const Start *start = data;
    if (!check_can_start(cluster, start->plan, error))
        return false;
    for (guint i = 0; i < start->plan->sources->len; i++) {
        Pb__SubtaskSpec *subtask = new_subtask(
            cluster->arena, start, &g_array_index(start->plan->sources, PrecheckSource, i));
        const Pb__SourceSpec *source = cluster_source(cluster, subtask->source);
        const Pb__SubtaskSpec *sibling = cluster_task(cluster, subtask->task);
        subtask->throttle = sibling ? sibling->throttle : NULL;
        subtask->generation = scheduler_next_generation(cluster, scheduler_now());
        g_ptr_array_add(cluster->subtasks, subtask);
        Job *job = jobs_add(jobs, cluster_worker_of(cluster, source), source, subtask);
        const Pb__SubtaskState *state = state_of(start, subtask->source);
        if (state) {
            subtask->stage = state->paused ? PB__STAGE__Paused : PB__STAGE__Running;
            subtask->pause_at = state->pauseat;
            job->is_not_awaited = source->relay_paused;
        }
    }
    return true;
}

bool api_check_task(RpcCall *call, const Pb__CheckTaskRequest *request,
                    Pb__CheckTaskResponse *reply, GError **error)
{
    TaskRequest wanted = {
        .text = request->task, .file_name = request->filename, .start_time = request->starttime};
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(TaskPlan) plan = cluster ? task_plan_new(call, cluster, &wanted, error) : NULL;
    if (!plan)
        return false;
    task_plan_measure_relay_disks(plan, call->cancel);
    PrecheckOptions options = task_plan_precheck_options(plan, call->cancel);
    options.max_errors = request->errcnt;
    options.max_warnings = request->warncnt;
    bool passed = migration_plan_make(&options, call->arena, reply, error);
    api_add_warnings(call, plan->task->warnings, &reply->msg);
    return passed;
}

bool api_start_task(RpcCall *call, const Pb__StartTaskRequest *request,
                    Pb__StartTaskResponse *reply, GError **error)
{
    TaskRequest wanted = {request->task,    request->filename,  request->starttime,
                          request->workers, request->n_workers, request->removemeta};
    g_autoptr(GPtrArray) unstopped = g_ptr_array_new();
    for (size_t i = 0; i < request->n_subtasks; i++)
        if (!request->subtasks[i]->stopped)
            g_ptr_array_add(unstopped, request->subtasks[i]->source);
    if (unstopped->len < request->n_subtasks) {
        if (unstopped->len == 0)
            return error_set(error, ERROR_ARGUMENT, "the task is stopped on all of its sources");
        wanted.selectors = (char **)unstopped->pdata;
        wanted.selector_count = unstopped->len;
    }
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(TaskPlan) plan = cluster ? task_plan_new(call, cluster, &wanted, error) : NULL;
    if (!plan || !check_can_start(cluster, plan, error))
        return false;
    api_add_warnings(call, plan->task->warnings, &reply->msg);
    PrecheckOptions options = task_plan_precheck_options(plan, call->cancel);
    g_autoptr(GPtrArray) findings = precheck_run(&options, call->arena, NULL, error);
    if (!findings)
        return false;
    reply->checkresult = precheck_format_warnings(findings, call->arena);
    if (*reply->checkresult)
        log_warn("task %s: %s", plan->task->name, reply->checkresult);
    if (!precheck_judge(findings, error))
        return false;

    g_autofree char *run_id = g_uuid_string_random();
    g_autoptr(GPtrArray) jobs = jobs_new();
    bool started = change_add(api_store(call), add_subtasks, &(Start){plan, run_id, request}, jobs,
                              call->cancel, error);
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, workers,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__common_worker_response__descriptor));
    g_autoptr(GError) cause = NULL;
    if (started &&
        !shared_tables_exchange_records(api_store(call), plan->task, call->cancel, &cause))
        log_warn("task %s: tell other tasks of the tables that it writes: %s", plan->task->name,
                 cause->message);
    return started;
}

static bool operate(RpcCall *call, const Pb__OperateTaskRequest *request, GPtrArray *jobs,
                    GError **error)
{
    if (request->overwrite && request->op != PB__TASK_OP__Resume)
        return error_set(error, ERROR_ARGUMENT, "--overwrite goes only with resume-task");
    if (*request->at && request->op != PB__TASK_OP__Pause)
        return error_set(error, ERROR_ARGUMENT, "--at goes only with pause-task");
    switch (request->op) {
    case PB__TASK_OP__Stop:
        return change_remove(api_store(call), jobs, call->cancel, error);
    case PB__TASK_OP__Pause:
        if (*request->at)
            return pause_at(api_store(call), jobs, request->at, call->cancel, error);
        return change_stage(api_store(call), jobs, (StageChange){.stage = PB__STAGE__Paused},
                            call->cancel, error);
    case PB__TASK_OP__Resume:
        return change_stage(api_store(call), jobs,
                            (StageChange){PB__STAGE__Running, .overwrite = request->overwrite},
                            call->cancel, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "OperateTask can only stop, pause and resume");
    }
}

bool api_operate_task(RpcCall *call, const Pb__OperateTaskRequest *request,
                      Pb__OperateTaskResponse *reply, GError **error)
{
    reply->op = request->op;
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster || (request->op == PB__TASK_OP__Resume &&
                     !switch_check_unhindered(cluster, request->name, error)))
        return false;
    g_autoptr(GPtrArray) jobs =
        jobs_select(cluster, request->name, request->workers, request->n_workers, error);
    if (!jobs)
        return switch_hint_running_task(cluster, request->name, error);
    if (!operate(call, request, jobs, error))
        return false;
    for (guint i = 0; i < jobs->len; i++) {
        Pb__OperateSubTaskResponse *entry = job_entry(g_ptr_array_index(jobs, i), call->arena,
                                                      &pb__operate_sub_task_response__descriptor);
        entry->op = request->op;
        MESSAGE_APPEND(call->arena, reply, workers, entry);
    }
    return true;
}
