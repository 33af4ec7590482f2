/* The validation commands: DM's continuous validator. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"

/* Sets *index to the place of the flag's value among names, which end with NULL. */
static bool read_choice(const Invocation *invocation, const char *flag, const char *fallback,
                        const char *const *names, int *index, GError **error)
{
    const char *value = flags_value(invocation->flags, flag, fallback);
    for (*index = 0; names[*index]; ++*index)
        if (g_ascii_strcasecmp(value, names[*index]) == 0)
            return true;
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    invocation_refuse(invocation, error, "--%s takes one of %s", flag, list);
    return false;
}

/* DM writes a position as "(FILE, POS)". */
static bool read_cutover(const Invocation *invocation, Arena *arena, char **cutover, GError **error)
{
    const char *position = flags_value(invocation->flags, "cutover-binlog-pos", NULL);
    const char *gtids = flags_value(invocation->flags, "cutover-binlog-gtid", NULL);
    if (!position == !gtids)
        return invocation_refuse(invocation, error,
                                 "give one of --cutover-binlog-pos and --cutover-binlog-gtid");
    char *text = *cutover = message_string(arena, position ? position : gtids);
    for (const char *c = position; c && *c; c++)
        if (!strchr("() ", *c))
            *text++ = *c == ',' ? ':' : *c;
    if (position)
        *text = '\0';
    return true;
}

static bool read_error_id(const Invocation *invocation, uint64_t *id, GError **error)
{
    const char *text = invocation->args[1];
    if ((text != NULL) == flags_has(invocation->flags, "all"))
        return invocation_refuse(invocation, error, "give either an error's ID or --all");
    return !text || g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT64, id, NULL) ||
           invocation_refuse(invocation, error, "'%s' is no error's ID", text);
}

static bool read_options(const Invocation *invocation, Arena *arena, Pb__ValidationRequest *request,
                         GError **error)
{
    static const char *const STAGES[] = {"all", "running", "stopped", NULL};
    static const Pb__Stage STAGE_VALUES[] = {PB__STAGE__InvalidStage, PB__STAGE__Running,
                                             PB__STAGE__Stopped};
    /* By Pb__ValidateErrorState. */
    static const char *const STATES[] = {"all", "unprocessed", "ignored", "resolved", NULL};
    int index = 0;
    switch (request->op) {
    case PB__VALIDATION_OP__StartValidation:
        request->mode = message_string(arena, flags_value(invocation->flags, "mode", NULL));
        request->starttime =
            message_string(arena, flags_value(invocation->flags, "start-time", NULL));
        G_GNUC_FALLTHROUGH;
    case PB__VALIDATION_OP__StopValidation:
        return (*request->task != '\0') != flags_has(invocation->flags, "all-task") ||
               invocation_refuse(invocation, error, "give either a task or --all-task");
    case PB__VALIDATION_OP__UpdateValidation:
        return read_cutover(invocation, arena, &request->cutover, error);
    case PB__VALIDATION_OP__GetValidationStatus:
        if (!read_choice(invocation, "table-stage", "all", STAGES, &index, error))
            return false;
        request->tablestage = STAGE_VALUES[index];
        return true;
    case PB__VALIDATION_OP__GetValidationError:
        if (!read_choice(invocation, "error", "unprocessed", STATES, &index, error))
            return false;
        request->errorstate = (Pb__ValidateErrorState)index;
        return true;
    default:
        return read_error_id(invocation, &request->errorid, error);
    }
}

json_t *run_validation(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__ValidationRequest request = PB__VALIDATION_REQUEST__INIT;
    Pb__ValidationOp op = request.op = invocation->command->op;
    request.task = file_or_task_name(arena, invocation->args[0], error);
    if (!request.task || !read_options(invocation, arena, &request, error))
        return NULL;
    session_selectors(session, invocation, &request.n_sources, &request.sources);
    bool shows_status = op == PB__VALIDATION_OP__GetValidationStatus;
    bool shows_errors = op == PB__VALIDATION_OP__GetValidationError;
    json_t *reply = reply_of_message((shows_status || shows_errors ? session_read : session_change)(
        session, "Validation", &request, error));
    json_object_del(reply, "errorsChanged");
    if (op > PB__VALIDATION_OP__UpdateValidation)
        json_object_del(reply, "sources");
    if (!shows_status) {
        json_object_del(reply, "validators");
        json_object_del(reply, "tableStatuses");
    }
    if (!shows_errors)
        json_object_del(reply, "error");
    return reply;
}
