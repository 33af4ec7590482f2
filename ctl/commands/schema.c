/* binlog-schema and operate-schema: the definition that a source table's rows are read with. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"

static bool read_definition(const Invocation *invocation, const char *path, Arena *arena,
                            Pb__OperateSchemaRequest *request, GError **error)
{
    request->fromsource = flags_has(invocation->flags, "from-source");
    request->fromtarget = flags_has(invocation->flags, "from-target");
    if ((path != NULL) + request->fromsource + request->fromtarget != 1)
        return invocation_refuse(invocation, error,
                                 "give exactly one of a file, --from-source and --from-target");
    if (!flags_value(invocation->flags, "flush", "true") ||
        !flags_value(invocation->flags, "sync", "true"))
        output_note("warning: --flush and --sync cannot be turned off");
    if (path)
        request->schema = file_read_text(arena, path, error);
    return request->schema != NULL;
}

/* request has its op, database and table. */
static json_t *operate(const Invocation *invocation, CtlSession *session, const char *task,
                       const char *path, Pb__OperateSchemaRequest *request, GError **error)
{
    Arena *arena = session_arena(session);
    request->task = file_or_task_name(arena, task, error);
    if (!request->task || (request->op == PB__SCHEMA_OP__SetSchema &&
                           !read_definition(invocation, path, arena, request, error)))
        return NULL;
    session_selectors(session, invocation, &request->n_sources, &request->sources);
    if (request->op == PB__SCHEMA_OP__GetSchema)
        return reply_of_message(session_read(session, "OperateSchema", request, error));
    return reply_of_message(session_change(session, "OperateSchema", request, error));
}

json_t *run_binlog_schema(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__OperateSchemaRequest request = PB__OPERATE_SCHEMA_REQUEST__INIT;
    request.op = invocation->command->op;
    request.database = invocation->args[1];
    request.table = invocation->args[2];
    return operate(invocation, session, invocation->args[0], invocation->args[3], &request, error);
}

json_t *run_operate_schema(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    const char *word = invocation->args[0];
    const char *path = invocation->args[2];
    Pb__OperateSchemaRequest request = PB__OPERATE_SCHEMA_REQUEST__INIT;
    request.op = g_str_equal(word, "get")      ? PB__SCHEMA_OP__GetSchema
                 : g_str_equal(word, "set")    ? PB__SCHEMA_OP__SetSchema
                 : g_str_equal(word, "remove") ? PB__SCHEMA_OP__RemoveSchema
                                               : PB__SCHEMA_OP__InvalidSchemaOp;
    request.database = message_string(arena, flags_value(invocation->flags, "database", NULL));
    request.table = message_string(arena, flags_value(invocation->flags, "table", NULL));
    if (request.op == PB__SCHEMA_OP__InvalidSchemaOp)
        invocation_refuse(invocation, error, "invalid operation '%s': use get, set or remove",
                          word);
    else if ((request.op == PB__SCHEMA_OP__SetSchema) != (path != NULL))
        invocation_refuse(invocation, error, "set takes a file, and only set does");
    else
        return operate(invocation, session, invocation->args[1], path, &request, error);
    return NULL;
}
