/* check-data for a task of the cluster, check-status, check-limits and stop-check. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/rpc/json.h"
#include "master/check/checks.h"
#include "meta/check/check_history.h"

enum {
    AWAIT_MS = 500,
    LONG_WAIT_MS = 4000,
    LISTED_CHECKS = 100,
    MAX_JSON_BYTES = RPC_MAX_MESSAGE_BYTES - (1 << 20),
};

/* Takes value, which may be NULL after a failure. Findings that do not fit are left out. */
static bool give_json(RpcCall *call, json_t *value, Pb__DataCheckResponse *reply)
{
    g_autoptr(json_t) own = value;
    json_t *findings = json_object_get(value, "findings");
    while (json_array_size(findings) > 0 &&
           json_dumpb(value, NULL, 0, JSON_COMPACT) > MAX_JSON_BYTES)
        for (size_t half = json_array_size(findings) / 2; json_array_size(findings) > half;)
            json_array_remove(findings, json_array_size(findings) - 1);
    if (!value)
        return false;
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT);
    reply->json = arena_alloc0(call->arena, size + 1);
    json_dumpb(value, reply->json, size, JSON_COMPACT);
    return true;
}

static bool start_check(RpcCall *call, const Pb__DataCheckRequest *request,
                        Pb__DataCheckResponse *reply, GError **error)
{
    CheckKind kind = {request->quick, request->repair, request->fixsql, request->deletekept, false};
    if (kind.quick && (kind.repair || kind.fix_sql))
        return error_set(error, ERROR_ARGUMENT, "--quick finds no rows to repair");
    g_autoptr(StoredTask) task = api_load_task(call, request->task, error);
    if (!task)
        return false;
    if (kind.repair && task->config->validates_only) {
        error_report(error, ERROR_ARGUMENT, "--repair could race whatever feeds the target of %s",
                     request->task);
        return error_set_hint(error, "use --fix-sql, and apply the file while that is paused");
    }
    bool joined = false;
    CheckOccasion occasion = request->restart  ? CHECK_AFRESH
                             : request->resume ? CHECK_RESUME
                                               : CHECK_BEGIN;
    g_autoptr(CheckJob) job = checks_begin(api_master(call)->checks, g_steal_pointer(&task), kind,
                                           occasion, request->limits, &joined, error);
    CheckJobState state = {0};
    while (job && !state.id && !state.ended && cancel_check(call->cancel, error))
        state = check_job_await(job, true, AWAIT_MS);
    reply->id = state.id;
    reply->resumed = joined || state.resumed;
    if (state.id)
        return !joined ||
               give_json(call, check_job_limit(job, request->limits, call->cancel, error), reply);
    reply->done = state.ended;
    return state.ended && (give_json(call, check_job_reply(job), reply) ||
                           error_set(error, ERROR_CANCELLED, "the check was stopped"));
}

/* Sets reply->done and its json, unless the check is unfinished. */
static bool give_stored_reply(RpcCall *call, const Pb__DataCheckRequest *request,
                              Pb__DataCheckResponse *reply, GError **error)
{
    g_autoptr(StoredTask) task = api_load_task(call, request->task, error);
    g_autoptr(CheckHistory) history = task ? check_history_new(task->config, call->cancel) : NULL;
    json_t *stored = NULL;
    if (!history || !check_history_reply(history, request->id, &stored, error))
        return false;
    reply->done = give_json(call, stored, reply);
    LatestCheck latest = {0};
    if (reply->done || !check_history_latest(history, task->run_id, &latest, error))
        return reply->done;
    g_autoptr(json_t) unfinished = latest.unfinished;
    /* It may have ended just now. */
    if (unfinished || !check_history_reply(history, request->id, &stored, error))
        return unfinished != NULL;
    reply->done = give_json(call, stored, reply);
    return reply->done || error_set(error, ERROR_NOT_FOUND, "the check was stopped with its task");
}

/* With an ID, only that check's. */
static CheckJob *find_job(RpcCall *call, const char *task, uint64_t id)
{
    g_autoptr(CheckJob) job = checks_find(api_master(call)->checks, task);
    CheckJobState state = job ? check_job_await(job, true, 0) : (CheckJobState){0};
    return state.id && (id ? state.id == id : !state.ended) ? g_steal_pointer(&job) : NULL;
}

