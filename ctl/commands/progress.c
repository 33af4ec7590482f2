#include "ctl/commands/progress.h"

#include <inttypes.h>

#include "ctl/output/output.h"
#include "ctl/output/ticker.h"
#include "lib/base/error.h"
#include "lib/daemon/vitals.h"

enum {
    POLL_MS = 1000,
    STATUS_TIMEOUT_MS = VITALS_VALID_MS - POLL_MS,
    REPLY_MARGIN_MS = 15000, /* the master says itself that the time is up */
};

typedef struct {
    const WatchedTask *watched;
    Ticker ticker;
    char *errors;
} TaskDisplay;

static void describe_copy(GString *line, const Pb__LoadStatus *load)
{
    ticker_append_bar(g_string_append(line, ", copy "), g_ascii_strtod(load->progress, NULL));
    g_string_append_printf(line, " %s, %" PRId64 " rows, %" PRId64 " rows/s", load->progress,
                           load->finishedrows, load->rowspersecond);
    if (load->secondsleft > 0)
        g_string_append_printf(line, ", %" PRId64 ":%02" PRId64 " left", load->secondsleft / 60,
                               load->secondsleft % 60);
}

static void describe(GString *line, const Pb__SubTaskStatus *subtask)
{
    g_string_append(line, status_stage_name(subtask->stage));
    if (subtask->throttling_case)
        g_string_append_printf(line, " (throttled: %s)", subtask->throttled->msg);
    if (subtask->status_case == PB__SUB_TASK_STATUS__STATUS_LOAD)
        describe_copy(line, subtask->load);
    if (subtask->status_case != PB__SUB_TASK_STATUS__STATUS_SYNC)
        return;
    const Pb__SyncStatus *sync = subtask->sync;
    bool troubled = status_error(subtask->result) != NULL;
    if (sync->synced && !troubled)
        g_string_append(line, ", synced");
    else if (subtask->stage == PB__STAGE__Running && (!troubled || sync->secondsbehindmaster > 0))
        g_string_append_printf(line, ", %" PRId64 " s behind, %" PRId64 " rows/s",
                               sync->secondsbehindmaster, sync->recenttps);
    for (size_t i = 0; i < sync->n_unresolvedgroups; i++)
        g_string_append_printf(line, ", DDL lock on %s", sync->unresolvedgroups[i]->target);
    for (size_t i = 0; i < MIN(sync->n_resyncs, 1); i++)
        g_string_append_printf(line, ", resync of %s at %" PRId64 " of about %" PRId64 " rows",
                               sync->resyncs[i]->table, sync->resyncs[i]->finishedrows,
                               sync->resyncs[i]->estimatetotalrows);
    g_string_append_printf(line, ", %" PRId64 " rows", sync->copiedrows + sync->totalevents);
    if (*sync->syncerbinlog)
        g_string_append_printf(line, ", at %s", sync->syncerbinlog);
}

static void describe_error(GString *errors, const TaskDisplay *display, const char *source,
                           const Pb__SubTaskStatus *subtask)
{
    const Pb__ProcessError *cause = status_error(subtask->result);
    if (!cause)
        return;
    bool paused = subtask->stage == PB__STAGE__Paused;
    g_string_append_printf(errors, "%s%s %s: %s", errors->len > 0 ? "\n" : "", source,
                           paused ? "is paused" : "is retrying", cause->msg);
    if (*cause->hint)
        g_string_append_printf(errors, "\n%s", cause->hint);
    if (paused && display->watched->advice)
        g_string_append_printf(errors, "\n%s", display->watched->advice);
}

static void show(TaskDisplay *display, GString *line, const char *errors)
{
    ticker_erase(&display->ticker);
    if (*errors && g_strcmp0(errors, display->errors) != 0)
        output_note("%s", errors);
    g_free(display->errors);
    display->errors = g_strdup(errors);
    ticker_show(&display->ticker, line->str);
}

