/* switchover and switchback: follows the master's steps, and runs the user's commands. */
#include "ctl/check/check_data.h"
#include "ctl/output/output.h"
#include "ctl/output/ticker.h"
#include "ctl/parse/invocation.h"
#include "ctl/session/files.h"
#include "ctl/switchover/switch_reply.h"
#include "ctl/switchover/user_command.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/config/syntax/scalar.h"
#include "master/task/switch_record.h"

#define DEFAULT_MAX_OUTAGE "10s"

enum {
    CALL_MS = 5000,
    RETRY_MS = 100,
    MASTER_WAIT_MS = 60000,  /* for a master to come back */
    PROBLEM_WAIT_MS = 20000, /* for one that keeps trying a step */
};

/* One of the user's commands, which runs once at most for each switch. */
typedef struct {
    const char *name;
    const char *text; /* NULL if it is not given */
    char *outcome;    /* NULL until it has run; then as from user_command_run */
} UserCommand;

typedef struct {
    CtlSession *session;
    Pb__SwitchRequest *begin;
    UserCommand fence;
    UserCommand unfence;
    UserCommand switching;
    int64_t fenced_ms;  /* when the fence command began */
    bool has_confirmed; /* so the master may have switched */
    bool has_aborted;
    Arena *arena;
    const Pb__SwitchState *state; /* the latest, in arena */
    Ticker ticker;
} SwitchClient;

static void forget_outcomes(SwitchClient *client)
{
    g_clear_pointer(&client->fence.outcome, g_free);
    g_clear_pointer(&client->unfence.outcome, g_free);
    g_clear_pointer(&client->switching.outcome, g_free);
    client->has_confirmed = false;
}

static void switch_client_clear(SwitchClient *client)
{
    forget_outcomes(client);
    arena_free(client->arena);
    ticker_end(&client->ticker);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SwitchClient, switch_client_clear)

static bool read_fence(const Invocation *invocation, SwitchClient *client, GError **error)
{
    const Flags *flags = invocation->flags;
    const char *kind = flags_value(flags, "fence", NULL);
    client->fence = (UserCommand){"fence", flags_value(flags, "fence-command", NULL), NULL};
    client->unfence = (UserCommand){"unfence", flags_value(flags, "unfence-command", NULL), NULL};
    client->switching = (UserCommand){"switch", flags_value(flags, "switch-command", NULL), NULL};
    if (!kind == !client->fence.text)
        return invocation_refuse(invocation, error,
                                 "give either --fence read-only or --fence-command, to say how "
                                 "the applications' writes are stopped");
    if (kind && !g_str_equal(kind, "read-only"))
        return invocation_refuse(invocation, error, "--fence takes read-only, not '%s'", kind);
    if (client->unfence.text && !client->fence.text)
        return invocation_refuse(invocation, error, "--unfence-command goes with --fence-command");
    const UserCommand *commands[] = {&client->fence, &client->unfence, &client->switching};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i]->text && !commands[i]->text[strspn(commands[i]->text, " \t\n")])
            return invocation_refuse(invocation, error, "--%s-command is empty", commands[i]->name);
    return true;
}

static bool read_request(const Invocation *invocation, SwitchClient *client, GError **error)
{
    Arena *arena = session_arena(client->session);
    Pb__SwitchRequest *request = client->begin =
        message_new(arena, &pb__switch_request__descriptor);
    Pb__SwitchOptions *options = message_new(arena, &pb__switch_options__descriptor);
    const char *limit = flags_value(invocation->flags, "max-outage", DEFAULT_MAX_OUTAGE);
    if (!read_fence(invocation, client, error))
        return false;
    if (!scalar_read_duration(limit, &options->maxoutagems) || options->maxoutagems <= 0 ||
        options->maxoutagems > SWITCH_MAX_OUTAGE_MS)
        return invocation_refuse(invocation, error,
                                 "--max-outage takes a duration such as 10s, up to 24h, not '%s'",
                                 limit);
    options->back = invocation->command->op == SWITCHES_BACK;
    options->fencesbycommand = client->fence.text != NULL;
    options->hasunfencecommand = client->unfence.text != NULL;
    options->hasswitchcommand = client->switching.text != NULL;
    options->noreverse = flags_has(invocation->flags, "no-reverse");
    g_auto(GStrv) accepted = flags_list(invocation->flags, "accept");
    for (char **one = accepted; *one; one++)
        MESSAGE_APPEND(arena, options, accept, message_string(arena, *one));
    g_autofree char *name = g_uuid_string_random();
    request->op = PB__SWITCH_OP__BeginSwitch;
    request->client = message_string(arena, name);
    request->options = options;
    request->dryrun = flags_has(invocation->flags, "dry-run");
    request->task = file_or_task_name(arena, invocation->args[0], error);
    request->limits = request->task ? check_data_read_changes(invocation, arena, error) : NULL;
    return request->limits != NULL;
}

