/* update-task. Every worker agrees to the new file before it is stored for any. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/daemon/throttle_message.h"
#include "master/commands/task_plan.h"
#include "master/shard_lock/task_groups.h"
#include "master/task/change.h"
#include "master/task/switch_record.h"

static bool same_sources(const TaskConfig *before, const TaskConfig *after)
{
    FOR_EACH (const InstanceConfig, instance, after->instances)
        if (!task_config_instance(before, instance->source_id))
            return false;
    return before->instances->len == after->instances->len;
}

/* The first key that differs and cannot change in a live task, or NULL. */
static const char *find_fixed_key(const TaskConfig *before, const TaskConfig *after)
{
    if (!g_str_equal(before->target.host, after->target.host))
        return "target-database.host";
    if (before->target.port != after->target.port)
        return "target-database.port";
    if (!g_str_equal(before->meta_schema, after->meta_schema))
        return "meta-schema";
    if (before->mode != after->mode || before->validates_only != after->validates_only)
        return "task-mode";
    /* A first route, or the loss of the last, changes the mode that a file leaves unsaid. */
    bool merges = before->shard_mode != SHARD_MODE_NONE && after->shard_mode != SHARD_MODE_NONE;
    if (before->shard_mode != after->shard_mode &&
        (merges || before->shard_mode_is_stated || after->shard_mode_is_stated))
        return "shard-mode";
    if (after->remove_meta && !before->remove_meta)
        return "remove-meta";
    return same_sources(before, after) ? NULL : "the sources in mysql-instances";
}

static bool check_change(const Pb__SubtaskSpec *subtask, const TaskConfig *after, GError **error)
{
    g_autoptr(TaskConfig) before =
        task_config_parse(slice_of_string(subtask->config), subtask->task, error);
    if (!before)
        return false;
    const char *key = find_fixed_key(before, after);
    if (!key && before->mode != TASK_MODE_FULL && !before->validates_only)
        return true;
    if (key)
        error_report(error, ERROR_UNSUPPORTED, "update-task cannot change %s", key);
    else
        error_report(error, ERROR_UNSUPPORTED, "a task with task-mode: %s cannot be updated",
                     before->validates_only ? "validate" : "full");
    return shell_word_hint(error, "run `stop-task %s`, then start-task with the new file",
                           subtask->task);
}

static GPtrArray *select_changeable(const Cluster *cluster, const Pb__UpdateTaskRequest *request,
                                    const TaskConfig *task, GError **error)
{
    g_autoptr(GPtrArray) jobs =
        jobs_select(cluster, task->name, request->workers, request->n_workers, error);
    FOR_EACH (const Job, job, jobs)
        if (!check_change(cluster_subtask(cluster, job->subject->source, task->name), task, error))
            return NULL;
    return g_steal_pointer(&jobs);
}

/* Parked rows are read again later, and must meet the rules that parked them. */
static bool check_nothing_parked(RpcCall *call, const TaskPlan *plan, GError **error)
{
    const char *task = plan->task->name;
    g_autoptr(TaskGroups) groups = task_groups_open(plan->text, task, call->cancel, error);
    g_autoptr(GPtrArray) targets =
        groups ? task_groups_list(groups, GROUPS_WITH_RANGES, error) : NULL;
    if (!targets || targets->len == 0)
        return targets != NULL;
    g_autofree char *table = table_name_format(targets->pdata[0]);
    error_report(error, ERROR_UNSUPPORTED,
                 "update-task cannot run while rows for %s are parked behind a shard DDL", table);
    return shell_word_hint(error, "`show-ddl-locks %s` says what they wait for", task);
}

static bool run_prechecks(RpcCall *call, TaskPlan *plan, char **msg, GError **error)
{
    plan->remove_meta = false; /* that was done at the start, once */
    PrecheckOptions options = task_plan_precheck_options(plan, call->cancel);
    g_autoptr(GPtrArray) findings = precheck_run(&options, call->arena, NULL, error);
    if (!findings || !precheck_judge(findings, error))
        return false;
    *msg = precheck_format_warnings(findings, call->arena);
    api_add_warnings(call, plan->task->warnings, msg);
    return true;
}

