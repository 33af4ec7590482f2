#include "ctl/commands/status.h"

#include "ctl/commands/progress.h"
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"
#include "lib/base/shell_word.h"

/* One task, over the sources seen so far. */
typedef struct {
    Pb__Stage stage;
    const char *trouble;
    json_t *workers;
} TaskSummary;

/* NULL if all is well. */
static const char *trouble_of(const Pb__SubTaskStatus *subtask, const Pb__RelayStatus *relay)
{
    if (subtask->stage == PB__STAGE__Paused && status_error(subtask->result))
        return "Some error occurred in subtask";
    if (subtask->stage != PB__STAGE__Running || !relay)
        return NULL;
    /* A copy can do without the relay, but not without the source. */
    bool copying = subtask->unit != PB__UNIT_TYPE__Sync;
    if (status_error(relay->result) && (!copying || status_error(subtask->result)))
        return "Relay status is Error";
    if (copying)
        return NULL;
    if (relay->stage == PB__STAGE__Paused)
        return "Relay status is Paused";
    return relay->stage == PB__STAGE__Stopped ? "Relay status is Stopped" : NULL;
}

static void add_subtask(TaskSummary *task, const Pb__QueryStatusResponse *source,
                        const Pb__SubTaskStatus *subtask)
{
    if (json_array_size(task->workers) == 0 || subtask->stage == PB__STAGE__Paused)
        task->stage = subtask->stage;
    else if (task->stage != PB__STAGE__Paused && task->stage != subtask->stage)
        task->stage = PB__STAGE__Running;
    const char *trouble = trouble_of(subtask, source->relaystatus);
    if (trouble && (!task->trouble || subtask->stage == PB__STAGE__Paused))
        task->trouble = trouble;
    json_array_append_new(task->workers, json_text(source->worker));
}

/* Hands the task's workers over to the list. */
static gboolean append_task(void *name, void *summary, void *list)
{
    const TaskSummary *task = summary;
    g_autofree char *word = shell_word(name);
    g_autofree char *state =
        task->trouble
            ? g_strdup_printf("Error - %s. Please run `query-status %s` to get more details.",
                              task->trouble, word)
            : g_strdup(status_stage_name(task->stage));
    json_array_append_new(list,
                          json_pack("{s:o, s:o, s:o}", "taskName", json_text(name), "taskStatus",
                                    json_text(state), "workers", task->workers));
    return false;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

/* For the sources that have no task to show their trouble. */
static char *describe_idle_sources(const Pb__QueryStatusListResponse *status)
{
    GString *text = g_string_new(status->msg);
    for (size_t i = 0; i < status->n_workers; i++) {
        const Pb__QueryStatusResponse *source = status->workers[i];
        const Pb__ProcessError *fault =
            source->relaystatus ? status_error(source->relaystatus->result) : NULL;
        if (fault && source->n_subtaskstatus == 0)
            g_string_append_printf(text, "%swarning: source %s: %s", text->len ? "\n" : "",
                                   source->sourceid, fault->msg);
    }
    return g_string_free(text, false);
}

json_t *status_summary(const Pb__QueryStatusListResponse *status)
{
    g_autoptr(GTree) tasks = g_tree_new_full(compare_names, NULL, NULL, g_free);
    for (size_t i = 0; i < status->n_workers; i++) {
        const Pb__QueryStatusResponse *source = status->workers[i];
        for (size_t j = 0; j < source->n_subtaskstatus; j++) {
            const Pb__SubTaskStatus *subtask = source->subtaskstatus[j];
            TaskSummary *task = g_tree_lookup(tasks, subtask->name);
            if (!task) {
                task = g_new0(TaskSummary, 1);
                task->workers = json_array();
                g_tree_insert(tasks, subtask->name, task);
            }
            add_subtask(task, source, subtask);
        }
    }
    json_t *list = json_array();
    g_tree_foreach(tasks, append_task, list);
    g_autofree char *msg = describe_idle_sources(status);
    json_t *reply = reply_of_success(msg);
    json_object_set_new(reply, "tasks", list);
    return reply;
}

json_t *run_query_status(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__QueryStatusListRequest request = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    request.name = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.name)
        return NULL;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    const Pb__QueryStatusListResponse *status =
        session_read(session, "QueryStatus", &request, error);
    g_autoptr(json_t) whole = reply_of_message(status);
    bool wants_whole = *request.name || request.n_workers || flags_has(invocation->flags, "more");
    /* The summary has no place for a worker that does not answer. */
    if (!whole || wants_whole || !reply_succeeded(whole))
        return g_steal_pointer(&whole);
    return status_summary(status);
}

json_t *run_query_error(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__QueryErrorListRequest request = PB__QUERY_ERROR_LIST_REQUEST__INIT;
    request.name = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.name)
        return NULL;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_read(session, "QueryError", &request, error));
}

json_t *run_wait_synced(const Invocation *invocation, CtlSession *session, GError **error)
{
    uint32_t seconds = 0;
    if (!progress_read_timeout(invocation, &seconds, error))
        return NULL;
    WatchedTask watch = {.task =
                             file_or_task_name(session_arena(session), invocation->args[0], error)};
    if (!watch.task)
        return NULL;
    return reply_of_message(progress_until_synced(session, &watch, seconds, error));
}
