/* The worker's side of wait-synced. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/daemon/point_message.h"
#include "lib/daemon/throttle_message.h"
#include "lib/rpc/message.h"
#include "worker/report/report_private.h"

enum {
    WAIT_SLICE_MS = 400,
    HEARTBEAT_WAIT_US = 3 * G_USEC_PER_SEC,
};

static bool check_not_paused(Subtask *subtask, GError **error)
{
    g_auto(SubtaskState) state = subtask_state(subtask);
    if (state.stage != PB__STAGE__Paused)
        return true;
    error_report(error, ERROR_NOT_RUNNING, "task %s is Paused on source %s%s%s",
                 subtask_name(subtask), subtask_source(subtask)->spec->id, state.fault ? ": " : "",
                 state.fault ? state.fault->message : "");
    if (state.fault)
        return error_set_hint(error, "%s", error_hint(state.fault));
    return shell_word_hint(error, "resume-task %s", subtask_name(subtask));
}

static char *obstacle_text(Arena *arena, Subtask *subtask, const BinlogPoint *end)
{
    g_auto(RelayStatus) relay = {0};
    g_auto(SubtaskState) state = report_read_state(subtask);
    report_read_relay(subtask_source(subtask), &relay);
    g_auto(SyncerStatus) status = syncer_status(subtask_syncer(subtask, NULL));
    const GError *fault = state.fault ? state.fault : relay.error;
    g_autofree char *parked = shard_status_find_obstacle(subtask_shard_status(subtask), end);
    return message_printf(arena, "%s%sapplied up to %s of %s%s%s", parked ? parked : "",
                          parked ? "; other rows are " : "",
                          report_position(arena, &status.applied), report_position(arena, end),
                          fault ? ": " : "", fault ? fault->message : "");
}

/* False, with the obstacle, while there is a copy to finish. */
static bool wait_for_copy(Subtask *subtask, Arena *arena, Pb__WaitAppliedResponse *reply)
{
    Loader *loader = subtask_loader(subtask);
    if (!loader || loader_wait_finished(loader, WAIT_SLICE_MS))
        return true;
    g_auto(SubtaskState) state = subtask_state(subtask);
    g_auto(LoaderStatus) copy = loader_status(loader);
    reply->obstacle =
        message_printf(arena, "the full copy is at %s%s%s", report_load(arena, &copy)->progress,
                       state.fault ? ": " : "", state.fault ? state.fault->message : "");
    return false;
}

/* The target is asked after the user's call, and after the rows were applied. */
static void confirm_on_target(Subtask *subtask, TargetQuestion question, Arena *arena,
                              Pb__WaitAppliedResponse *reply)
{
    question.wait_ms = WAIT_SLICE_MS;
    reply->applied = subtask_is_confirmed(subtask, &question);
    if (reply->applied)
        return;
    g_auto(SubtaskState) state = report_read_state(subtask);
    reply->obstacle =
        message_printf(arena, "the target has not confirmed what was applied%s%s",
                       state.fault ? ": " : "", state.fault ? state.fault->message : "");
}

/* A replica's link has been alive since the call only if it has heard from its primary since. That
 * is waited for if a heartbeat is due soon, or is late. */
static bool awaits_heartbeat(const SourceAnswer *answer, int64_t call_us)
{
    return answer->progress.heard_us < call_us &&
           answer->progress.due_us <= call_us + HEARTBEAT_WAIT_US;
}

static char *describe_unheard(Arena *arena, const Source *source, const ReplicaProgress *progress,
                              int64_t call_us)
{
    g_autofree char *age =
        progress->heard_us > 0
            ? g_strdup_printf(" (it did within the %" G_GINT64_FORMAT " s before)",
                              (call_us - progress->heard_us) / G_USEC_PER_SEC + 1)
            : g_strdup("");
    return message_printf(
        arena,
        "source %s is a replica, and all that it has received is applied. It was not seen to hear "
        "from its primary after this call%s, so a link that has failed silently cannot be ruled "
        "out. `cutover` rules it out; so does this command, with a heartbeat period of 3 s or "
        "less%s",
        source->spec->id, age,
        progress->due_us == INT64_MAX ? " and, on MySQL, access to performance_schema" : "");
}

/* Fills *end with a place in the source's binlog before which lies all that was committed, there or
 * on its primaries, by the time of the user's call. Without one yet, it sets the obstacle. */
