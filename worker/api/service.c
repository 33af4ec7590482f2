#include "worker/api/service.h"

#include "lib/base/error.h"
#include "relay/store/purge.h"
#include "syncer/operator/operator_message.h"
#include "worker/api/checking.h"
#include "worker/api/service_relay.h"
#include "worker/report/report.h"

/* The subject's subtask, on loan. NULL also if it is broken. */
static Subtask *borrow_subtask(RpcCall *call, const Pb__Subject *subject, Loan *loan,
                               GError **error)
{
    if (subject && !*subject->task) {
        error_report(error, ERROR_ARGUMENT, "the request names no task");
        return NULL;
    }
    if (!worker_lend(call->data, subject, call->cancel, loan, error))
        return NULL;
    Subtask *subtask = g_ptr_array_index(loan->subtasks, 0);
    return subtask_syncer(subtask, error) ? subtask : NULL;
}

/* The syncer that operators and schema changes are meant for. */
static Syncer *syncer_of(const Subtask *subtask)
{
    return backfill_syncer_at_fault(subtask_backfill(subtask));
}

static const char *if_given(const char *text)
{
    return *text ? text : NULL;
}

static bool identify(RpcCall *call, G_GNUC_UNUSED const void *request, void *response,
                     G_GNUC_UNUSED GError **error)
{
    const Pb__HeartbeatRequest *self = worker_describe(call->data, call->arena);
    Pb__WorkerIdentity *reply = response;
    reply->name = self->name;
    reply->address = self->address;
    reply->cluster_id = self->clusterid;
    reply->revision = self->revision;
    return true;
}

static bool visit(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__VisitRequest *request = message;
    if (!*request->address)
        return error_set(error, ERROR_ARGUMENT, "the request names no address");
    if (!worker_profile(call->data)->joins) {
        worker_set_address(call->data, request->address);
        if (request->last_reply)
            worker_take_reply(call->data, request->last_reply);
        ((Pb__VisitResponse *)response)->heartbeat = worker_describe(call->data, call->arena);
    }
    return true;
}

static bool get_settings(RpcCall *call, G_GNUC_UNUSED const void *request, void *response,
                         G_GNUC_UNUSED GError **error)
{
    Pb__WorkerSettings *reply = response;
    reply->text = message_string(call->arena, worker_profile(call->data)->settings);
    return true;
}

static bool find_relay_file(RpcCall *call, const void *message, G_GNUC_UNUSED void *response,
                            GError **error)
{
    const Pb__RelayFileRequest *request = message;
    BinlogPos pos = {0};
    g_auto(Loan) loan = {0};
    return (!*request->name || binlog_pos_set_name(&pos, request->name, error)) &&
           worker_lend(call->data, request->subject, call->cancel, &loan, error) &&
           source_find_relay_file(loan.source, if_given(pos.file), error);
}

static bool get_relay_disk(RpcCall *call, const void *subject, void *response, GError **error)
{
    Pb__RelayDisk *reply = response;
    g_auto(Loan) loan = {0};
    return worker_lend(call->data, subject, call->cancel, &loan, error) &&
           relay_free_bytes(loan.source->relay, &reply->free_bytes, error);
}

static bool check_source(RpcCall *call, const void *request, G_GNUC_UNUSED void *response,
                         GError **error)
{
    const Pb__SourceSpec *spec = request;
    const WorkerProfile *profile = worker_profile(call->data);
    if (g_strcmp0(profile->source_id, spec->id) != 0 ||
        g_str_equal(profile->source_text, spec->config))
        return source_check(spec, error);
    error_report(error, ERROR_UNSUPPORTED, "the worker's own file describes that source");
    return error_set_hint(error, "change that file, and restart the worker");
}

static bool assign(RpcCall *call, const void *request, G_GNUC_UNUSED void *response, GError **error)
{
    return worker_assign(call->data, request, call->peer, error);
}

static bool await(RpcCall *call, const void *request, G_GNUC_UNUSED void *response, GError **error)
{
    return worker_await(call->data, request, call->cancel, error);
}

