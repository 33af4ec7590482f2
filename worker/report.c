#include "worker/report.h"

#include "lib/base/error.h"
#include "lib/daemon/daemon.h"
#include "lib/daemon/point_message.h"
#include "lib/rpc/message.h"
#include "relay/control.h"

enum {
    STATUS_PROBE_MS = 2500,
    WAIT_SLICE_MS = 400,
    STATUS_TARGET_AGE_MS = 7000,
    STATUS_TARGET_WAIT_MS = 1500,
};

/* Moves text into the arena. */
static char *adopt(Arena *arena, char *text)
{
    char *copy = message_string(arena, text);
    g_free(text);
    return copy;
}

static char *position_text(Arena *arena, const BinlogPoint *point)
{
    return adopt(arena, *point->pos.file ? binlog_pos_format_status(&point->pos) : NULL);
}

static char *gtid_text(Arena *arena, const BinlogPoint *point)
{
    return adopt(arena, point->gtids ? gtid_set_format(point->gtids) : NULL);
}

Pb__ProcessResult *report_result(Arena *arena, const GError *fault)
{
    Pb__ProcessResult *result = message_new(arena, &pb__process_result__descriptor);
    if (!fault)
        return result;
    Pb__ProcessError *entry = message_new(arena, &pb__process_error__descriptor);
    entry->type =
        error_is(fault, ERROR_DB_REFUSED) ? PB__ERROR_TYPE__ExecSQL : PB__ERROR_TYPE__UnknownError;
    entry->msg = adopt(arena, error_format(fault));
    entry->hint = message_string(arena, error_hint(fault));
    entry->error = message_new(arena, &pb__terror__descriptor);
    entry->error->errcode = fault->code;
    entry->error->message = message_string(arena, fault->message);
    MESSAGE_APPEND(arena, result, errors, entry);
    return result;
}

/* Whether the target has lately been seen to hold all that the subtask has committed. */
static bool is_confirmed(const Subtask *subtask, int64_t wait_ms)
{
    TargetMonitor *monitor = subtask_monitor(subtask);
    return monitor && target_monitor_confirms(
                          monitor, &(TargetQuestion){STATUS_TARGET_AGE_MS, .wait_ms = wait_ms});
}

/* NULL if all is well, or nothing is expected of the target. */
static GError *target_fault(const Subtask *subtask, Pb__Stage stage)
{
    TargetMonitor *monitor = subtask_monitor(subtask);
    return monitor && stage != PB__STAGE__Paused ? target_monitor_fault(monitor) : NULL;
}

/* end is NULL if the source did not say where it ends. */
static Pb__SyncStatus *sync_status(Arena *arena, const Source *source, Syncer *syncer,
                                   const BinlogPoint *end, bool confirmed)
{
    Pb__SyncStatus *sync = message_new(arena, &pb__sync_status__descriptor);
    if (end) {
        sync->masterbinlog = position_text(arena, end);
        sync->masterbinloggtid = gtid_text(arena, end);
        sync->synced = confirmed && syncer_wait_applied(syncer, end, 0);
    }
    g_auto(SyncerStatus) status = {0};
    syncer_status(syncer, &status);
    sync->totalevents = (int64_t)status.total_rows;
    sync->changemark = status.change_mark;
    sync->totaltps = (int64_t)status.total_rows_per_second;
    sync->recenttps = (int64_t)status.recent_rows_per_second;
    sync->syncerbinlog = position_text(arena, &status.applied);
    sync->syncerbinloggtid = gtid_text(arena, &status.applied);
    if (!sync->synced)
        sync->secondsbehindmaster = (int64_t)relay_lag_seconds(
            source->relay, &status.oldest_unapplied, probe_source_time_ms(source->probe));
    sync->unreplicatedstatements = (int64_t)status.unreplicated_statements;
    for (guint i = 0; status.warnings && i < status.warnings->len; i++)
        MESSAGE_APPEND(arena, sync, warnings,
                       message_string(arena, g_ptr_array_index(status.warnings, i)));
    return sync;
}

