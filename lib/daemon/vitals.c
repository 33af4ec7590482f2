#include "lib/daemon/vitals.h"

#include <stdbool.h>

#include "lib/base/shell_word.h"

typedef enum {
    STATE_STARTING,
    STATE_COPYING,
    STATE_REPLICATING,
    STATE_SYNCED,
    STATE_RETRYING,
    STATE_STALLED,
    STATE_PAUSED,
    STATE_FAILED,
    STATE_FINISHED,
    STATE_UNREACHABLE,
} ShownState;

const char *const VITALS_STATES[] = {
    [STATE_STARTING] = "starting",       [STATE_COPYING] = "copying",
    [STATE_REPLICATING] = "replicating", [STATE_SYNCED] = "synced",
    [STATE_RETRYING] = "retrying",       [STATE_PAUSED] = "paused",
    [STATE_FAILED] = "failed",           [STATE_FINISHED] = "finished",
    [STATE_UNREACHABLE] = "unreachable", [STATE_STALLED] = "stalled",
    [STATE_UNREACHABLE + 1] = NULL,
};

const Pb__ProcessError *status_error(const Pb__ProcessResult *result)
{
    return result && result->n_errors > 0 ? result->errors[0] : NULL;
}

const char *status_stage_name(Pb__Stage stage)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&pb__stage__descriptor, (int)stage);
    return value ? value->name : "InvalidStage";
}

json_int_t vitals_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *vitals_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void set_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

static void set_warnings(json_t *subtask, char *const *warnings, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_text(warnings[i]));
    json_object_set_new(subtask, "warnings", list);
}

void vitals_set_error(json_t *object, const Pb__ProcessResult *result)
{
    const Pb__ProcessError *error = status_error(result);
    if (error)
        json_object_set_new(
            object, "error",
            json_pack("{s:o, s:o}", "text", json_text(error->msg), "hint", json_text(error->hint)));
}

static ShownState state_of(const Pb__SubTaskStatus *status, const Pb__RelayStatus *relay)
{
    bool troubled = status_error(status->result) != NULL;
    if (status->stage == PB__STAGE__InvalidStage)
        return STATE_UNREACHABLE;
    if (status->stage == PB__STAGE__New)
        return STATE_STARTING;
    if (status->stage == PB__STAGE__Finished)
        return STATE_FINISHED;
    if (status->stage != PB__STAGE__Running)
        return troubled ? STATE_FAILED : STATE_PAUSED;
    if (troubled)
        return STATE_RETRYING;
    if (status->status_case != PB__SUB_TASK_STATUS__STATUS_SYNC)
        return STATE_COPYING;
    if (relay && relay->stage == PB__STAGE__Paused)
        return STATE_STALLED;
    return status->sync->synced ? STATE_SYNCED : STATE_REPLICATING;
}

static void set_copy(json_t *subtask, const Pb__LoadStatus *load)
{
    double share = g_ascii_strtod(load->progress, NULL) / 100;
    if (load->totaltables == 0 && share == 0)
        return; /* its tables are not known yet */
    json_t *copy = json_pack("{s:f}", "share", share);
    set_number(copy, "rows", load->finishedrows);
    set_number(copy, "estimatedRows", load->estimatetotalrows);
    set_number(copy, "tablesDone", load->completedtables);
    set_number(copy, "tables", load->totaltables);
    if (load->secondsleft >= 0)
        set_number(copy, "secondsLeft", load->secondsleft);
    json_object_set_new(subtask, "copy", copy);
}

static void add_load(json_t *subtask, const Pb__LoadStatus *load, bool running)
{
    set_copy(subtask, load);
    set_number(subtask, "rows", load->finishedrows);
    set_number(subtask, "rowsPerSecond", running ? load->rowspersecond : 0);
    set_number(subtask, "leftOut", load->objectsleftout);
    set_warnings(subtask, load->warnings, load->n_warnings);
}