static bool prepare_update(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__PrepareUpdateRequest *request = message;
    Pb__PrepareUpdateResponse *reply = response;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    if (!subtask)
        return false;
    if (!*request->config)
        return backfill_withdraw(subtask_backfill(subtask), loan.cancel, error);
    if (subtask_facts(subtask).turn != request->turn)
        return error_set(error, ERROR_NOT_READY, "another command on task %s is under way",
                         subtask_name(subtask));
    g_auto(SubtaskState) state = subtask_state(subtask);
    reply->paused = state.stage == PB__STAGE__Paused;
    bool has_limit = !reply->paused && state.pause_at && *state.pause_at;
    g_autoptr(GPtrArray) notes = strings_new();
    BackfillUpdate update = {request->config, reply->paused, has_limit, loan.cancel, notes};
    if (!backfill_prepare(subtask_backfill(subtask), &update, error))
        return false;
    g_ptr_array_add(notes, NULL);
    g_autofree char *note = g_strjoinv("\n", (char **)notes->pdata);
    reply->note = message_string(call->arena, note);
    return true;
}

static bool query_status(RpcCall *call, const void *request, void *response, GError **error)
{
    g_auto(Loan) loan = {0};
    if (!worker_lend(call->data, request, call->cancel, &loan, error))
        return false;
    report_status(&loan, call->arena, response);
    return true;
}

static bool query_error(RpcCall *call, const void *request, void *response, GError **error)
{
    g_auto(Loan) loan = {0};
    if (!worker_lend(call->data, request, call->cancel, &loan, error))
        return false;
    report_errors(&loan, call->arena, response);
    return true;
}

static bool wait_applied(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__WaitAppliedRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    return subtask && report_applied(subtask, request, call->arena, response, error);
}

static bool list_operators(Syncer *syncer, Cancel *cancel, Arena *arena,
                           Pb__OperatorResponse *reply, GError **error)
{
    g_autoptr(GPtrArray) operators = syncer_list_operators(syncer, cancel, error);
    for (guint i = 0; operators && i < operators->len; i++)
        MESSAGE_APPEND(arena, reply, operators,
                       operator_describe(g_ptr_array_index(operators, i), arena));
    return operators != NULL;
}

static bool put_operator(Subtask *subtask, const Pb__OperatorRequest *request, Cancel *cancel,
                         Arena *arena, Pb__OperatorResponse *reply, GError **error)
{
    g_auto(SubtaskState) state = subtask_state(subtask);
    reply->paused_by_error = state.stage == PB__STAGE__Paused && state.fault;
    /* An event that failed at a transient error is still to be applied, and is nobody's to skip. */
    if (!*request->position && !*request->pattern && request->op != PB__ERROR_OP__Inject &&
        !reply->paused_by_error) {
        error_report(error, ERROR_NOT_FOUND, "source '%s' has no error", request->subject->source);
        return error_set_hint(error, "name the event with --binlog-pos");
    }
    OperatorRequest wanted = operator_read_message(request);
    g_autofree char *note = NULL;
    if (!syncer_put_operator(syncer_of(subtask), &wanted, &note, cancel, error))
        return false;
    reply->note = message_string(arena, note);
    return true;
}

