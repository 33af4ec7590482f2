#include "lib/base/error.h"
#include "lib/daemon/daemon.h"
#include "lib/daemon/throttle_message.h"
#include "lib/rpc/message.h"
#include "relay/fetch/control.h"
#include "worker/report/report_private.h"

enum {
    STATUS_PROBE_MS = 2500,
    STATUS_TARGET_WAIT_MS = 1500,
};

/* Moves text into the arena. */
static char *adopt(Arena *arena, char *text)
{
    char *copy = message_string(arena, text);
    g_free(text);
    return copy;
}

char *report_position(Arena *arena, const BinlogPoint *point)
{
    return adopt(arena, *point->pos.file ? binlog_pos_format_status(&point->pos) : NULL);
}

char *report_gtids(Arena *arena, const BinlogPoint *point)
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
    return subtask_is_confirmed(subtask,
                                &(TargetQuestion){STATUS_TARGET_AGE_MS, .wait_ms = wait_ms});
}

SubtaskState report_read_state(Subtask *subtask)
{
    SubtaskState state = subtask_state(subtask);
    if (!state.fault && state.stage != PB__STAGE__Paused)
        state.fault = subtask_target_fault(subtask);
    return state;
}

/* Each unit reads the stored warnings back, so their lists overlap. texts may be NULL. */
static void add_warnings(Arena *arena, char ***list, size_t *count, const GPtrArray *texts)
{
    for (guint i = 0; texts && i < texts->len; i++) {
        bool listed = false;
        for (size_t k = 0; k < *count && !listed; k++)
            listed = g_str_equal((*list)[k], texts->pdata[i]);
        if (listed)
            continue;
        *list = message_grow(arena, *list, *count);
        (*list)[(*count)++] = message_string(arena, texts->pdata[i]);
    }
}

bool report_is_complete(const SourceAnswer *answer, int64_t since_us)
{
    return !answer->stall && answer->progress.complete_us >= since_us;
}

char *report_delay(Arena *arena, const SourceAnswer *answer)
{
    if (answer->stall)
        return message_printf(arena, "%s; %s", answer->stall->message, error_hint(answer->stall));
    return message_printf(arena,
                          "the source is a replica that has yet to apply changes of its primary; "
                          "it is %" G_GUINT64_FORMAT " seconds behind",
                          answer->progress.seconds);
}

/* answer is NULL if the source did not say where it ends. */
static Pb__SyncStatus *sync_status(Arena *arena, Subtask *subtask, const SourceAnswer *answer,
                                   bool confirmed)
{
    const Source *source = subtask_source(subtask);
    Syncer *syncer = subtask_syncer(subtask, NULL);
    GapWatch *gaps = subtask_gap_watch(subtask);
    Pb__SyncStatus *sync = message_new(arena, &pb__sync_status__descriptor);
    bool applied = answer && syncer_wait_applied(syncer, &answer->end, 0);
    if (answer) {
        sync->masterbinlog = report_position(arena, &answer->end);
        sync->masterbinloggtid = report_gtids(arena, &answer->end);
        sync->synced = confirmed && applied && gaps && gap_watch_note_applied(gaps, &answer->end) &&
                       gap_watch_check(gaps, NULL) && report_is_complete(answer, answer->asked_us);
    }
    g_auto(SyncerStatus) status = syncer_status(syncer);
    sync->totalevents = (int64_t)status.total_rows;
    sync->changemark = status.change_mark;
    sync->totaltps = (int64_t)status.total_rows_per_second;
    sync->recenttps = (int64_t)status.recent_rows_per_second;
    sync->syncerbinlog = report_position(arena, &status.applied);
    sync->syncerbinloggtid = report_gtids(arena, &status.applied);
    uint64_t lag = applied ? 0
                           : relay_lag_seconds(source->relay, &status.oldest_unapplied,
                                               probe_source_time_ms(source->probe));
    uint64_t delay = answer ? answer->progress.seconds : 0;
    sync->secondsbehindmaster = (int64_t)MAX(lag, delay);
    sync->unreplicatedstatements = (int64_t)status.unreplicated_statements;
    add_warnings(arena, &sync->warnings, &sync->n_warnings, status.warnings);
    report_resyncs(arena, status.resyncs, sync);
    if (delay > 0 && !answer->stall)
        MESSAGE_APPEND(arena, sync, warnings, report_delay(arena, answer));
    return sync;
}

