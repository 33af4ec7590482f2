/* operate-source, and the commands that start and stop tasks. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"

static const char SAMPLE_SOURCE[] =
    "# One MySQL or MariaDB server to replicate from: dmctl operate-source create FILE\n"
    "source-id: mysql-01 # the name that task files use for it\n"
    "enable-gtid: false  # true lets a task go on after the source fails over\n"
    "from:\n"
    "  host: 127.0.0.1\n"
    "  port: 3306\n"
    "  user: sluice      # needs REPLICATION SLAVE, REPLICATION CLIENT and SELECT\n"
    "  password: ''      # plain, or from `dmctl encrypt`\n"
    "  # security:\n"
    "  #   ssl-ca: /etc/sluice/ca.pem\n";

json_t *run_sample_source(const Invocation *invocation, G_GNUC_UNUSED CtlSession *session,
                          GError **error)
{
    if (flags_has(invocation->flags, "print-sample-config"))
        return json_string(SAMPLE_SOURCE);
    command_report_unknown(invocation->name, error);
    return NULL;
}

json_t *run_operate_source(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__OperateSourceRequest request = PB__OPERATE_SOURCE_REQUEST__INIT;
    request.op = invocation->command->op;
    request.workername = message_string(arena, flags_value(invocation->flags, "worker", NULL));
    for (char **argument = invocation->args; *argument; argument++) {
        if (request.op == PB__SOURCE_OP__StartSource || request.op == PB__SOURCE_OP__UpdateSource ||
            (request.op == PB__SOURCE_OP__StopSource && file_is_yaml(*argument))) {
            char *text = file_read_text(arena, *argument, error);
            if (!text)
                return NULL;
            MESSAGE_APPEND(arena, &request, config, text);
            MESSAGE_APPEND(arena, &request, filenames, *argument);
        } else {
            MESSAGE_APPEND(arena, &request, sourceid, *argument);
        }
    }
    if (request.op == PB__SOURCE_OP__ShowSource)
        return reply_of_message(session_read(session, "OperateSource", &request, error));
    return reply_of_message(session_change(session, "OperateSource", &request, error));
}

json_t *run_start_task(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__StartTaskRequest request = PB__START_TASK_REQUEST__INIT;
    request.filename = invocation->args[0];
    request.task = file_read_text(session_arena(session), request.filename, error);
    if (!request.task)
        return NULL;
    request.removemeta = flags_has(invocation->flags, "remove-meta");
    request.starttime =
        message_string(session_arena(session), flags_value(invocation->flags, "start-time", NULL));
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_change(session, "StartTask", &request, error));
}

json_t *run_update_task(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__UpdateTaskRequest request = PB__UPDATE_TASK_REQUEST__INIT;
    request.filename = invocation->args[0];
    request.task = file_read_text(session_arena(session), request.filename, error);
    if (!request.task)
        return NULL;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_change(session, "UpdateTask", &request, error));
}

json_t *run_resync_table(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__ResyncTableRequest request = PB__RESYNC_TABLE_REQUEST__INIT;
    request.name = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.name)
        return NULL;
    request.tables = invocation->args + 1;
    request.n_tables = g_strv_length(request.tables);
    request.rebuild = flags_has(invocation->flags, "rebuild");
    request.deletekept = flags_has(invocation->flags, "delete-kept");
    request.cancel = flags_has(invocation->flags, "cancel");
    return reply_of_message(session_change(session, "ResyncTable", &request, error));
}

/* Adds to *all the outcome for one task of one source. */
static bool operate_subtask(CtlSession *session, Pb__OperateTaskRequest request, char *source,
                            char *task, Pb__OperateTaskResponse *all, GError **error)
{
    Arena *arena = session_arena(session);
    request.name = task;
    request.n_workers = 1;
    request.workers = &source;
    Pb__OperateTaskResponse *one = session_change(session, "OperateTask", &request, error);
    if (!one) {
        g_prefix_error(error, "task %s: ", task);
        return false;
    }
    all->result = all->result && one->result;
    all->msg = message_printf(arena, "%s%stask %s on %s%s%s", all->msg, *all->msg ? "\n" : "", task,
                              source, *one->msg ? ": " : "", one->msg);
    for (size_t i = 0; i < one->n_workers; i++)
        MESSAGE_APPEND(arena, all, workers, one->workers[i]);
    return true;
}

static bool needs_operation(const Pb__SubTaskStatus *subtask, Pb__TaskOp op)
{
    return op == PB__TASK_OP__Stop ||
           subtask->stage == (op == PB__TASK_OP__Resume ? PB__STAGE__Paused : PB__STAGE__Running);
}

static bool any_needs_operation(const Pb__QueryStatusListResponse *status, Pb__TaskOp op)
{
    for (size_t i = 0; i < status->n_workers; i++)
        for (size_t j = 0; j < status->workers[i]->n_subtaskstatus; j++)
            if (needs_operation(status->workers[i]->subtaskstatus[j], op))
                return true;
    return false;
}

/* Tasks that are in the wanted stage already are left out, unless all of them are. */
static json_t *operate_every_task(CtlSession *session, const Pb__OperateTaskRequest *request,
                                  GError **error)
{
    Pb__QueryStatusListRequest query = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    query.n_workers = request->n_workers;
    query.workers = request->workers;
    Pb__QueryStatusListResponse *status = session_read(session, "QueryStatus", &query, error);
    if (!status)
        return NULL;
    Pb__OperateTaskResponse all = PB__OPERATE_TASK_RESPONSE__INIT;
    all.op = request->op;
    all.result = status->result;
    all.msg = status->msg;
    bool chooses = any_needs_operation(status, request->op);
    for (size_t i = 0; i < status->n_workers; i++) {
        const Pb__QueryStatusResponse *source = status->workers[i];
        for (size_t j = 0; j < source->n_subtaskstatus; j++)
            if ((!chooses || needs_operation(source->subtaskstatus[j], request->op)) &&
                !operate_subtask(session, *request, source->sourceid,
                                 source->subtaskstatus[j]->name, &all, error))
                return NULL;
    }
    return reply_of_message(&all);
}

json_t *run_operate_task(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__OperateTaskRequest request = PB__OPERATE_TASK_REQUEST__INIT;
    request.op = invocation->command->op;
    request.overwrite = flags_has(invocation->flags, "overwrite");
    request.at = message_string(session_arena(session), flags_value(invocation->flags, "at", NULL));
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    request.name = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.name)
        return NULL;
    if (*request.name)
        return reply_of_message(session_change(session, "OperateTask", &request, error));
    if (request.n_workers > 0)
        return operate_every_task(session, &request, error);
    invocation_refuse(invocation, error,
                      "must specify the task-name, or --source for all of its tasks");
    return NULL;
}