static bool find_end(Subtask *subtask, int64_t elapsed_ms, BinlogPoint *end, Arena *arena,
                     Pb__WaitAppliedResponse *reply, GError **error)
{
    const Source *source = subtask_source(subtask);
    int64_t call_us = g_get_monotonic_time() - elapsed_ms * 1000;
    g_autoptr(SourceAnswer) answer = report_ask_source(source, elapsed_ms, WAIT_SLICE_MS);
    gap_watch_observe(subtask_gap_watch(subtask), answer);
    if (answer->failure) {
        g_propagate_error(error, g_error_copy(answer->failure));
        return false;
    }
    if (!report_is_complete(answer, call_us) || awaits_heartbeat(answer, call_us)) {
        g_autoptr(SourceAnswer) later = report_ask_source(source, 0, WAIT_SLICE_MS);
        if (!later->failure) {
            source_answer_unref(answer);
            answer = g_steal_pointer(&later);
            gap_watch_observe(subtask_gap_watch(subtask), answer);
        }
    }
    if (!report_is_complete(answer, call_us))
        reply->obstacle = report_delay(arena, answer);
    else if (awaits_heartbeat(answer, call_us))
        reply->obstacle = "the source is a replica that has had no event or heartbeat from its "
                          "primary since the call";
    else
        binlog_point_copy(end, &answer->end);
    if (end->pos.file[0] && answer->progress.heard_us < call_us)
        reply->caveat = describe_unheard(arena, source, &answer->progress, call_us);
    return true;
}

/* The probe that has confirmed the rows has also read the task's resyncs. */
static bool wait_for_resyncs(Subtask *subtask, Arena *arena, Pb__WaitAppliedResponse *reply,
                             GError **error)
{
    g_auto(SyncerStatus) status = syncer_status(subtask_syncer(subtask, NULL));
    if (status.resyncs->len == 0)
        return true;
    confirm_on_target(subtask, (TargetQuestion){0}, arena, reply);
    syncer_status_clear(&status);
    status = syncer_status(subtask_syncer(subtask, NULL));
    if (!reply->applied || status.resyncs->len == 0)
        return true;
    reply->applied = false;
    reply->resyncing = true;
    reply->obstacle = report_resync_obstacle(arena, status.resyncs);
    g_autoptr(GError) failure = report_failed_resync(subtask_name(subtask), status.resyncs);
    return !failure || error_move(error, &failure);
}

static bool wait_for_all(Subtask *subtask, const Pb__WaitAppliedRequest *request, Arena *arena,
                         Pb__WaitAppliedResponse *reply, GError **error)
{
    if (!check_not_paused(subtask, error))
        return false;
    if (subtask_only_validates(subtask)) {
        error_report(error, ERROR_UNSUPPORTED, "task %s does not replicate", subtask_name(subtask));
        return shell_word_hint(error, "`validation status %s` shows how far it has come",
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
                     : !find_end(subtask, age_ms, &end, arena, reply, error))
        return false;
    if (!end.pos.file[0])
        return true;
    reply->end = point_to_message(arena, &end);
    if (!wait_for_copy(subtask, arena, reply))
        return true;
    bool applied = syncer_wait_applied(subtask_syncer(subtask, NULL), &end, WAIT_SLICE_MS);
    g_autofree char *parked = shard_status_find_obstacle(subtask_shard_status(subtask), &end);
    reply->obstacle = message_string(arena, parked);
    if (!*reply->obstacle && !applied)
        reply->obstacle = obstacle_text(arena, subtask, &end);
    else if (!*reply->obstacle && backfill_is_under_way(subtask_backfill(subtask)))
        reply->obstacle = "the new tables have not caught up";
    else if (!*reply->obstacle && !gap_watch_note_applied(subtask_gap_watch(subtask), &end))
        reply->obstacle = "the record of gaps in the binlog has not been read from the target";
    else if (!*reply->obstacle)
        confirm_on_target(subtask,
                          (TargetQuestion){MIN(age_ms, STATUS_TARGET_AGE_MS), .applied = &end},
                          arena, reply);
    return !reply->applied || (gap_watch_check(subtask_gap_watch(subtask), error) &&
                               wait_for_resyncs(subtask, arena, reply, error));
}

bool report_applied(Subtask *subtask, const Pb__WaitAppliedRequest *request, Arena *arena,
                    Pb__WaitAppliedResponse *reply, GError **error)
{
    if (!wait_for_all(subtask, request, arena, reply, error))
        return false;
    ThrottleHold hold = throttle_hold(subtask_throttle(subtask));
    if (!reply->applied && !reply->resyncing)
        reply->obstacle = throttle_hold_append(arena, &hold, reply->obstacle);
    return true;
}