Pb__LoadStatus *report_load(Arena *arena, const LoaderStatus *status)
{
    Pb__LoadStatus *load = message_new(arena, &pb__load_status__descriptor);
    double share = (double)status->finished_bytes / (double)MAX(status->total_bytes, 1);
    load->finishedbytes = (int64_t)status->finished_bytes;
    load->totalbytes = (int64_t)status->total_bytes;
    load->progress = message_printf(arena, "%.2f %%", status->finished ? 100 : share * 100);
    load->metabinlog = report_position(arena, &status->snapshot);
    load->metabinloggtid = report_gtids(arena, &status->snapshot);
    load->bps = (int64_t)status->bytes_per_second;
    load->finishedrows = (int64_t)status->finished_rows;
    load->estimatetotalrows = (int64_t)status->total_rows;
    load->rowspersecond = (int64_t)status->rows_per_second;
    load->secondsleft = status->seconds_left;
    load->completedtables = (int64_t)status->finished_tables;
    load->totaltables = (int64_t)status->total_tables;
    load->objectsleftout = (int64_t)status->objects_left_out;
    add_warnings(arena, &load->warnings, &load->n_warnings, status->warnings);
    return load;
}

static bool is_in_load_unit(const Subtask *subtask)
{
    Loader *loader = subtask_loader(subtask);
    return loader && (subtask_only_copies(subtask) || !loader_wait_finished(loader, 0));
}

/* What the copy left out stays on show once the syncer has taken over. */
static void add_copy(Arena *arena, Subtask *subtask, Pb__SubTaskStatus *status)
{
    g_auto(LoaderStatus) copy = loader_status(subtask_loader(subtask));
    if (is_in_load_unit(subtask)) {
        status->unit = PB__UNIT_TYPE__Load;
        status->status_case = PB__SUB_TASK_STATUS__STATUS_LOAD;
        status->load = report_load(arena, &copy);
        g_auto(SyncerStatus) stored = syncer_status(subtask_syncer(subtask, NULL));
        add_warnings(arena, &status->load->warnings, &status->load->n_warnings, stored.warnings);
        return;
    }
    status->sync->copiedrows = (int64_t)copy.finished_rows;
    status->sync->unreplicatedstatements += (int64_t)copy.objects_left_out;
    add_warnings(arena, &status->sync->warnings, &status->sync->n_warnings, copy.warnings);
}

static void add_new_tables(Arena *arena, Backfill *backfill, Pb__SyncStatus *sync)
{
    g_auto(LoaderStatus) copy = {0};
    g_auto(SyncerStatus) second = {0};
    backfill_status(backfill, &copy, &second);
    add_warnings(arena, &sync->warnings, &sync->n_warnings, second.warnings);
    if (!backfill_is_under_way(backfill)) {
        add_warnings(arena, &sync->warnings, &sync->n_warnings, copy.warnings);
        return;
    }
    sync->synced = false;
    sync->newtables = message_new(arena, &pb__new_tables_status__descriptor);
    sync->newtables->unit = copy.finished ? PB__UNIT_TYPE__Sync : PB__UNIT_TYPE__Load;
    sync->newtables->load = report_load(arena, &copy);
    sync->newtables->syncerbinlog = report_position(arena, &second.applied);
}

/* Why changes to the subtask's tables do not reach the source's binlog, or have not; else NULL. */
static GError *find_shortfall(const Subtask *subtask, const SourceAnswer *answer)
{
    GapWatch *gaps = subtask_gap_watch(subtask);
    GError *shortfall = NULL;
    if (gaps && gap_watch_check(gaps, &shortfall) && answer && answer->stall)
        return g_error_copy(answer->stall);
    return shortfall;
}

static GError *find_failed_resync(Subtask *subtask)
{
    Syncer *syncer = subtask_syncer(subtask, NULL);
    g_auto(SyncerStatus) status = syncer ? syncer_status(syncer) : (SyncerStatus){0};
    return syncer ? report_failed_resync(subtask_name(subtask), status.resyncs) : NULL;
}

/* starvation is the relay's fault or the source's silence: a subtask that waits is not well. */
static Pb__SubTaskStatus *subtask_status(Arena *arena, Subtask *subtask, const SourceAnswer *answer,
                                         const GError *starvation)
{
    bool confirmed = is_confirmed(subtask, STATUS_TARGET_WAIT_MS);
    if (answer && subtask_gap_watch(subtask))
        gap_watch_observe(subtask_gap_watch(subtask), answer);
    g_auto(SubtaskState) state = report_read_state(subtask);
    confirmed &= !state.fault || state.stage == PB__STAGE__Paused;
    Pb__SubTaskStatus *status = message_new(arena, &pb__sub_task_status__descriptor);
    status->name = message_string(arena, subtask_name(subtask));
    status->stage = state.stage;
    status->unit = PB__UNIT_TYPE__Sync;
    Syncer *syncer = subtask_syncer(subtask, NULL);
    status->status_case = PB__SUB_TASK_STATUS__STATUS_SYNC;
    status->sync = syncer ? sync_status(arena, subtask, answer, confirmed)
                          : message_new(arena, &pb__sync_status__descriptor);
    g_autoptr(GError) shortfall = find_shortfall(subtask, answer);
    if (!shortfall)
        shortfall = find_failed_resync(subtask);
    if (!starvation)
        starvation = shortfall;
    /* A task that only copies needs the source to answer, but no binlog. */
    bool starves = state.stage == PB__STAGE__Running &&
                   (!subtask_only_copies(subtask) || error_is_transient(starvation));
    const GError *fault = state.fault || !starves ? state.fault : starvation;
    if (state.held || fault) {
        status->result = report_result(arena, fault);
        status->result->iscanceled = state.held;
        status->result->retries = state.retries;
    }
    status->sync->pauseat = message_string(arena, state.pause_at);
    if (syncer) {
        add_new_tables(arena, subtask_backfill(subtask), status->sync);
        shard_status_report(subtask_shard_status(subtask), arena, status);
    }
    if (subtask_loader(subtask))
        add_copy(arena, subtask, status);
    ThrottleHold hold = throttle_hold(subtask_throttle(subtask));
    if (state.stage == PB__STAGE__Running)
        throttle_hold_report(arena, &hold, status);
    return status;
}

