/* Checks of a cluster's task. The master runs them, so they outlive dmctl. */
#include "checker/repair/fix_file.h"
#include "checker/repair/spool.h"
#include "ctl/check/check_data.h"
#include "ctl/check/report.h"
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"

enum {
    CALL_MS = 60000,
    RETRY_MS = 250,
    MASTER_WAIT_MS = 60000, /* for a master to come back */
};

Pb__CheckLimitChanges *check_data_read_changes(const Invocation *invocation, Arena *arena,
                                               GError **error)
{
    CheckLimits limits = {0};
    if (!check_data_apply_limits(invocation, &limits, error))
        return NULL;
    Pb__CheckLimitChanges *changes = message_new(arena, &pb__check_limit_changes__descriptor);
    changes->threads = limits.threads;
    changes->chunksize = limits.chunk_rows;
    changes->rowspersecond = limits.rows_per_second;
    if (flags_has(invocation->flags, "threads"))
        changes->threads_given_case = PB__CHECK_LIMIT_CHANGES__THREADS_GIVEN_THREADS;
    if (flags_has(invocation->flags, "chunk-size"))
        changes->chunk_size_given_case = PB__CHECK_LIMIT_CHANGES__CHUNK_SIZE_GIVEN_CHUNK_SIZE;
    if (flags_has(invocation->flags, "rows-per-second"))
        changes->rows_per_second_given_case =
            PB__CHECK_LIMIT_CHANGES__ROWS_PER_SECOND_GIVEN_ROWS_PER_SECOND;
    return changes;
}

static Pb__DataCheckRequest *request_of(const Invocation *invocation, CtlSession *session,
                                        Pb__DataCheckOp op, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__DataCheckRequest *request = message_new(arena, &pb__data_check_request__descriptor);
    request->op = op;
    request->task = file_or_task_name(arena, invocation->args[0], error);
    request->limits = request->task ? check_data_read_changes(invocation, arena, error) : NULL;
    return request->limits ? request : NULL;
}

static json_t *json_in(const Pb__DataCheckResponse *response, GError **error)
{
    json_error_t fault;
    json_t *value = json_loads(response->json, JSON_ALLOW_NUL, &fault);
    if (!value)
        error_report(error, ERROR_RPC, "the master's reply cannot be read: %s", fault.text);
    return value;
}

static json_t *reply_of_refusal(const Pb__DataCheckResponse *response)
{
    return json_pack("{s:b, s:o}", "result", false, "msg", json_text(response->msg));
}

/* A call that only reads, through a master's restart or failover. The reply is in arena. */
static const Pb__DataCheckResponse *ask(CtlSession *session, const Pb__DataCheckRequest *request,
                                        Arena *arena, GError **error)
{
    RpcOptions options = {CALL_MS, session_cancel(session), true};
    for (int64_t deadline_ms = clock_now_ms() + MASTER_WAIT_MS;;) {
        g_autoptr(GError) fault = NULL;
        const Pb__DataCheckResponse *response = rpc_client_call(
            session_client(session, NULL), "CheckData", request, options, arena, &fault);
        if (response)
            return response;
        if (!(error_is_transient(fault) || error_is(fault, ERROR_RPC)) ||
            clock_now_ms() >= deadline_ms) {
            error_move(error, &fault);
            return NULL;
        }
        if (!cancel_sleep(options.cancel, RETRY_MS, error))
            return NULL;
    }
}

static void show_progress(Ticker *ticker, const json_t *progress)
{
    const char *phase = json_string_value(json_object_get(progress, "phase"));
    const char *obstacle = json_string_value(json_object_get(progress, "obstacle"));
    g_autofree char *line = g_strcmp0(phase, "waiting") == 0
                                ? g_strconcat("check: waiting for ",
                                              obstacle ? obstacle : "replication to catch up", NULL)
                                : g_strconcat("check: ", phase, NULL);
    if (json_object_get(progress, "tables"))
        check_report_progress(ticker, progress);
    else
        ticker_show(ticker, line);
}

