#include "worker/api/service_relay.h"

#include "lib/base/error.h"
#include "relay/fetch/control.h"
#include "worker/core/purge.h"

static bool borrow_relay(RpcCall *call, const Pb__Subject *subject, Loan *loan, GError **error)
{
    if (subject && *subject->task)
        return error_set(error, ERROR_ARGUMENT, "a relay belongs to a source, not to a task");
    if (!worker_lend(call->data, subject, call->cancel, loan, error))
        return false;
    if (loan->source->failure)
        g_propagate_error(error, g_error_copy(loan->source->failure));
    return !loan->source->failure;
}

bool service_settle_relay(RpcCall *call, const void *request, void *response, GError **error)
{
    Pb__CommonWorkerResponse *reply = response;
    g_auto(Loan) loan = {0};
    g_autoptr(GError) failure = NULL;
    if (!borrow_relay(call, request, &loan, error))
        return false;
    if (relay_settle(loan.source->relay, loan.cancel, &failure))
        return true;
    if (!error_is_transient(failure))
        return error_move(error, &failure);
    reply->msg =
        message_printf(call->arena, "warning: the relay will try again: %s", failure->message);
    return true;
}

bool service_switch_relay(RpcCall *call, const void *request, void *response, GError **error)
{
    Pb__CommonWorkerResponse *reply = response;
    g_auto(Loan) loan = {0};
    bool switched = false;
    if (!borrow_relay(call, request, &loan, error) ||
        !relay_switch_server(loan.source->relay, loan.cancel, &switched, error))
        return false;
    g_auto(RelayStatus) status = {0};
    relay_status(loan.source->relay, &status);
    if (!switched && status.sub_dir)
        reply->msg = message_printf(call->arena, "the relay follows that server already, in %s",
                                    status.sub_dir);
    return true;
}

/* A name such as mysql-bin|000001.000003 has its sub-directory's number in it. */
static bool read_scope(Arena *arena, const Pb__PurgeWorkerRelayRequest *request, PurgeScope *scope,
                       GError **error)
{
    scope->written_before = request->time;
    if (!*request->filename)
        return true;
    BinlogPos pos = {0};
    if (!binlog_pos_set_name(&pos, request->filename, error))
        return false;
    scope->before_file = message_string(arena, pos.file);
    if (*request->subdir)
        scope->sub_dir = request->subdir;
    else if (pos.suffix)
        scope->sub_dir = message_printf(arena, "%u", pos.suffix);
    return true;
}

bool service_purge_relay(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__PurgeRelayRequest *request = message;
    Pb__CommonWorkerResponse *reply = response;
    if (!request->request)
        return error_set(error, ERROR_ARGUMENT, "the request does not say what to purge");
    g_auto(Loan) loan = {0};
    PurgeScope scope = {0};
    g_auto(PurgeOutcome) outcome = {0};
    if (!read_scope(call->arena, request->request, &scope, error) ||
        !borrow_relay(call, request->subject, &loan, error) ||
        !purge_on_request(&loan, &scope, &outcome, error))
        return false;
    if (outcome.kept && outcome.files == 0) {
        error_report(error, ERROR_NOT_READY, "nothing is purged; %s", outcome.kept);
        return error_set_hint(error, "let the task run past them, or stop it");
    }
    g_autofree char *size = g_format_size_full(outcome.bytes, G_FORMAT_SIZE_IEC_UNITS);
    if (outcome.kept)
        reply->msg = message_printf(call->arena, "warning: purged %u files of %s in all; %s",
                                    outcome.files, size, outcome.kept);
    return true;
}
