/* sql-skip, sql-replace, sql-inject, binlog and binlog-schema. */
#include "lib/base/error.h"
#include "lib/config/task.h"
#include "lib/daemon/operator_request.h"
#include "lib/rpc/json.h"
#include "master/api/api.h"
#include "master/task/change.h"
#include "master/task/sharding_operator.h"

/* A position or a replacement is meant for one source, and could do harm on another. */
static bool check_one_source(const GPtrArray *jobs, const char *flag, GError **error)
{
    if (jobs->len == 1)
        return true;
    g_autoptr(GString) sources = g_string_new(NULL);
    for (guint i = 0; i < jobs->len; i++)
        g_string_append_printf(sources, "%s%s", i ? " " : "",
                               ((const Job *)g_ptr_array_index(jobs, i))->subject->source);
    error_report(error, ERROR_ARGUMENT, "should only specify one source, but got [%s]",
                 sources->str);
    return error_set_hint(error, "give %s one of these source IDs", flag);
}

static bool operate(Job *job, const void *data, GError **error)
{
    Pb__OperatorRequest request = *(const Pb__OperatorRequest *)data;
    request.subject = job->subject;
    return job_call(job, "Operate", &request, JOB_SLOW_MS, error);
}

static bool has_no_locks(RpcCall *call, const char *task)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), NULL);
    const Pb__SubtaskSpec *subtask = cluster ? cluster_task(cluster, task) : NULL;
    g_autoptr(TaskConfig) config =
        subtask ? task_config_parse(slice_of_string(subtask->config), task, NULL) : NULL;
    return config && !task_config_takes_locks(config);
}

static bool put_sharding(RpcCall *call, const char *task, const Pb__OperatorRequest *operation,
                         char **msg, GError **error)
{
    g_autoptr(GString) text = g_string_new("request with --sharding saved and will be sent to DDL "
                                           "lock's owner when resolving DDL lock");
    if (!sharding_operator_put(&(ShardingScope){api_store(call), task, call->cancel, text},
                               operation, error))
        return false;
    if (has_no_locks(call, task))
        g_string_append(text,
                        "\nit has no effect: the task takes no shard DDL locks, so use --worker");
    *msg = message_string(call->arena, text->str);
    return true;
}

bool api_handle_sqls(RpcCall *call, const Pb__HandleSQLsRequest *request,
                     Pb__HandleSQLsResponse *reply, GError **error)
{
    const Pb__OperatorRequest *operation = operator_request_from_sqls(request, call->arena, error);
    if (!operation)
        return false;
    if (request->sharding)
        return put_sharding(call, request->name, operation, &reply->msg, error);
    g_autoptr(GPtrArray) jobs = api_select(call, request->name, &request->worker, 1, error);
    if (!jobs || !check_one_source(jobs, "--worker", error))
        return false;
    jobs_run(jobs, operate, operation, call->cancel);
    const Job *job = g_ptr_array_index(jobs, 0);
    Pb__CommonWorkerResponse *entry =
        job_entry(job, call->arena, &pb__common_worker_response__descriptor);
    if (!job->error)
        entry->msg = message_string(call->arena, ((const Pb__OperatorResponse *)job->reply)->note);
    MESSAGE_APPEND(call->arena, reply, workers, entry);
    return true;
}

static void list_operators(Arena *arena, const Pb__OperatorResponse *from,
                           const GPtrArray *sharding, Pb__HandleErrorSourceResponse *entry)
{
    for (size_t i = 0; i < from->n_operators; i++)
        MESSAGE_APPEND(arena, entry, operators, message_copy(arena, from->operators[i]));
    for (guint i = 0; i < sharding->len; i++)
        MESSAGE_APPEND(arena, entry, operators, sharding->pdata[i]);
    g_autoptr(json_t) list = json_array();
    for (size_t i = 0; i < entry->n_operators; i++)
        json_array_append_new(list, message_to_json(entry->operators[i]));
    g_autofree char *text = json_dumps(list, JSON_COMPACT);
    entry->msg = message_string(arena, text);
}

/* Runs after the workers have reverted their own operators. If sources were named, a --sharding
 * operator with the same pattern as a reverted one stays. */
static bool revert_sharding(const ShardingScope *scope, const Pb__OperatorRequest *operation,
                            GPtrArray *jobs, bool named, GError **error)
{
    if (!*operation->id && !*operation->pattern)
        return true;
    for (guint i = 0; named && i < jobs->len; i++)
        if (!error_is(((const Job *)jobs->pdata[i])->error, ERROR_NOT_FOUND))
            return true;
    bool found = false;
    if (!sharding_operator_revert(scope, operation, &found, error))
        return false;
    for (guint i = 0; found && i < jobs->len; i++) {
        Job *job = jobs->pdata[i];
        if (error_is(job->error, ERROR_NOT_FOUND) || (job->error && *operation->id)) {
            g_clear_error(&job->error);
            job->reply = message_new(job->arena, &pb__operator_response__descriptor);
        }
    }
    return true;
}