static Pb__LoadStatus *load_status(Arena *arena, const LoaderStatus *status)
{
    Pb__LoadStatus *load = message_new(arena, &pb__load_status__descriptor);
    double share = (double)status->finished_bytes / (double)MAX(status->total_bytes, 1);
    load->finishedbytes = (int64_t)status->finished_bytes;
    load->totalbytes = (int64_t)status->total_bytes;
    load->progress = message_printf(arena, "%.2f %%", status->finished ? 100 : share * 100);
    load->metabinlog = position_text(arena, &status->snapshot);
    load->metabinloggtid = gtid_text(arena, &status->snapshot);
    load->bps = (int64_t)status->bytes_per_second;
    load->finishedrows = (int64_t)status->finished_rows;
    load->estimatetotalrows = (int64_t)status->total_rows;
    load->rowspersecond = (int64_t)status->rows_per_second;
    load->secondsleft = status->seconds_left;
    load->completedtables = (int64_t)status->finished_tables;
    load->totaltables = (int64_t)status->total_tables;
    load->objectsleftout = (int64_t)status->objects_left_out;
    for (guint i = 0; i < status->warnings->len; i++)
        MESSAGE_APPEND(arena, load, warnings, message_string(arena, status->warnings->pdata[i]));
    return load;
}

static bool is_in_load_unit(const Subtask *subtask)
{
    Loader *loader = subtask_loader(subtask);
    return loader && (subtask_only_copies(subtask) || !loader_wait_finished(loader, 0));
}

/* What the copy left out stays on show once the syncer has taken over. */
static void add_copy(Arena *arena, const Subtask *subtask, Pb__SubTaskStatus *status)
{
    g_auto(LoaderStatus) copy = {0};
    loader_status(subtask_loader(subtask), &copy);
    if (is_in_load_unit(subtask)) {
        status->unit = PB__UNIT_TYPE__Load;
        status->status_case = PB__SUB_TASK_STATUS__STATUS_LOAD;
        status->load = load_status(arena, &copy);
        return;
    }
    status->sync->unreplicatedstatements += (int64_t)copy.objects_left_out;
    for (guint i = 0; i < copy.warnings->len; i++)
        MESSAGE_APPEND(arena, status->sync, warnings,
                       message_string(arena, copy.warnings->pdata[i]));
}

static void add_new_tables(Arena *arena, Join *join, Pb__SyncStatus *sync)
{
    g_auto(LoaderStatus) copy = {0};
    g_auto(SyncerStatus) second = {0};
    join_status(join, &copy, &second);
    for (guint i = 0; i < second.warnings->len; i++)
        MESSAGE_APPEND(arena, sync, warnings, message_string(arena, second.warnings->pdata[i]));
    if (!join_is_under_way(join)) {
        for (guint i = 0; i < copy.warnings->len; i++)
            MESSAGE_APPEND(arena, sync, warnings, message_string(arena, copy.warnings->pdata[i]));
        return;
    }
    sync->synced = false;
    sync->newtables = message_new(arena, &pb__new_tables_status__descriptor);
    sync->newtables->unit = copy.finished ? PB__UNIT_TYPE__Sync : PB__UNIT_TYPE__Load;
    sync->newtables->load = load_status(arena, &copy);
    sync->newtables->syncerbinlog = position_text(arena, &second.applied);
}

/* starvation is the relay's fault or the source's silence: a subtask that waits is not well. */
static Pb__SubTaskStatus *subtask_status(Arena *arena, Subtask *subtask, const BinlogPoint *end,
                                         const GError *starvation)
{
    bool confirmed = is_confirmed(subtask, STATUS_TARGET_WAIT_MS);
    g_auto(SubtaskState) state = {0};
    subtask_state(subtask, &state);
    if (!state.fault)
        state.fault = target_fault(subtask, state.stage);
    confirmed &= !state.fault || state.stage == PB__STAGE__Paused;
    Pb__SubTaskStatus *status = message_new(arena, &pb__sub_task_status__descriptor);
    status->name = message_string(arena, subtask_name(subtask));
    status->stage = state.stage;
    status->unit = PB__UNIT_TYPE__Sync;
    /* A task that only copies needs the source to answer, but no binlog. */
    bool starves = state.stage == PB__STAGE__Running &&
                   (!subtask_only_copies(subtask) || error_is_passing(starvation));
    const GError *fault = state.fault || !starves ? state.fault : starvation;
    if (state.held || fault) {
        status->result = report_result(arena, fault);
        status->result->iscanceled = state.held;
        status->result->retries = state.retries;
    }
    Syncer *syncer = subtask_syncer(subtask, NULL);
    status->status_case = PB__SUB_TASK_STATUS__STATUS_SYNC;
    status->sync = syncer ? sync_status(arena, subtask_source(subtask), syncer, end, confirmed)
                          : message_new(arena, &pb__sync_status__descriptor);
    status->sync->pauseat = message_string(arena, state.pause_at);
    if (syncer) {
        add_new_tables(arena, subtask_join(subtask), status->sync);
        bulletin_report(subtask_bulletin(subtask), arena, status);
    }
    if (subtask_loader(subtask))
        add_copy(arena, subtask, status);
    return status;
}