static void refresh(TaskDisplay *display, RpcClient *client, Cancel *stop)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__QueryStatusListRequest request = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    request.name = display->watched->task;
    g_autoptr(GError) error = NULL;
    const Pb__QueryStatusListResponse *status =
        rpc_client_call(client, "QueryStatus", &request,
                        (RpcOptions){STATUS_TIMEOUT_MS, stop, true}, arena, &error);
    if (cancel_fired(stop))
        return;

    g_autoptr(GString) line = g_string_new(status ? status->msg : error->message);
    g_autoptr(GString) errors = g_string_new(NULL);
    for (size_t i = 0; status && i < status->n_workers; i++) {
        const Pb__QueryStatusResponse *source = status->workers[i];
        g_string_append_printf(line, "%s%s: ", line->len > 0 ? "; " : "", source->sourceid);
        if (source->result && source->n_subtaskstatus > 0) {
            describe(line, source->subtaskstatus[0]);
            describe_error(errors, display, source->sourceid, source->subtaskstatus[0]);
        } else {
            g_string_append(line, source->msg);
        }
    }
    show(display, line, errors->str);
}

/* True once stop fires. */
static bool follow(RpcClient *client, const WatchedTask *watched, Cancel *stop, GError **error)
{
    TaskDisplay display = {.watched = watched, .ticker = ticker_start()};
    bool healthy = true;
    while (healthy && cancel_sleep(stop, POLL_MS, NULL)) {
        healthy = !watched->check || watched->check(watched->data, error);
        if (healthy)
            refresh(&display, client, stop);
    }
    ticker_end(&display.ticker);
    g_free(display.errors);
    return healthy;
}

bool progress_until_interrupted(CtlSession *session, const WatchedTask *watched, GError **error)
{
    RpcClient *client = session_client(session, error);
    return client && follow(client, watched, session_cancel(session), error);
}

bool progress_read_timeout(const Invocation *invocation, uint32_t *seconds, GError **error)
{
    const char *text = flags_value(invocation->flags, "timeout", "0");
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &number, NULL))
        return invocation_refuse(invocation, error,
                                 "--timeout takes a whole number of seconds, not '%s'", text);
    *seconds = (uint32_t)number;
    return true;
}

/* The one long call. Asking again and again would move the goal each time. */
typedef struct {
    RpcClient *client;
    Pb__WaitSyncedRequest request;
    Arena *arena;
    Cancel *over; /* ends the call, and fires when it has ended */
    Pb__WaitSyncedResponse *reply;
    GError *error;
} SyncedCall;

static void *call_wait_synced(void *data)
{
    SyncedCall *wait = data;
    int64_t limit_ms = (int64_t)wait->request.timeoutseconds * 1000;
    RpcOptions options = {limit_ms > 0 ? limit_ms + REPLY_MARGIN_MS : 0, wait->over, true};
    wait->reply = rpc_client_call(wait->client, "WaitSynced", &wait->request, options, wait->arena,
                                  &wait->error);
    cancel_fire(wait->over);
    return NULL;
}

static void fire(void *cancel)
{
    cancel_fire(cancel);
}

Pb__WaitSyncedResponse *progress_until_synced(CtlSession *session, const WatchedTask *watched,
                                              uint32_t timeout_seconds, GError **error)
{
    g_autoptr(Cancel) over = cancel_new();
    SyncedCall wait = {.client = session_client(session, error),
                       .request = PB__WAIT_SYNCED_REQUEST__INIT,
                       .arena = session_arena(session),
                       .over = over};
    if (!wait.client)
        return NULL;
    wait.request.name = watched->task;
    wait.request.timeoutseconds = timeout_seconds;

    pthread_t thread;
    int failure = pthread_create(&thread, NULL, call_wait_synced, &wait);
    g_assert(failure == 0);
    cancel_watch(session_cancel(session), fire, over);
    bool healthy = follow(wait.client, watched, over, error);
    cancel_unwatch(session_cancel(session), over);
    cancel_fire(over);
    pthread_join(thread, NULL);

    if (healthy && wait.error)
        error_move(error, &wait.error);
    g_clear_error(&wait.error);
    return healthy ? wait.reply : NULL;
}
