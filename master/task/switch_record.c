#include "master/task/switch_record.h"

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/rpc/message.h"

bool switch_has_steps_left(const Pb__SwitchState *state)
{
    return state->stage != PB__SWITCH_STAGE__Switched && state->stage != PB__SWITCH_STAGE__Undone;
}

bool switch_is_unfinished(const Pb__SwitchState *state)
{
    return switch_has_steps_left(state) || state->switchcommandisdue ||
           (state->unfenceisdue && state->options->hasunfencecommand);
}

int64_t switch_fence_limit_ms(const Pb__SwitchOptions *options)
{
    return options->maxoutagems * 9 / 10;
}

const char *switch_command_name(const Pb__SwitchState *state)
{
    return state->options->back ? "switchback" : "switchover";
}

const char *switch_stage_name(const Pb__SwitchState *state)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&pb__switch_stage__descriptor, (int)state->stage);
    return value ? value->name : "Unknown";
}

static const char *describe_danger(const Pb__SwitchState *state)
{
    if (state->switchcommandisdue)
        return "has fenced the old server, but its switch command is not known to have succeeded";
    if (state->stage == PB__SWITCH_STAGE__Fencing)
        return "is fencing the source";
    if (state->unfenceisdue)
        return state->options->hasunfencecommand
                   ? "has failed, and the source stays fenced until its unfence command runs"
                   : "has failed after its fence command, and had no unfence command: reopen the "
                     "source yourself";
    if (state->stage == PB__SWITCH_STAGE__Undoing)
        return "has failed and is being undone, so the source may still be fenced";
    return state->stage == PB__SWITCH_STAGE__Switching ? "has steps left after the switch" : NULL;
}

char *switch_notice(Arena *arena, const Pb__SwitchState *state)
{
    const char *danger = describe_danger(state), *command = switch_command_name(state);
    g_autoptr(GString) text = g_string_new(NULL);
    if (danger)
        g_string_printf(text, "the %s of task %s %s%s%s", command, state->task, danger,
                        *state->problem ? ": " : "", state->problem);
    if (danger && state->stage != PB__SWITCH_STAGE__Fencing && switch_is_unfinished(state))
        g_string_append_printf(text, "; the same %s command finishes that", command);
    if (*state->alert)
        g_string_append_printf(text, "%safter the %s of task %s, %s", danger ? "; " : "", command,
                               state->task, state->alert);
    if (state->stage == PB__SWITCH_STAGE__Undone && state->earlier &&
        state->earlier->switchcommandisdue)
        g_string_append_printf(text, "%s%s", text->len ? "; " : "",
                               switch_notice(arena, state->earlier));
    return message_string(arena, text->str);
}

const char *switch_running_task(const Cluster *cluster, const char *task)
{
    const Pb__SwitchRecord *record = cluster_switch(cluster, task);
    if (!record || cluster_task(cluster, task))
        return task;
    if (cluster_task(cluster, record->leadingtask))
        return record->leadingtask;
    return cluster_task(cluster, record->state->nexttask) ? record->state->nexttask : task;
}

bool switch_hint_running_task(const Cluster *cluster, const char *task, GError **error)
{
    const char *running = switch_running_task(cluster, task);
    return running != task &&
           shell_word_hint(error, "it is switched over, and task %s replicates back", running);
}

bool switch_check_unhindered(const Cluster *cluster, const char *task, GError **error)
{
    FOR_EACH (const Pb__SwitchRecord, record, cluster->switches) {
        const Pb__SwitchState *state = record->state;
        /* The next task may need a hand once it has been started. */
        bool is_next = g_str_equal(state->nexttask, task) && !cluster_task(cluster, task);
        if (!switch_has_steps_left(state) || !(is_next || g_str_equal(record->leadingtask, task)))
            continue;
        error_report(error, ERROR_EXISTS, "the %s of task %s is under way",
                     switch_command_name(state), state->task);
        return error_set_hint(error, "wait for its end; Ctrl-C undoes it, and if its dmctl is "
                                     "gone, the same command follows it again");
    }
    return true;
}

bool switch_admit_start(Cluster *cluster, const char *task, bool afresh, GError **error)
{
    Pb__SwitchRecord *record = cluster_switch(cluster, task);
    /* With the reverse task still there, each row would go round for ever. */
    const char *running = switch_running_task(cluster, task);
    if (record && afresh && !cluster_task(cluster, running))
        return g_ptr_array_remove(cluster->switches, record);
    if (!switch_check_unhindered(cluster, task, error))
        return false;
    if (!record || !record->state->isreversed)
        return true;
    error_report(error, ERROR_EXISTS,
                 "task %s is switched over, so its target has the applications' writes", task);
    if (running == task)
        return error_set_hint(error, "start-task --remove-meta forgets the switch");
    return shell_word_hint(error,
                           "`switchback %s` goes back; or stop its reverse task, and then "
                           "start-task --remove-meta forgets the switch",
                           task);
}