/* Fills *status, which is zeroed, also for a broken source. */
static void read_relay_status(const Source *source, RelayStatus *status)
{
    if (source->failure)
        status->error = g_error_copy(source->failure);
    else
        relay_status(source->relay, status);
}

/* What the source and its relay say now. */
typedef struct {
    BinlogPoint end;
    GError *silence; /* why the source has not told end */
    RelayStatus relay;
} Sighting;

static void sighting_clear(Sighting *sighting)
{
    binlog_point_clear(&sighting->end);
    g_clear_error(&sighting->silence);
    relay_status_clear(&sighting->relay);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sighting, sighting_clear)

static bool ask_source(const Source *source, int64_t max_age_ms, int64_t timeout_ms,
                       BinlogPoint *end, GError **error)
{
    if (!probe_source_end(source->probe, max_age_ms, timeout_ms, end, error))
        return false;
    relay_notice_end(source->relay, end);
    return true;
}

/* Fills *sighting, which is zeroed. Returns the source's end, or NULL. */
static const BinlogPoint *sight(const Source *source, Sighting *sighting)
{
    bool answered = !source->failure &&
                    ask_source(source, 0, STATUS_PROBE_MS, &sighting->end, &sighting->silence);
    read_relay_status(source, &sighting->relay);
    return answered ? &sighting->end : NULL;
}

/* NULL if all is well. A relay that rests because it was told to is not at fault. */
static const GError *fault_of(const Sighting *sighting)
{
    const RelayStatus *relay = &sighting->relay;
    return relay->error && !relay_duty_halts(relay->duty) ? relay->error : sighting->silence;
}

static Pb__Stage relay_stage(const RelayStatus *relay)
{
    if (relay_duty_halts(relay->duty))
        return relay->duty == DUTY_PAUSED ? PB__STAGE__Paused : PB__STAGE__Stopped;
    bool stuck = relay->error &&
                 (!error_is_passing(relay->error) || error_is(relay->error, ERROR_DISK_FULL));
    return stuck ? PB__STAGE__Paused : PB__STAGE__Running;
}

static bool relay_has_caught_up(const BinlogPoint *relay, const BinlogPoint *end)
{
    return *relay->pos.file && g_str_equal(relay->server_uuid, end->server_uuid) &&
           binlog_pos_compare(&relay->pos, &end->pos) >= 0;
}

static Pb__RelayStatus *relay_report(Arena *arena, RelayStatus status, const BinlogPoint *end,
                                     const GError *fault)
{
    Pb__RelayStatus *relay = message_new(arena, &pb__relay_status__descriptor);
    if (end) {
        relay->masterbinlog = position_text(arena, end);
        relay->masterbinloggtid = gtid_text(arena, end);
        relay->relaycatchupmaster = relay_has_caught_up(&status.end, end);
    }
    relay->relaysubdir = message_string(arena, status.sub_dir);
    status.end.pos.suffix = 0; /* DM names the file as on disk here */
    relay->relaybinlog = position_text(arena, &status.end);
    relay->relaybinloggtid = gtid_text(arena, &status.end);
    relay->stage = relay_stage(&status);
    if (fault || status.duty == DUTY_PAUSED) {
        relay->result = report_result(arena, fault);
        relay->result->iscanceled = status.duty == DUTY_PAUSED;
    }
    return relay;
}

