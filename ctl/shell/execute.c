#include "ctl/shell/execute.h"

#include <errno.h>

#include "ctl/check/check_data.h"
#include "ctl/commands/encrypt.h"
#include "ctl/output/output.h"
#include "ctl/parse/help.h"

static CommandOutcome print(json_t *reply, int signal_number)
{
    bool sound = reply_succeeded(reply);
    bool differs = sound && (json_is_false(json_object_get(reply, "consistent")) ||
                             json_is_false(json_object_get(reply, "ready")));
    if (output_reply(reply))
        return (CommandOutcome){sound && !differs, signal_number, differs};
    output_note("cannot write the reply: %s", g_strerror(errno));
    return (CommandOutcome){.signal = signal_number};
}

static json_t *reply_to(const Invocation *invocation, CtlSession *session, GError **error)
{
    if (flags_has(invocation->flags, "version"))
        return json_string("dmctl (Sluice) " SLUICE_VERSION "\n");
    if (flags_has(invocation->flags, "encrypt"))
        return encrypt_alone(session, flags_value(invocation->flags, "encrypt", NULL), error);
    if (flags_has(invocation->flags, "decrypt")) {
        command_report_unknown("decrypt", error);
        return NULL;
    }
    if (flags_has(invocation->flags, "help") || !invocation->command)
        return help_text(invocation->name, error);
    return invocation->command->run(invocation, session, error);
}

CommandOutcome execute(const Invocation *invocation, Settings settings)
{
    g_autoptr(GError) error = NULL;
    if (!check_data_takes_config(invocation) &&
        !settings_apply(&settings, invocation->flags, &error))
        return execute_failure(error);
    CtlSession *session = session_new(&settings);
    g_autoptr(json_t) reply = reply_to(invocation, session, &error);
    int signal_number = session_end(session);
    if (!reply)
        reply = reply_of_error(error);
    return print(reply, signal_number);
}

CommandOutcome execute_failure(const GError *error)
{
    g_autoptr(json_t) reply = reply_of_error(error);
    return print(reply, 0);
}

bool execute_is_idle(const Invocation *invocation)
{
    return !invocation->name && !flags_has(invocation->flags, "help") &&
           !flags_has(invocation->flags, "version") && !flags_has(invocation->flags, "encrypt") &&
           !flags_has(invocation->flags, "decrypt");
}
