/* The commands that skip, replace or precede a binlog event, in both of DM's generations.
 * A request goes through the master's own checks here first, so a mistake needs no master. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"
#include "lib/daemon/operator_request.h"

/* As DM does, takes off one pair of double quotes that a script has left on. An empty pair stays,
 * or it would mean that the flag is not given. */
static char *unquoted_value(const Invocation *invocation, Arena *arena, const char *name)
{
    Slice value = slice_of_string(flags_value(invocation->flags, name, ""));
    if (value.size > 2 && value.data[0] == '"' && value.data[value.size - 1] == '"')
        value = slice_of(value.data + 1, value.size - 2);
    return arena_string(arena, value);
}

/* Leaves *worker as it is if none is named. */
static bool read_worker(const Invocation *invocation, Arena *arena, char **worker, GError **error)
{
    g_auto(GStrv) workers = invocation_selectors(invocation);
    if (workers[0])
        *worker = message_string(arena, workers[0]);
    g_autofree char *list = g_strjoinv(" ", workers);
    return g_strv_length(workers) <= 1 ||
           invocation_refuse(invocation, error, "should only specify one worker, but got [%s]",
                             list);
}

static json_t *try_pattern(const Invocation *invocation, CtlSession *session,
                           const Pb__HandleSQLsRequest *given, GError **error)
{
    if (*given->binlogpos || given->wholetransaction) {
        invocation_refuse(invocation, error, "--try tests a --sql-pattern, not a position");
        return NULL;
    }
    Pb__TryPatternRequest request = PB__TRY_PATTERN_REQUEST__INIT;
    request.name = given->name;
    request.worker = given->worker;
    request.sqlpattern = given->sqlpattern;
    request.ddl =
        message_string(session_arena(session), flags_value(invocation->flags, "try", NULL));
    if (!operator_request_check_pattern(request.sqlpattern, error))
        return NULL;
    return reply_of_message(session_read(session, "TryPattern", &request, error));
}

json_t *run_sql_operator(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__HandleSQLsRequest request = PB__HANDLE_SQLS_REQUEST__INIT;
    request.op = invocation->command->op;
    request.binlogpos = unquoted_value(invocation, arena, "binlog-pos");
    request.sqlpattern = unquoted_value(invocation, arena, "sql-pattern");
    request.sharding = flags_has(invocation->flags, "sharding");
    request.wholetransaction = flags_has(invocation->flags, "whole-transaction");
    if (invocation->sql)
        MESSAGE_APPEND(arena, &request, args, invocation->sql);
    request.name = file_or_task_name(arena, invocation->args[0], error);
    if (!request.name || !read_worker(invocation, arena, &request.worker, error))
        return NULL;
    if (flags_has(invocation->flags, "try"))
        return try_pattern(invocation, session, &request, error);
    if (!operator_request_from_sqls(&request, arena, error)) {
        invocation_hint_usage(invocation, error);
        return NULL;
    }
    return reply_of_message(session_change(session, "HandleSQLs", &request, error));
}

static json_t *handle_error(const Invocation *invocation, CtlSession *session, Pb__ErrorOp op,
                            const char *operator_id, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__HandleErrorRequest request = PB__HANDLE_ERROR_REQUEST__INIT;
    request.op = op;
    request.binlogpos = unquoted_value(invocation, arena, "binlog-pos");
    request.sqlpattern = unquoted_value(invocation, arena, "sql-pattern");
    request.operatorid = message_string(arena, operator_id);
    if (invocation->sql)
        MESSAGE_APPEND(arena, &request, sqls, invocation->sql);
    session_selectors(session, invocation, &request.n_sources, &request.sources);
    request.task = file_or_task_name(arena, invocation->args[0], error);
    if (!request.task)
        return NULL;
    if (!operator_request_from_error(&request, arena, error)) {
        invocation_hint_usage(invocation, error);
        return NULL;
    }
    if (op == PB__ERROR_OP__List)
        return reply_of_message(session_read(session, "HandleError", &request, error));
    return reply_of_message(session_change(session, "HandleError", &request, error));
}

json_t *run_binlog_operator(const Invocation *invocation, CtlSession *session, GError **error)
{
    const char *operator_id = invocation->arg_count > 1 ? invocation->args[1] : NULL;
    if (operator_id && !*operator_id) {
        invocation_refuse(invocation, error, "the operator's ID is empty");
        return NULL;
    }
    return handle_error(invocation, session, invocation->command->op, operator_id, error);
}

json_t *run_handle_error(const Invocation *invocation, CtlSession *session, GError **error)
{
    g_autofree char *name = g_strconcat("binlog ", invocation->args[1], NULL);
    const Command *command = command_find(name);
    if (command)
        return handle_error(invocation, session, command->op, NULL, error);
    invocation_refuse(invocation, error,
                      "invalid operation '%s': use skip, replace, inject or revert",
                      invocation->args[1]);
    return NULL;
}