static bool operate(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__OperatorRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    if (!subtask)
        return false;
    Syncer *syncer = syncer_of(subtask);
    switch (request->op) {
    case PB__ERROR_OP__Skip:
    case PB__ERROR_OP__Replace:
    case PB__ERROR_OP__Inject:
        return put_operator(subtask, request, loan.cancel, call->arena, response, error);
    case PB__ERROR_OP__List:
        return list_operators(syncer, loan.cancel, call->arena, response, error);
    case PB__ERROR_OP__Revert:
        return syncer_revert_operator(syncer, if_given(request->id), if_given(request->position),
                                      if_given(request->pattern), loan.cancel, error);
    default:
        return error_set(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
    }
}

static bool list_spent(RpcCall *call, G_GNUC_UNUSED const void *request, void *response,
                       G_GNUC_UNUSED GError **error)
{
    const Pb__HeartbeatRequest *self = worker_describe(call->data, call->arena);
    Pb__SpentOperators *reply = response;
    reply->ids = self->spentoperators;
    reply->n_ids = self->n_spentoperators;
    return true;
}

static bool try_pattern(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__PatternTrial *request = message;
    Pb__TryPatternWorkerResponse *reply = response;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    if (!subtask)
        return false;
    bool matched = false;
    g_autoptr(GPtrArray) texts = syncer_try_pattern(syncer_of(subtask), request->ddl,
                                                    if_given(request->pattern), &matched, error);
    for (guint i = 0; texts && i < texts->len; i++)
        MESSAGE_APPEND(call->arena, reply, texts,
                       message_string(call->arena, g_ptr_array_index(texts, i)));
    reply->matched = matched;
    return texts != NULL;
}

static SchemaOrigin origin_of(const Pb__OperateSchemaRequest *request)
{
    if (request->op == PB__SCHEMA_OP__RemoveSchema)
        return SCHEMA_FORGET;
    if (request->fromsource)
        return SCHEMA_FROM_SOURCE;
    return request->fromtarget ? SCHEMA_FROM_TARGET : SCHEMA_FROM_TEXT;
}

static bool operate_schema(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__SchemaRequest *envelope = message;
    const Pb__OperateSchemaRequest *request = envelope->request;
    Pb__SchemaResponse *reply = response;
    if (!request)
        return error_set(error, ERROR_ARGUMENT, "the request names no table");
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, envelope->subject, &loan, error);
    if (!subtask)
        return false;
    TableName table = {request->database, request->table};
    if (request->op != PB__SCHEMA_OP__GetSchema)
        return subtask_set_schema(subtask, &table, origin_of(request), request->schema, loan.cancel,
                                  error);
    g_autofree char *text = syncer_get_schema(syncer_of(subtask), &table, loan.cancel, error);
    reply->text = message_string(call->arena, text);
    return text != NULL;
}

static bool hold(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__HoldRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    return subtask && checking_hold(subtask, request, call->cancel, call->arena, response, error);
}

static bool renew(RpcCall *call, const void *message, G_GNUC_UNUSED void *response, GError **error)
{
    const Pb__RenewRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    return subtask && checking_renew(subtask, request, error);
}

static bool get_binlog_slice(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__BinlogSliceRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    return subtask && checking_read_binlog_slice(&loan, request, call->arena, response, error);
}

static bool validate(RpcCall *call, const void *message, void *response, GError **error)
{
    const Pb__ValidateRequest *request = message;
    g_auto(Loan) loan = {0};
    Subtask *subtask = borrow_subtask(call, request->subject, &loan, error);
    return subtask &&
           checking_validate(subtask, request, loan.cancel, call->arena, response, error);
}

RpcService worker_service(Worker *worker)
{
    static const RpcMethod METHODS[] = {
        {"Identify", identify},
        {"Visit", visit},
        {"GetSettings", get_settings},
        {"FindRelayFile", find_relay_file},
        {"GetRelayDisk", get_relay_disk},
        {"CheckSource", check_source},
        {"Assign", assign},
        {"Await", await},
        {"PrepareUpdate", prepare_update},
        {"SettleRelay", service_settle_relay},
        {"SwitchRelay", service_switch_relay},
        {"PurgeRelay", service_purge_relay},
        {"QueryStatus", query_status},
        {"QueryError", query_error},
        {"WaitApplied", wait_applied},
        {"Operate", operate},
        {"ListSpent", list_spent},
        {"TryPattern", try_pattern},
        {"OperateSchema", operate_schema},
        {"Hold", hold},
        {"Renew", renew},
        {"GetExcerpt", get_binlog_slice},
        {"Validate", validate},
    };
    return (RpcService){&pb__worker__descriptor, METHODS, G_N_ELEMENTS(METHODS), worker};
}