static void set_resyncs(json_t *subtask, const Pb__SyncStatus *sync)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sync->n_resyncs; i++) {
        const Pb__ResyncStatus *status = sync->resyncs[i];
        double share = (double)status->finishedrows / (double)MAX(status->estimatetotalrows, 1);
        json_t *resync = json_pack("{s:f}", "share", MIN(share, 1));
        set_text(resync, "table", status->table);
        set_text(resync, "reason", status->reason);
        set_text(resync, "stage", status->stage);
        set_number(resync, "rows", status->finishedrows);
        set_number(resync, "repairedRows", status->repairedrows);
        json_array_append_new(list, resync);
    }
    json_object_set_new(subtask, "resyncs", list);
    set_number(subtask, "resyncCount", (int64_t)sync->n_resyncs);
}

static void add_sync(json_t *subtask, const Pb__SyncStatus *sync, ShownState state)
{
    /* Under a fault, a lag of 0 only means that nothing is known to be missing. */
    bool observed = state == STATE_SYNCED || state == STATE_REPLICATING ||
                    (state == STATE_PAUSED && sync->synced);
    if (observed || sync->secondsbehindmaster > 0)
        set_number(subtask, "lag", sync->secondsbehindmaster);
    set_number(subtask, "rows", sync->copiedrows + sync->totalevents);
    set_number(subtask, "appliedRows", sync->totalevents);
    set_number(subtask, "rowsPerSecond", sync->recenttps);
    set_number(subtask, "locks", (int64_t)sync->n_unresolvedgroups);
    set_number(subtask, "leftOut", sync->unreplicatedstatements);
    set_text(subtask, "position", sync->syncerbinlog);
    set_warnings(subtask, sync->warnings, sync->n_warnings);
    set_resyncs(subtask, sync);
    if (sync->newtables && sync->newtables->unit == PB__UNIT_TYPE__Load)
        set_copy(subtask, sync->newtables->load);
}

static void explain_stall(json_t *subtask, const char *source)
{
    g_autofree char *word = shell_word(source);
    g_autofree char *hint = g_strdup_printf("To go on:\nresume-relay --source=%s", word);
    json_object_set_new(subtask, "error",
                        json_pack("{s:s, s:o}", "text",
                                  "the relay is paused, so no change of the source arrives", "hint",
                                  json_text(hint)));
}

static json_t *subtask_of(const Pb__SubTaskStatus *status, const Pb__QueryStatusResponse *source)
{
    ShownState state = state_of(status, source->relaystatus);
    json_t *subtask = json_object();
    set_text(subtask, "task", status->name);
    set_text(subtask, "state", VITALS_STATES[state]);
    vitals_set_error(subtask, status->result);
    if (state == STATE_STALLED)
        explain_stall(subtask, source->sourceid);
    if (status->throttling_case)
        json_object_set_new(subtask, "throttled", message_to_json(status->throttled));
    if (status->status_case == PB__SUB_TASK_STATUS__STATUS_LOAD)
        add_load(subtask, status->load, status->stage == PB__STAGE__Running);
    else if (status->status_case == PB__SUB_TASK_STATUS__STATUS_SYNC)
        add_sync(subtask, status->sync, state);
    return subtask;
}

static void add_relay(json_t *source, const Pb__RelayStatus *relay)
{
    json_object_set_new(source, "answers", json_boolean(*relay->masterbinlog));
    json_object_set_new(
        source, "relaying",
        json_boolean(relay->stage == PB__STAGE__Running && !status_error(relay->result)));
    set_text(source, "end", relay->masterbinlog);
    set_text(source, "relayStage", status_stage_name(relay->stage));
    set_text(source, "relayPosition", relay->relaybinlog);
    vitals_set_error(source, relay->result);
}

static json_t *source_of(const Pb__QueryStatusResponse *status)
{
    json_t *source = json_object();
    set_text(source, "id", status->sourceid);
    set_text(source, "worker", status->worker);
    if (status->result)
        add_relay(source, status->relaystatus);
    else
        json_object_set_new(source, "error",
                            json_pack("{s:o, s:s}", "text", json_text(status->msg), "hint", ""));
    json_t *subtasks = json_array();
    for (size_t i = 0; i < status->n_subtaskstatus; i++)
        json_array_append_new(subtasks, subtask_of(status->subtaskstatus[i], status));
    json_object_set_new(source, "subtasks", subtasks);
    return source;
}

json_t *vitals_of_sources(Pb__QueryStatusResponse *const *sources, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, source_of(sources[i]));
    return list;
}