void report_read_relay(const Source *source, RelayStatus *status)
{
    if (source->failure)
        status->error = g_error_copy(source->failure);
    else
        relay_status(source->relay, status);
}

/* What the source and its relay say now. */
typedef struct {
    SourceAnswer *answer; /* NULL for a broken source */
    RelayStatus relay;
} Sighting;

static void sighting_clear(Sighting *sighting)
{
    g_clear_pointer(&sighting->answer, source_answer_unref);
    relay_status_clear(&sighting->relay);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sighting, sighting_clear)

SourceAnswer *report_ask_source(const Source *source, int64_t max_age_ms, int64_t timeout_ms)
{
    SourceAnswer *answer = probe_ask(source->probe, max_age_ms, timeout_ms);
    if (!answer->failure)
        relay_notice_end(source->relay, &answer->end);
    return answer;
}

/* Fills *sighting, which is zeroed. Returns the source's answer, or NULL if that is a failure. */
static const SourceAnswer *sight(const Source *source, Sighting *sighting)
{
    sighting->answer = source->failure ? NULL : report_ask_source(source, 0, STATUS_PROBE_MS);
    report_read_relay(source, &sighting->relay);
    return sighting->answer && !sighting->answer->failure ? sighting->answer : NULL;
}

/* NULL if all is well. A relay that rests because it was told to is not at fault. */
static const GError *fault_of(const Sighting *sighting)
{
    const RelayStatus *relay = &sighting->relay;
    if (relay->error && !relay_duty_halts(relay->duty))
        return relay->error;
    return sighting->answer ? sighting->answer->failure : NULL;
}

static Pb__Stage relay_stage(const RelayStatus *relay)
{
    if (relay_duty_halts(relay->duty))
        return relay->duty == DUTY_PAUSED ? PB__STAGE__Paused : PB__STAGE__Stopped;
    bool stuck = relay->error &&
                 (!error_is_transient(relay->error) || error_is(relay->error, ERROR_DISK_FULL));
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
        relay->masterbinlog = report_position(arena, end);
        relay->masterbinloggtid = report_gtids(arena, end);
        relay->relaycatchupmaster = relay_has_caught_up(&status.end, end);
    }
    relay->relaysubdir = message_string(arena, status.sub_dir);
    status.end.pos.suffix = 0; /* DM names the file as on disk here */
    relay->relaybinlog = report_position(arena, &status.end);
    relay->relaybinloggtid = report_gtids(arena, &status.end);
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
    const SourceAnswer *answer = sight(loan->source, &sighting);
    const GError *fault = fault_of(&sighting);
    for (guint i = 0; i < loan->subtasks->len; i++)
        MESSAGE_APPEND(arena, reply, subtaskstatus,
                       subtask_status(arena, g_ptr_array_index(loan->subtasks, i), answer, fault));
    reply->relaystatus = relay_report(arena, sighting.relay, answer ? &answer->end : NULL, fault);
}

static Pb__SyncSQLError *sync_error(Arena *arena, Subtask *subtask, const GError *fault)
{
    Pb__SyncSQLError *entry = message_new(arena, &pb__sync_sqlerror__descriptor);
    entry->msg = adopt(arena, error_format(fault));
    entry->hint = message_string(arena, error_hint(fault));
    Backfill *backfill = subtask_backfill(subtask);
    if (backfill) {
        g_auto(SyncerStatus) status = syncer_status(backfill_syncer_at_fault(backfill));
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
    g_auto(SubtaskState) state = subtask_state(subtask);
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
    const SourceAnswer *answer = sight(loan->source, &sighting);
    reply->relayerror = message_new(arena, &pb__relay_error__descriptor);
    const GError *fault = fault_of(&sighting);
    g_autoptr(GError) shortfall = NULL;
    for (guint i = 0; !fault && i < loan->subtasks->len; i++)
        fault = shortfall = find_shortfall(g_ptr_array_index(loan->subtasks, i), answer);
    if (fault)
        reply->relayerror->msg = daemon_error_text(arena, fault);
}