typedef struct {
    char *text;
    GHashTable *answers;            /* Job to its Pb__PrepareUpdateResponse */
    const ThrottleConfig *throttle; /* the new file's */
    Arena *arena;
} TaskUpdate;

static bool prepare(Job *job, const void *text, GError **error)
{
    Pb__PrepareUpdateRequest request = PB__PREPARE_UPDATE_REQUEST__INIT;
    request.subject = job->subject;
    request.config = (char *)text;
    request.turn = job->turn;
    return job_call(job, "PrepareUpdate", &request, JOB_SLOW_MS, error);
}

/* What `dmctl throttle` has set stays, except where the new file changes that limit itself. */
static Pb__ThrottleChanges *keep_overrides(const TaskUpdate *update, const Pb__SubtaskSpec *subtask)
{
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(subtask->config), subtask->task, NULL);
    if (!task)
        return subtask->throttle;
    const ThrottleLimits *before = &task->throttle.limits, *after = &update->throttle->limits;
    ThrottleOverrides kept = throttle_overrides_from_message(subtask->throttle);
    if (before->rows_per_second != after->rows_per_second)
        kept.rows_per_second = -1;
    if (before->bytes_per_second != after->bytes_per_second)
        kept.bytes_per_second = -1;
    if (before->busy_threads != after->busy_threads ||
        before->busy_threads_is_default != after->busy_threads_is_default)
        kept.busy_threads = -1;
    if (before->max_replica_lag_ms != after->max_replica_lag_ms ||
        update->throttle->replicas->len == 0)
        kept.max_replica_lag_ms = -1;
    return throttle_overrides_to_message(update->arena, &kept);
}

/* A subtask paused by an error or by pause-task --at stays paused. Only its worker knows of
 * that. */
static void swap_file(Pb__SubtaskSpec *subtask, const Job *job, void *data)
{
    const TaskUpdate *update = data;
    const Pb__PrepareUpdateResponse *answer = g_hash_table_lookup(update->answers, job);
    subtask->throttle = keep_overrides(update, subtask);
    subtask->config = update->text;
    if (answer->paused)
        subtask->stage = PB__STAGE__Paused;
}

static bool update_all(RpcCall *call, GPtrArray *jobs, TaskUpdate *update, GError **error)
{
    const GError *refusal = jobs_run(jobs, prepare, update->text, call->cancel);
    if (refusal) {
        g_propagate_error(error, g_error_copy(refusal));
        jobs_run(jobs, prepare, "", call->cancel); /* on those that agreed */
        return false;
    }
    FOR_EACH (Job, job, jobs)
        g_hash_table_insert(update->answers, job, job->reply);
    return change_turn(api_store(call), jobs, &(Turn){"update", swap_file, update, false},
                       call->cancel, error);
}

bool api_update_task(RpcCall *call, const Pb__UpdateTaskRequest *request,
                     Pb__UpdateTaskResponse *reply, GError **error)
{
    TaskRequest wanted = {request->task,    request->filename,  "",
                          request->workers, request->n_workers, false};
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(TaskPlan) plan = cluster ? task_plan_new(call, cluster, &wanted, error) : NULL;
    g_autoptr(GPtrArray) jobs =
        plan ? select_changeable(cluster, request, plan->task, error) : NULL;
    g_autoptr(GHashTable) answers = g_hash_table_new(NULL, NULL);
    if (!jobs || !switch_check_unhindered(cluster, plan->task->name, error) ||
        !check_nothing_parked(call, plan, error) ||
        !run_prechecks(call, plan, &reply->msg, error) ||
        !update_all(call, jobs,
                    &(TaskUpdate){plan->text, answers, &plan->task->throttle, call->arena},
                    error) ||
        !throttles_refresh(api_master(call)->throttles, plan->task->name, error))
        return false;
    FOR_EACH (const Job, job, jobs) {
        const Pb__PrepareUpdateResponse *answer = g_hash_table_lookup(answers, job);
        Pb__CommonWorkerResponse *entry =
            job_entry(job, call->arena, &pb__common_worker_response__descriptor);
        if (!job->error)
            entry->msg = message_string(call->arena, answer->note);
        MESSAGE_APPEND(call->arena, reply, workers, entry);
    }
    return true;
}