/* The job's progress. If it has long been waiting for replication, this adds what is in the way. */
static json_t *progress_of(RpcCall *call, CheckJob *job)
{
    json_t *progress = check_job_progress(job);
    if (!g_str_equal(json_string_value(json_object_get(progress, "phase")), "waiting") ||
        clock_now_ms() < check_job_await(job, true, 0).started_ms + LONG_WAIT_MS)
        return progress;
    Pb__WaitSyncedRequest request = PB__WAIT_SYNCED_REQUEST__INIT;
    Pb__WaitSyncedResponse reply = PB__WAIT_SYNCED_RESPONSE__INIT;
    request.name = check_job_task(job)->config->name;
    request.timeoutseconds = 1;
    g_autoptr(GError) cause = NULL;
    api_wait_synced(call, &request, &reply, &cause);
    const char *obstacle = reply.timedout ? strstr(cause->message, "source ") : NULL;
    if (obstacle)
        json_object_set_new(progress, "obstacle", json_text(obstacle));
    return progress;
}

static bool await_check(RpcCall *call, const Pb__DataCheckRequest *request,
                        Pb__DataCheckResponse *reply, GError **error)
{
    g_autoptr(CheckJob) job = find_job(call, request->task, request->id);
    if (job && !check_job_await(job, false, AWAIT_MS).ended)
        return give_json(call, progress_of(call, job), reply);
    reply->done = job && give_json(call, check_job_reply(job), reply);
    if (reply->done || !give_stored_reply(call, request, reply, error))
        return reply->done;
    return reply->done || (cancel_sleep(call->cancel, AWAIT_MS, error) &&
                           give_json(call, json_pack("{s:s}", "phase", "resuming"), reply));
}

static bool fetch_fix(RpcCall *call, const Pb__DataCheckRequest *request,
                      Pb__DataCheckResponse *reply, GError **error)
{
    g_autoptr(CheckJob) job = find_job(call, request->task, request->id);
    Slice bytes;
    if (!job) {
        error_report(error, ERROR_NOT_FOUND, "the master no longer has the check's repairs");
        return error_set_hint(error, "run check-data again");
    }
    if (!check_job_read_repairs(job, request->offset, call->arena, &bytes, error))
        return false;
    reply->repairs = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    return true;
}

static bool report_no_check(const char *task, GError **error)
{
    error_report(error, ERROR_NOT_FOUND, "task %s has no check under way", task);
    return shell_word_hint(error, "`check-data %s` starts one", task);
}

static bool limit_check(RpcCall *call, const Pb__DataCheckRequest *request,
                        Pb__DataCheckResponse *reply, GError **error)
{
    g_autoptr(CheckJob) job = find_job(call, request->task, 0);
    if (!job)
        return report_no_check(request->task, error);
    return give_json(call, check_job_limit(job, request->limits, call->cancel, error), reply);
}

static bool stop_check(RpcCall *call, const Pb__DataCheckRequest *request, GError **error)
{
    g_autoptr(StoredTask) task = api_load_task(call, request->task, error);
    if (!task)
        return false;
    checks_end(api_master(call)->checks, request->task);
    g_autoptr(CheckHistory) history = check_history_new(task->config, call->cancel);
    bool found = false;
    return check_history_stop(history, &found, error) &&
           (found || report_no_check(request->task, error));
}

static bool report_checks(RpcCall *call, const Pb__DataCheckRequest *request,
                          Pb__DataCheckResponse *reply, GError **error)
{
    if (request->id)
        return give_stored_reply(call, request, reply, error) &&
               (reply->done || error_set(error, ERROR_NOT_READY, "that check is not finished"));
    g_autoptr(StoredTask) task = api_load_task(call, request->task, error);
    g_autoptr(CheckHistory) history = task ? check_history_new(task->config, call->cancel) : NULL;
    json_t *list = history ? check_history_list(history, LISTED_CHECKS, error) : NULL;
    json_t *latest = json_array_get(list, 0);
    g_autoptr(CheckJob) job = find_job(call, request->task, 0);
    if (job && json_is_null(json_object_get(latest, "ended")))
        json_object_set_new(latest, "progress", progress_of(call, job));
    return give_json(call, list, reply);
}

bool api_check_data(RpcCall *call, const Pb__DataCheckRequest *request,
                    Pb__DataCheckResponse *reply, GError **error)
{
    if (!check_limit_changes_validate(request->limits, error))
        return false;
    switch (request->op) {
    case PB__DATA_CHECK_OP__StartCheck:
        return start_check(call, request, reply, error);
    case PB__DATA_CHECK_OP__WaitCheck:
        return await_check(call, request, reply, error);
    case PB__DATA_CHECK_OP__GetFix:
        return fetch_fix(call, request, reply, error);
    case PB__DATA_CHECK_OP__LimitCheck:
        return limit_check(call, request, reply, error);
    case PB__DATA_CHECK_OP__StopCheck:
        return stop_check(call, request, error);
    case PB__DATA_CHECK_OP__GetChecks:
        return report_checks(call, request, reply, error);
    default:
        return error_set(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
    }
}
