#include "ctl/switchover/switch_reply.h"

#include "lib/base/shell_word.h"
#include "master/task/switch_record.h"

static void describe_switched(GString *text, const Pb__SwitchState *state)
{
    g_string_append_printf(text, "task %s is switched %s", state->task,
                           state->options->back ? "back" : "over");
    if (state->outagems)
        g_string_append_printf(text, ", with an outage of %" G_GUINT64_FORMAT " ms",
                               state->outagems);
    g_string_append_printf(text,
                           "; verified: %" G_GUINT64_FORMAT " tables with %" G_GUINT64_FORMAT
                           " rows, and %" G_GUINT64_FORMAT " keys that changed afterwards",
                           state->checkedtables, state->checkedrows, state->verifiedkeys);
    if (!*state->nexttask)
        g_string_append(text, "; nothing replicates to the old server");
    else if (state->stage == PB__SWITCH_STAGE__Switched)
        g_string_append_printf(text, "; task %s keeps the old server current", state->nexttask);
    if (!state->options->hasswitchcommand)
        g_string_append(text, "; point the applications at the new server now");
}

static char *describe(const Pb__SwitchState *state, const char *trouble)
{
    GString *text = g_string_new(trouble);
    const char *separator = trouble ? "; " : "";
    if (*state->notice) {
        g_string_append_printf(text, "%s%s", separator, state->notice);
        separator = "; ";
    }
    if (state->stage == PB__SWITCH_STAGE__Switching || state->stage == PB__SWITCH_STAGE__Switched)
        describe_switched(g_string_append(text, separator), state);
    else if (state->stage == PB__SWITCH_STAGE__Undone)
        g_string_append_printf(text, "%snot switched, and undone: %s", separator, state->failure);
    else if (*state->failure)
        g_string_append_printf(text, "%snot switched: %s", separator, state->failure);
    if (state->n_warnings > 0 && !*state->failure)
        g_string_append_printf(text, "; see `warnings`: %zu", state->n_warnings);
    return g_string_free(text, false);
}

json_t *switch_reply_of_state(const Pb__SwitchState *state, const char *trouble)
{
    g_autoptr(json_t) fields = message_to_json(state);
    g_autofree char *text = describe(state, trouble);
    bool switched =
        state->stage == PB__SWITCH_STAGE__Switching || state->stage == PB__SWITCH_STAGE__Switched;
    json_t *reply =
        json_pack("{s:b, s:o, s:b, s:O, s:I, s:{s:I, s:I, s:I, s:I}}", "result",
                  state->stage == PB__SWITCH_STAGE__Switched && !trouble && !*state->notice, "msg",
                  json_text(text), "switched", switched, "stage", json_object_get(fields, "stage"),
                  "outageMs", (json_int_t)state->outagems, "verified", "tables",
                  (json_int_t)state->checkedtables, "rows", (json_int_t)state->checkedrows,
                  "tablesCheckedAgain", (json_int_t)state->recheckedtables, "changedKeys",
                  (json_int_t)state->verifiedkeys);
    static const char *const AFTER_A_SWITCH[] = {"nextTask", "position", "droppedTriggers"};
    for (size_t i = 0; switched && i < G_N_ELEMENTS(AFTER_A_SWITCH); i++)
        json_object_set(reply, AFTER_A_SWITCH[i], json_object_get(fields, AFTER_A_SWITCH[i]));
    json_object_set(reply, "counters", json_object_get(fields, "counters"));
    json_object_set(reply, "warnings", json_object_get(fields, "warnings"));
    return reply;
}

json_t *switch_reply_of_dry_run(const Pb__SwitchResponse *response)
{
    g_autoptr(json_t) fields = message_to_json(response);
    json_t *warnings = json_object_get(json_object_get(fields, "state"), "warnings");
    return json_pack("{s:b, s:o, s:O, s:o}", "result", response->result, "msg",
                     json_text(response->result
                                   ? "nothing was changed, and no row compared; `steps` has what "
                                     "would be done"
                                   : response->msg),
                     "steps", json_object_get(fields, "steps"), "warnings",
                     warnings ? json_incref(warnings) : json_array());
}