void report_status(const Loan *loan, Arena *arena, Pb__QueryStatusResponse *reply)
{
    /* All targets are asked at once, so that silent ones cost one wait together. */
    for (guint i = 0; i < loan->subtasks->len; i++)
        is_confirmed(g_ptr_array_index(loan->subtasks, i), 0);
    g_auto(Sighting) sighting = {0};
    const BinlogPoint *end = sight(loan->source, &sighting);
    const GError *fault = fault_of(&sighting);
    for (guint i = 0; i < loan->subtasks->len; i++)
        MESSAGE_APPEND(arena, reply, subtaskstatus,
                       subtask_status(arena, g_ptr_array_index(loan->subtasks, i), end, fault));
    reply->relaystatus = relay_report(arena, sighting.relay, end, fault);
}

static Pb__SyncSQLError *sync_error(Arena *arena, Subtask *subtask, const GError *fault)
{
    Pb__SyncSQLError *entry = message_new(arena, &pb__sync_sqlerror__descriptor);
    entry->msg = adopt(arena, error_format(fault));
    entry->hint = message_string(arena, error_hint(fault));
    Join *join = subtask_join(subtask);
    if (join) {
        g_auto(SyncerStatus) status = {0};
        syncer_status(join_syncer_at_fault(join), &status);
        entry->failedbinlogposition = message_string(arena, status.failed_position);
        entry->errorsql = message_string(arena, status.failed_sql);
    }
    return entry;
}

/* fault may be NULL. */
static Pb__LoadError *load_error(Arena *arena, const GError *fault)
{
    Pb__LoadError *entry = message_new(arena, &pb__load_error__descriptor);
    if (fault) {
        entry->msg = adopt(arena, error_format(fault));
        entry->hint = message_string(arena, error_hint(fault));
    }
    return entry;
}

static Pb__SubTaskError *subtask_errors(Arena *arena, Subtask *subtask)
{
    g_auto(SubtaskState) state = {0};
    subtask_state(subtask, &state);
    Pb__SubTaskError *errors = message_new(arena, &pb__sub_task_error__descriptor);
    errors->name = message_string(arena, subtask_name(subtask));
    errors->stage = state.stage;
    if (is_in_load_unit(subtask)) {
        errors->unit = PB__UNIT_TYPE__Load;
        errors->error_case = PB__SUB_TASK_ERROR__ERROR_LOAD;
        errors->load = load_error(arena, state.stage == PB__STAGE__Paused ? state.fault : NULL);
        return errors;
    }
    errors->unit = PB__UNIT_TYPE__Sync;
    errors->error_case = PB__SUB_TASK_ERROR__ERROR_SYNC;
    errors->sync = message_new(arena, &pb__sync_error__descriptor);
    /* A fault that is being retried is left out: a script would skip the event that it names. */
    if (state.fault && state.stage == PB__STAGE__Paused)
        MESSAGE_APPEND(arena, errors->sync, errors, sync_error(arena, subtask, state.fault));
    return errors;
}

void report_errors(const Loan *loan, Arena *arena, Pb__QueryErrorResponse *reply)
{
    for (guint i = 0; i < loan->subtasks->len; i++)
        MESSAGE_APPEND(arena, reply, subtaskerror,
                       subtask_errors(arena, g_ptr_array_index(loan->subtasks, i)));
    g_auto(Sighting) sighting = {0};
    sight(loan->source, &sighting);
    reply->relayerror = message_new(arena, &pb__relay_error__descriptor);
    if (fault_of(&sighting))
        reply->relayerror->msg = daemon_error_text(arena, fault_of(&sighting));
}

static bool check_not_paused(Subtask *subtask, GError **error)
{
    g_auto(SubtaskState) state = {0};
    subtask_state(subtask, &state);
    if (state.stage != PB__STAGE__Paused)
        return true;
    error_report(error, ERROR_NOT_RUNNING, "task %s is Paused on source %s%s%s",
                 subtask_name(subtask), subtask_source(subtask)->spec->id, state.fault ? ": " : "",
                 state.fault ? state.fault->message : "");
    if (state.fault)
        return error_set_hint(error, "%s", error_hint(state.fault));
    return error_set_hint(error, "resume-task %s", subtask_name(subtask));
}