static void keep_state(SwitchClient *client, const Pb__SwitchState *state)
{
    arena_reset(client->arena);
    state = client->state = message_copy(client->arena, state);
    g_autofree char *line = g_strconcat(switch_command_name(state), ": ", switch_stage_name(state),
                                        *state->activity ? ", " : "", state->activity, NULL);
    ticker_show(&client->ticker, line);
}

static const char *run_once(SwitchClient *client, UserCommand *command, int64_t deadline_ms,
                            const Cancel *cancel)
{
    if (command->outcome)
        return command->outcome;
    ticker_erase(&client->ticker);
    output_note(command->text ? "running the %s command"
                              : "with no --%s-command, that step is taken as done by hand",
                command->name);
    command->outcome = command->text
                           ? user_command_run(command->name, command->text, deadline_ms, cancel)
                           : g_strdup("");
    fault_point("switch-step");
    return command->outcome;
}

/* No master switches unless this dmctl has confirmed it. */
static void unfence_alone(SwitchClient *client)
{
    if (client->fence.outcome && client->unfence.text && !client->has_confirmed &&
        clock_now_ms() >= client->fenced_ms + switch_fence_limit_ms(client->begin->options))
        run_once(client, &client->unfence, 0, NULL);
}

/* Through a master's restart or failover. Every such call may be repeated. */
static bool send_request(SwitchClient *client, Pb__SwitchRequest *request, GError **error)
{
    request->task = client->begin->task;
    request->client = client->begin->client;
    request->id = client->state->id;
    request->version = client->state->version;
    int64_t deadline_ms = clock_now_ms() + MASTER_WAIT_MS;
    for (bool has_warned = false;; has_warned = true) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) fault = NULL;
        const Pb__SwitchResponse *response =
            rpc_client_call(session_client(client->session, NULL), "Switchover", request,
                            (RpcOptions){CALL_MS, NULL, true}, arena, &fault);
        if (response && response->result) {
            keep_state(client, response->state);
            return true;
        }
        const char *cause = response ? response->msg : fault->message;
        unfence_alone(client);
        if ((response && response->isrefused) || clock_now_ms() >= deadline_ms ||
            (cancel_fired(session_cancel(client->session)) && has_warned))
            return error_set(error, ERROR_RPC, "%s", cause);
        if (!has_warned)
            output_note("warning: waiting for the master%s: %s",
                        client->state->stage == PB__SWITCH_STAGE__Fencing
                            ? ", and THE SOURCE MAY BE FENCED meanwhile"
                            : "",
                        cause);
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
}

/* The answer to the prompt; NULL to give none. */
static const char *obey(SwitchClient *client, Pb__SwitchPrompt prompt)
{
    const Cancel *interrupted = session_cancel(client->session);
    UserCommand *command = &client->switching;
    switch (prompt) {
    case PB__SWITCH_PROMPT__ConfirmFence:
        return cancel_fired(interrupted) ? NULL : "";
    case PB__SWITCH_PROMPT__RunFenceCommand:
        client->fenced_ms = client->fence.outcome ? client->fenced_ms : clock_now_ms();
        if (!client->fence.text)
            return "the command was given again with no --fence-command";
        return run_once(client, &client->fence,
                        client->fenced_ms + switch_fence_limit_ms(client->begin->options),
                        interrupted);
    case PB__SWITCH_PROMPT__ConfirmSwitch:
        client->has_confirmed = !cancel_fired(interrupted) && !client->unfence.outcome;
        return client->has_confirmed ? "" : "dmctl has given up";
    case PB__SWITCH_PROMPT__RunUnfenceCommand:
        command = &client->unfence;
        G_GNUC_FALLTHROUGH;
    case PB__SWITCH_PROMPT__RunSwitchCommand:
        /* The master asks again for one that has failed, which is for a later dmctl. */
        return command->outcome && *command->outcome ? NULL : run_once(client, command, 0, NULL);
    default:
        return NULL;
    }
}