/* Resumes the subtask that an error has paused, now that it has its operator. */
static bool resume_after_operator(Job *job, const void *store, GError **error)
{
    Pb__OperatorResponse *outcome = job->reply;
    if (!outcome->paused_by_error)
        return true;
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, job);
    g_autoptr(GError) refusal = NULL;
    if (!change_stage((Store *)store, alone, (StageChange){PB__STAGE__Running, .keeps_place = true},
                      job->cancel, &refusal) &&
        !job->error)
        error_move(error, &refusal);
    g_prefix_error(error, "the operator is set, but resuming the task failed: ");
    job->reply = outcome;
    return !job->error;
}

bool api_handle_error(RpcCall *call, const Pb__HandleErrorRequest *request,
                      Pb__HandleErrorResponse *reply, GError **error)
{
    const Pb__OperatorRequest *operation = operator_request_from_error(request, call->arena, error);
    if (!operation)
        return false;
    g_autoptr(GPtrArray) jobs =
        api_select(call, request->task, request->sources, request->n_sources, error);
    if (!jobs || (*request->binlogpos && !check_one_source(jobs, "--source", error)))
        return false;
    jobs_run(jobs, operate, operation, call->cancel);
    jobs_run(jobs, resume_after_operator, api_store(call), call->cancel);
    g_autoptr(GString) warnings = g_string_new(NULL);
    ShardingScope scope = {api_store(call), request->task, call->cancel, warnings};
    g_autoptr(GPtrArray) sharding = NULL;
    if (request->op == PB__ERROR_OP__List &&
        !(sharding = sharding_operator_list(&scope, call->arena, error)))
        return false;
    if (request->op == PB__ERROR_OP__Revert &&
        !revert_sharding(&scope, operation, jobs, request->n_sources > 0, error))
        return false;
    reply->msg = message_string(call->arena, g_strchug(warnings->str));
    FOR_EACH (const Job, job, jobs) {
        const Pb__OperatorResponse *outcome = job->reply;
        Pb__HandleErrorSourceResponse *entry =
            job_entry(job, call->arena, &pb__handle_error_source_response__descriptor);
        if (!job->error && sharding)
            list_operators(call->arena, outcome, sharding, entry);
        else if (!job->error)
            entry->msg = message_string(call->arena, outcome->note);
        MESSAGE_APPEND(call->arena, reply, sources, entry);
    }
    return true;
}

static bool try_pattern(Job *job, const void *data, GError **error)
{
    const Pb__TryPatternRequest *request = data;
    Pb__PatternTrial trial = PB__PATTERN_TRIAL__INIT;
    trial.subject = job->subject;
    trial.ddl = request->ddl;
    trial.pattern = request->sqlpattern;
    return job_call(job, "TryPattern", &trial, JOB_SLOW_MS, error);
}

bool api_try_pattern(RpcCall *call, const Pb__TryPatternRequest *request,
                     Pb__TryPatternResponse *reply, GError **error)
{
    if (!operator_request_check_pattern(request->sqlpattern, error))
        return false;
    g_autoptr(GPtrArray) jobs =
        api_select(call, request->name, &request->worker, *request->worker ? 1 : 0, error);
    if (!jobs)
        return false;
    jobs_run(jobs, try_pattern, request, call->cancel);
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, workers,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__try_pattern_worker_response__descriptor));
    return true;
}

static bool check_schema_request(const Pb__OperateSchemaRequest *request, GError **error)
{
    if (request->op < PB__SCHEMA_OP__GetSchema || request->op > PB__SCHEMA_OP__RemoveSchema)
        return error_set(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
    if (!*request->database || !*request->table)
        return error_set(error, ERROR_ARGUMENT, "must specify the database and the table");
    int origins = !!*request->schema + !!request->fromsource + !!request->fromtarget;
    if (request->op == PB__SCHEMA_OP__SetSchema)
        return origins == 1 ||
               error_set(error, ERROR_ARGUMENT,
                         "give exactly one of a schema file, --from-source and --from-target");
    return origins == 0 || error_set(error, ERROR_ARGUMENT, "only update takes a definition");
}

static bool operate_schema(Job *job, const void *data, GError **error)
{
    Pb__SchemaRequest request = PB__SCHEMA_REQUEST__INIT;
    request.subject = job->subject;
    request.request = (Pb__OperateSchemaRequest *)data;
    return job_call(job, "OperateSchema", &request, JOB_SLOW_MS, error);
}

bool api_operate_schema(RpcCall *call, const Pb__OperateSchemaRequest *request,
                        Pb__OperateSchemaResponse *reply, GError **error)
{
    if (!check_schema_request(request, error))
        return false;
    g_autoptr(GPtrArray) jobs =
        api_select(call, request->task, request->sources, request->n_sources, error);
    /* A change reaches several sources only if they are named. */
    if (!jobs || (request->op != PB__SCHEMA_OP__GetSchema && request->n_sources == 0 &&
                  !check_one_source(jobs, "--source", error)))
        return false;
    jobs_run(jobs, operate_schema, request, call->cancel);
    FOR_EACH (const Job, job, jobs) {
        Pb__CommonSourceResponse *entry =
            job_entry(job, call->arena, &pb__common_source_response__descriptor);
        if (!job->error)
            entry->msg =
                message_string(call->arena, ((const Pb__SchemaResponse *)job->reply)->text);
        MESSAGE_APPEND(call->arena, reply, sources, entry);
    }
    return true;
}