static json_t *await_reply(CtlSession *session, Pb__DataCheckRequest *request, GError **error)
{
    g_auto(Ticker) ticker = ticker_start();
    g_autoptr(Arena) arena = arena_new();
    request->op = PB__DATA_CHECK_OP__WaitCheck;
    for (;; arena_reset(arena)) {
        const Pb__DataCheckResponse *response = ask(session, request, arena, error);
        if (!response) {
            shell_word_hint(error,
                            "the check goes on: the same command with --resume joins it, and "
                            "`stop-check %s` ends it",
                            request->task);
            return NULL;
        }
        if (!response->result)
            return reply_of_refusal(response);
        g_autoptr(json_t) value = json_in(response, error);
        if (!value || response->done)
            return g_steal_pointer(&value);
        show_progress(&ticker, value);
    }
}

static bool fetch_repairs(CtlSession *session, Pb__DataCheckRequest *request, FixFile *fix,
                          GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Unspooler) unspooler = unspooler_new(fix_file_sink(fix));
    request->op = PB__DATA_CHECK_OP__GetFix;
    for (;; arena_reset(arena)) {
        const Pb__DataCheckResponse *response = ask(session, request, arena, error);
        if (!response)
            return false;
        if (!response->result)
            return error_set(error, ERROR_NOT_FOUND, "--fix-sql: %s", response->msg);
        if (response->repairs.len == 0)
            return fix_file_finish(fix, error);
        if (!unspooler_take(unspooler, slice_of(response->repairs.data, response->repairs.len),
                            error))
            return false;
        request->offset += response->repairs.len;
    }
}

json_t *check_data_of_task(const Invocation *invocation, CtlSession *session, bool restart,
                           GError **error)
{
    const char *fix_path = flags_value(invocation->flags, "fix-sql", NULL);
    if (flags_has(invocation->flags, "data-dir")) {
        invocation_refuse(invocation, error, "--data-dir is for a check with no cluster");
        return NULL;
    }
    Pb__DataCheckRequest *request =
        request_of(invocation, session, PB__DATA_CHECK_OP__StartCheck, error);
    g_autoptr(FixFile) fix = request && fix_path ? fix_file_open(fix_path, error) : NULL;
    if (!request || (fix_path && !fix))
        return NULL;
    request->quick = flags_has(invocation->flags, "quick");
    request->repair = flags_has(invocation->flags, "repair");
    request->restart = restart;
    request->resume = !restart && flags_has(invocation->flags, "resume");
    request->deletekept = flags_has(invocation->flags, "delete-kept");
    request->fixsql = fix != NULL;
    const Pb__DataCheckResponse *start = session_change(session, "CheckData", request, error);
    if (!start || !start->result)
        return start ? reply_of_refusal(start) : NULL;
    if (start->done)
        return json_in(start, error);
    if (start->resumed)
        output_note("going on with check %" G_GUINT64_FORMAT, start->id);
    request->id = start->id;
    g_autoptr(json_t) reply = await_reply(session, request, error);
    if (reply && start->resumed)
        json_object_set_new(reply, "resumed", json_true());
    bool compared = json_array_size(json_object_get(reply, "tables")) > 0;
    return !fix || !compared || fetch_repairs(session, request, fix, error)
               ? g_steal_pointer(&reply)
               : NULL;
}

json_t *run_operate_check(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__DataCheckOp op = invocation->command->op;
    Pb__DataCheckRequest *request = request_of(invocation, session, op, error);
    const char *id = invocation->args[1];
    if (!request || (id && !g_ascii_string_to_unsigned(id, 10, 1, G_MAXINT64, &request->id, NULL) &&
                     !invocation_refuse(invocation, error, "'%s' is no check's ID", id)))
        return NULL;
    bool reads = op == PB__DATA_CHECK_OP__GetChecks;
    const Pb__DataCheckResponse *response =
        (reads ? session_read : session_change)(session, "CheckData", request, error);
    if (!response || !response->result)
        return response ? reply_of_refusal(response) : NULL;
    g_autoptr(json_t) value = *response->json ? json_in(response, error) : json_object();
    if (!value || id)
        return g_steal_pointer(&value);
    json_t *reply = reply_of_success("");
    for (size_t i = 0; i < json_array_size(value); i++)
        json_object_del(json_array_get(value, i), "byTable");
    if (reads)
        json_object_set(reply, "checks", value);
    else
        json_object_update(reply, value);
    return reply;
}