static const char *failed_command(const SwitchClient *client)
{
    const char *outcome =
        client->switching.outcome ? client->switching.outcome : client->unfence.outcome;
    return outcome && *outcome ? outcome : NULL;
}

static bool is_own_direction(const SwitchClient *client)
{
    return client->state->options->back == client->begin->options->back;
}

static bool is_over(const SwitchClient *client)
{
    const Pb__SwitchState *state = client->state;
    return !switch_is_unfinished(state) ||
           (!switch_has_steps_left(state) && (failed_command(client) || !is_own_direction(client)));
}

/* Returns once the switch is over, or the master is stuck. */
static bool follow(SwitchClient *client, GError **error)
{
    for (int64_t healthy_ms = clock_now_ms(); !is_over(client);) {
        healthy_ms = *client->state->problem ? healthy_ms : clock_now_ms();
        if (clock_now_ms() - healthy_ms >= PROBLEM_WAIT_MS)
            return true;
        Pb__SwitchRequest request = PB__SWITCH_REQUEST__INIT;
        request.prompt = client->state->prompt;
        const char *answer = is_own_direction(client) ? obey(client, request.prompt) : NULL;
        request.op = answer ? PB__SWITCH_OP__AnswerSwitch : PB__SWITCH_OP__WaitSwitch;
        request.failure = answer ? (char *)answer : "";
        if (!answer && !client->has_aborted && cancel_fired(session_cancel(client->session))) {
            request.op = PB__SWITCH_OP__AbortSwitch;
            client->has_aborted = true;
        }
        if (!send_request(client, &request, error))
            return false;
        if (answer)
            fault_point("switch-step");
    }
    return true;
}

static json_t *show_dry_run(const Pb__SwitchResponse *response)
{
    for (size_t i = 0; i < response->n_steps; i++) {
        const Pb__SwitchStep *step = response->steps[i];
        output_note("%zu. %s%s%s", i + 1, step->server, *step->server ? ": " : "", step->action);
        if (*step->sql)
            output_note("   %s", step->sql);
    }
    return switch_reply_of_dry_run(response);
}

static json_t *reply_without_master(const SwitchClient *client, const GError *cause)
{
    const Pb__SwitchState *state = client->state;
    bool reopened = client->unfence.outcome && !*client->unfence.outcome;
    g_autofree char *trouble = g_strdup_printf(
        "%s; dmctl cannot tell how the %s has gone on, and the source %s; give the same command "
        "again once a master runs",
        cause->message, switch_command_name(state),
        reopened ? "has had its unfence command" : "may be fenced");
    return switch_reply_of_state(state, trouble);
}

/* Sets *again if it has only ended an earlier switch. */
static json_t *begin_and_follow(SwitchClient *client, bool *again, GError **error)
{
    const Pb__SwitchResponse *response =
        session_change(client->session, "Switchover", client->begin, error);
    if (!response || client->begin->dryrun)
        return response ? show_dry_run(response) : NULL;
    if (!response->result)
        return json_pack("{s:b, s:o, s:b}", "result", false, "msg", json_text(response->msg),
                         "switched", false);
    forget_outcomes(client);
    keep_state(client, response->state);
    g_autoptr(GError) cause = NULL;
    if (!follow(client, &cause))
        return reply_without_master(client, cause);
    const Pb__SwitchState *state = client->state;
    bool is_done = state->stage == PB__SWITCH_STAGE__Switched && is_own_direction(client);
    bool is_clear = state->stage == PB__SWITCH_STAGE__Switched || !switch_is_unfinished(state);
    *again = response->isearlier && !is_done && is_clear && !failed_command(client) &&
             !cancel_fired(session_cancel(client->session));
    if (*again && *state->failure)
        output_note("an earlier %s has been undone: %s", switch_command_name(state),
                    state->failure);
    return *again ? NULL : switch_reply_of_state(state, failed_command(client));
}

json_t *run_switch(const Invocation *invocation, CtlSession *session, GError **error)
{
    g_auto(SwitchClient) client = {
        .session = session, .arena = arena_new(), .ticker = ticker_start()};
    if (!read_request(invocation, &client, error))
        return NULL;
    json_t *reply = NULL;
    for (bool again = true; again;) {
        again = false;
        reply = begin_and_follow(&client, &again, error);
    }
    ticker_erase(&client.ticker);
    if (reply)
        output_note("%s", json_string_value(json_object_get(reply, "msg")));
    return reply;
}
