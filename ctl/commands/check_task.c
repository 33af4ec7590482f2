/* check-task. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"

static bool read_limit(const Invocation *invocation, const char *flag, int64_t *limit,
                       GError **error)
{
    const char *text = flags_value(invocation->flags, flag, NULL);
    return !text || g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, limit, NULL) ||
           invocation_refuse(invocation, error, "--%s takes a number from 1 on, not '%s'", flag,
                             text);
}

json_t *run_check_task(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__CheckTaskRequest request = PB__CHECK_TASK_REQUEST__INIT;
    if (!read_limit(invocation, "error", &request.errcnt, error) ||
        !read_limit(invocation, "warn", &request.warncnt, error))
        return NULL;
    request.starttime = message_string(arena, flags_value(invocation->flags, "start-time", NULL));
    request.filename = invocation->args[0];
    request.task = file_read_text(arena, request.filename, error);
    if (!request.task)
        return NULL;
    return reply_of_message(session_read(session, "CheckTask", &request, error));
}