static char *obstacle_text(Arena *arena, Subtask *subtask, const BinlogPoint *end)
{
    g_auto(SubtaskState) state = {0};
    g_auto(RelayStatus) relay = {0};
    g_auto(SyncerStatus) status = {0};
    subtask_state(subtask, &state);
    read_relay_status(subtask_source(subtask), &relay);
    syncer_status(subtask_syncer(subtask, NULL), &status);
    if (!state.fault)
        state.fault = target_fault(subtask, state.stage);
    const GError *fault = state.fault ? state.fault : relay.error;
    g_autofree char *parked = bulletin_find_obstacle(subtask_bulletin(subtask), end);
    return message_printf(arena, "%s%sapplied up to %s of %s%s%s", parked ? parked : "",
                          parked ? "; other rows are " : "", position_text(arena, &status.applied),
                          position_text(arena, end), fault ? ": " : "",
                          fault ? fault->message : "");
}

/* False, with the obstacle, while there is a copy to finish. */
static bool wait_for_copy(Subtask *subtask, Arena *arena, Pb__WaitAppliedResponse *reply)
{
    Loader *loader = subtask_loader(subtask);
    if (!loader || loader_wait_finished(loader, WAIT_SLICE_MS))
        return true;
    g_auto(SubtaskState) state = {0};
    g_auto(LoaderStatus) copy = {0};
    subtask_state(subtask, &state);
    loader_status(loader, &copy);
    reply->obstacle =
        message_printf(arena, "the full copy is at %s%s%s", load_status(arena, &copy)->progress,
                       state.fault ? ": " : "", state.fault ? state.fault->message : "");
    return false;
}

/* The target is asked after the user's call, and after the rows were applied. */
static void confirm_on_target(Subtask *subtask, TargetQuestion question, Arena *arena,
                              Pb__WaitAppliedResponse *reply)
{
    question.wait_ms = WAIT_SLICE_MS;
    reply->applied = target_monitor_confirms(subtask_monitor(subtask), &question);
    if (reply->applied)
        return;
    g_auto(SubtaskState) state = {0};
    subtask_state(subtask, &state);
    if (!state.fault)
        state.fault = target_fault(subtask, state.stage);
    reply->obstacle =
        message_printf(arena, "the target has not confirmed what was applied%s%s",
                       state.fault ? ": " : "", state.fault ? state.fault->message : "");
}

bool report_applied(Subtask *subtask, const Pb__WaitAppliedRequest *request, Arena *arena,
                    Pb__WaitAppliedResponse *reply, GError **error)
{
    if (!check_not_paused(subtask, error))
        return false;
    if (subtask_only_validates(subtask)) {
        error_report(error, ERROR_UNSUPPORTED, "task %s does not replicate", subtask_name(subtask));
        return error_set_hint(error, "validation status %s shows how far it has come",
                              subtask_name(subtask));
    }
    int64_t age_ms = (int64_t)MIN(request->elapsed_ms, G_MAXUINT32);
    if (subtask_only_copies(subtask)) {
        if (wait_for_copy(subtask, arena, reply))
            confirm_on_target(subtask,
                              (TargetQuestion){MIN(age_ms, STATUS_TARGET_AGE_MS), .copied = true},
                              arena, reply);
        return true;
    }
    g_auto(BinlogPoint) end = {0};
    if (request->end ? !point_from_message(request->end, &end, error)
                     : !ask_source(subtask_source(subtask), age_ms, WAIT_SLICE_MS, &end, error))
        return false;
    reply->end = point_to_message(arena, &end);
    if (!wait_for_copy(subtask, arena, reply))
        return true;
    bool applied = syncer_wait_applied(subtask_syncer(subtask, NULL), &end, WAIT_SLICE_MS);
    reply->obstacle = adopt(arena, bulletin_find_obstacle(subtask_bulletin(subtask), &end));
    if (!*reply->obstacle && !applied)
        reply->obstacle = obstacle_text(arena, subtask, &end);
    else if (!*reply->obstacle && join_is_under_way(subtask_join(subtask)))
        reply->obstacle = "the new tables have not caught up";
    else if (!*reply->obstacle)
        confirm_on_target(subtask,
                          (TargetQuestion){MIN(age_ms, STATUS_TARGET_AGE_MS), .applied = &end},
                          arena, reply);
    return true;
}
