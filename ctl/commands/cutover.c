/* cutover: one verdict on whether the applications can move to the target. */
#include "ctl/check/check_data.h"
#include "ctl/commands/progress.h"
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "lib/base/clock.h"
#include "lib/base/shell_word.h"
#include "lib/config/syntax/scalar.h"
#include "lib/rpc/message.h"
#include "master/cutover/obstacles.h"

#define DEFAULT_QUIET_TIME "5s"

enum {
    HEARTBEAT_TIMEOUT_SECONDS = 70, /* above the default of replica_net_timeout */
    HEARTBEAT_POLL_MS = 250,
};

typedef struct {
    const Invocation *invocation;
    CtlSession *session;
    WatchedTask watched;
    uint32_t timeout_seconds;
    int64_t quiet_ms;
    bool awaits_replication;
    char **accepted; /* IDs and kinds of obstacles */
    bool has_checked;
    const Pb__CutoverResponse *listing; /* the latest of ListMissing and Inspect */
    json_t *reply;
    json_t *obstacles;    /* the reply's */
    const char *obstacle; /* why it is not ready; NULL while nothing is known against it */
    const char *refusal;  /* the master's reason for failing a step */
} CutoverRun;

static Pb__CutoverResponse *ask(CutoverRun *attempt, Pb__CutoverOp op, GError **error)
{
    Pb__CutoverRequest request = PB__CUTOVER_REQUEST__INIT;
    request.op = op;
    request.task = attempt->watched.task;
    request.readrows = attempt->has_checked;
    Pb__CutoverResponse *response = session_read(attempt->session, "Cutover", &request, error);
    if (!response || response->result)
        return response;
    attempt->refusal = response->msg;
    return NULL;
}

static void keep_field(const CutoverRun *attempt, const Pb__CutoverResponse *response,
                       const char *field)
{
    g_autoptr(json_t) fields = message_to_json(response);
    json_object_set(attempt->reply, field, json_object_get(fields, field));
}

static void warn(const CutoverRun *attempt, const char *text)
{
    output_note("warning: %s", text);
    json_array_append_new(json_object_get(attempt->reply, "warnings"), json_text(text));
}

/* Returns false, as the attempt ends here. */
static bool object(CutoverRun *attempt, const char *obstacle)
{
    attempt->obstacle = obstacle;
    return false;
}

/* What the sources show, once all that they have committed is applied. */
static const Pb__CutoverResponse *read_activity(CutoverRun *attempt, GError **error)
{
    if (attempt->awaits_replication) {
        const Pb__WaitSyncedResponse *synced = progress_until_synced(
            attempt->session, &attempt->watched, attempt->timeout_seconds, error);
        if (!synced || (!synced->result && !object(attempt, synced->msg)))
            return NULL;
    }
    return ask(attempt, PB__CUTOVER_OP__GetActivity, error);
}

static const char *find_lasting_transaction(const Pb__SourceActivity *before,
                                            const Pb__SourceActivity *now)
{
    for (size_t i = 0; i < now->n_opentransactions; i++)
        for (size_t j = 0; j < before->n_opentransactions; j++)
            if (g_str_equal(now->opentransactions[i], before->opentransactions[j]))
                return now->opentransactions[i];
    return NULL;
}

/* NULL if nothing was written. A binlog may grow by what is no part of the task. */
static const char *describe_writes(Arena *arena, const Pb__SourceActivity *before,
                                   const Pb__SourceActivity *now, const char *when)
{
    const char *open = find_lasting_transaction(before, now);
    if (open)
        return message_printf(arena, "source %s has changes that are not committed, in %s; end it",
                              now->source, open);
    if (now->changemark && now->changemark == before->changemark)
        return NULL;
    if (!*now->binlog)
        return before->readonly && now->readonly
                   ? NULL
                   : message_printf(arena,
                                    "source %s shows no binlog that could tell of writes; set "
                                    "read_only there",
                                    now->source);
    if (g_str_equal(before->binlog, now->binlog) &&
        g_str_equal(before->serveruuid, now->serveruuid))
        return NULL;
    return message_printf(arena, "source %s was written %s, between %s and %s; stop its writers",
                          now->source, when, before->binlog, now->binlog);
}

/* Reads the sources' activity again, and replaces *last. */
static bool confirm_quiet(CutoverRun *attempt, const Pb__CutoverResponse **last, const char *when,
                          GError **error)
{
    const Pb__CutoverResponse *before = *last, *now = read_activity(attempt, error);
    if (!now)
        return false;
    if (now->n_sources != before->n_sources)
        return object(attempt, "the task's sources have changed meanwhile");
    *last = now;
    for (size_t i = 0; i < now->n_sources && !attempt->obstacle; i++)
        attempt->obstacle = describe_writes(session_arena(attempt->session), before->sources[i],
                                            now->sources[i], when);
    return !attempt->obstacle;
}

static void report_sources(const CutoverRun *attempt, const Pb__CutoverResponse *activity)
{
    Arena *arena = session_arena(attempt->session);
    for (size_t i = 0; i < activity->n_sources; i++) {
        const Pb__SourceActivity *source = activity->sources[i];
        json_array_append_new(json_object_get(attempt->reply, "sources"),
                              json_pack("{s:s, s:s, s:b}", "source", source->source, "binlog",
                                        source->binlog, "readOnly", source->readonly));
        if (!source->readonly)
            warn(attempt, message_printf(arena,
                                         "source %s is not read-only, so nothing stops a later "
                                         "write",
                                         source->source));
    }
}

static bool list_missing(CutoverRun *attempt, GError **error)
{
    attempt->listing = ask(attempt, PB__CUTOVER_OP__ListMissing, error);
    attempt->awaits_replication = attempt->listing && !attempt->listing->validatesonly;
    return attempt->listing != NULL;
}

/* It comes first, so that the script is there whatever the verdict. */
static bool write_script(CutoverRun *attempt, GError **error)
{
    const char *path = flags_value(attempt->invocation->flags, "objects-sql", NULL);
    const Pb__CutoverResponse *found =
        path ? ask(attempt, PB__CUTOVER_OP__ScriptObjects, error) : NULL;
    if (!found)
        return !path;
    for (size_t i = 0; i < found->n_warnings; i++)
        warn(attempt, found->warnings[i]);
    return file_write_private(path, slice_of(found->script.data, found->script.len), error);
}

static void report_listing(const CutoverRun *attempt)
{
    const Pb__CutoverResponse *listing = attempt->listing;
    keep_field(attempt, listing, "toCreate");
    for (size_t i = 0; i < listing->n_tocreate; i++) {
        const Pb__MissingObject *one = listing->tocreate[i];
        output_note("to create: %s %s, from %s of source %s", one->kind, one->target, one->name,
                    one->source);
    }
    for (size_t i = 0; i < listing->n_storedwarnings; i++)
        warn(attempt, listing->storedwarnings[i]);
    for (size_t i = 0; i < listing->n_warnings; i++)
        warn(attempt, listing->warnings[i]);
}

/* What the check has excused or left out; NULL before there is one. */
static const json_t *omissions_of(const CutoverRun *attempt)
{
    return json_object_get(json_object_get(attempt->reply, "check"), "omissions");
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool blocks(const json_t *omission)
{
    return json_is_true(json_object_get(omission, "blocksCutover"));
}

/* Lists the obstacles anew. False if one is not accepted. */
static bool inspect(CutoverRun *attempt, GError **error)
{
    const char *const *accepted = (const char *const *)attempt->accepted;
    json_array_clear(attempt->obstacles);
    const Pb__CutoverResponse *found = ask(attempt, PB__CUTOVER_OP__Inspect, error);
    if (!found)
        return false;
    attempt->listing = found;
    obstacles_add_inspected(attempt->obstacles, found, accepted);
    obstacles_add_omitted(attempt->obstacles, omissions_of(attempt), accepted);
    return obstacles_count(attempt->obstacles, false) == 0;
}

/* A source with a channel on which nothing is known to have arrived between two readings; or NULL.
 * A link that has outlasted the replica's own time-out was not silent. */
static const Pb__SourceActivity *find_silent(const Pb__CutoverResponse *before,
                                             const Pb__CutoverResponse *now, int64_t between_ms)
{
    for (size_t i = 0; i < MIN(before->n_sources, now->n_sources); i++) {
        const Pb__SourceActivity *was = before->sources[i], *is = now->sources[i];
        if (is->nettimeout && between_ms > ((int64_t)is->nettimeout + 1) * 1000)
            continue;
        for (size_t k = 0; k < MIN(was->n_channelmarks, is->n_channelmarks); k++)
            if (g_str_equal(was->channelmarks[k], is->channelmarks[k]))
                return is;
    }
    return NULL;
}

static bool object_to_silence(const CutoverRun *attempt, const Pb__SourceActivity *source)
{
    g_autofree char *text =
        g_strdup_printf("source %s is a replica, and shows no event or heartbeat from its primary, "
                        "so it may lack what was committed there",
                        source->source);
    const char *hint = source->nettimeout
                           ? "let the source's account read performance_schema, or give a "
                             "--timeout above the source's replica_net_timeout"
                           : "check the link to the primary, and the channel's heartbeat period";
    obstacles_add(attempt->obstacles, &(Obstacle){"replica", text, hint, true},
                  (const char *const *)attempt->accepted);
    return obstacles_count(attempt->obstacles, false) == 0;
}

/* A replica whose link has fallen silent looks idle. So each source that is a replica must hear
 * from its primary once after the first reading, which was at first_ms. */
static bool await_heartbeats(CutoverRun *attempt, const Pb__CutoverResponse *first,
                             int64_t first_ms, GError **error)
{
    uint32_t seconds =
        attempt->timeout_seconds ? attempt->timeout_seconds : HEARTBEAT_TIMEOUT_SECONDS;
    int64_t deadline_ms = clock_now_ms() + (int64_t)seconds * 1000;
    const Pb__SourceActivity *silent = find_silent(first, first, 0);
    for (bool told = false; silent; told = true) {
        int64_t now_ms = clock_now_ms();
        const Pb__CutoverResponse *now = ask(attempt, PB__CUTOVER_OP__GetActivity, error);
        if (!now)
            return false;
        if (!(silent = find_silent(first, now, now_ms - first_ms)))
            break;
        if (now_ms >= deadline_ms)
            return object_to_silence(attempt, silent);
        if (!told)
            output_note("waiting for source %s to hear from its primary", silent->source);
        if (!cancel_sleep(session_cancel(attempt->session), HEARTBEAT_POLL_MS, error))
            return false;
    }
    return true;
}

static bool check_rows(CutoverRun *attempt)
{
    Arena *arena = session_arena(attempt->session);
    json_t *check = check_data_afresh(attempt->invocation, attempt->session);
    json_object_set_new(attempt->reply, "check", check);
    attempt->has_checked = true;
    if (!reply_succeeded(check)) {
        attempt->refusal = message_string(arena, text_of(check, "msg"));
        return false;
    }
    g_autofree char *task = shell_word(attempt->watched.task);
    return json_is_true(json_object_get(check, "consistent")) ||
           object(attempt, message_printf(arena, "%s; `check-data %s --repair` repairs rows",
                                          text_of(check, "msg"), task));
}

static bool raise_counters(CutoverRun *attempt, GError **error)
{
    const Pb__CutoverResponse *raised = ask(attempt, PB__CUTOVER_OP__RaiseCounters, error);
    if (!raised)
        return false;
    keep_field(attempt, raised, "counters");
    for (size_t i = 0; i < raised->n_counters; i++)
        output_note("raised the counter of %s from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                    raised->counters[i]->target, raised->counters[i]->from,
                    raised->counters[i]->to);
    return true;
}

/* On false, there is *error, the refusal, the obstacle or one in the list. The first inspection
 * spares a long check, and the second sees what has changed during it. */
static bool take_steps(CutoverRun *attempt, GError **error)
{
    const Pb__CutoverResponse *last =
        list_missing(attempt, error) ? read_activity(attempt, error) : NULL;
    const Pb__CutoverResponse *first = last;
    int64_t first_ms = clock_now_ms();
    bool ready = last && inspect(attempt, error);
    if (ready)
        output_note("watching the sources for writes");
    ready = ready && cancel_sleep(session_cancel(attempt->session), attempt->quiet_ms, error) &&
            confirm_quiet(attempt, &last, "while it was watched", error) && check_rows(attempt) &&
            inspect(attempt, error) && await_heartbeats(attempt, first, first_ms, error) &&
            raise_counters(attempt, error) &&
            confirm_quiet(attempt, &last, "during the check", error);
    if (last)
        report_sources(attempt, last);
    if (attempt->listing)
        report_listing(attempt);
    return ready;
}

/* It names all that the verdict does not cover. */
static char *describe_readiness(const CutoverRun *attempt)
{
    const Pb__CutoverResponse *listing = attempt->listing;
    g_autofree char *task = shell_word(attempt->watched.task);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "ready: run `stop-task %s`, %sand point the applications at the target",
                    task, listing->n_tocreate ? "create what is listed, " : "");
    if (listing->n_tocreate > 0)
        g_string_append_printf(text, "; triggers, routines, events or views to create: %zu",
                               listing->n_tocreate);
    for (size_t i = 0; i < json_array_size(omissions_of(attempt)); i++) {
        const json_t *omission = json_array_get(omissions_of(attempt), i);
        if (!blocks(omission))
            g_string_append_printf(text, "; %s", text_of(omission, "text"));
    }
    if (listing->n_warnings > 0)
        g_string_append_printf(text, "; excused differences of definitions, in `warnings`: %zu",
                               listing->n_warnings);
    if (listing->n_storedwarnings > 0)
        g_string_append_printf(text, "; the task has given warnings, in `warnings`: %zu",
                               listing->n_storedwarnings);
    g_autofree char *accepted = obstacles_describe(attempt->obstacles, true);
    if (*accepted)
        g_string_append_printf(text, "; passed over by --accept: %s", accepted);
    return g_string_free(text, false);
}

static void report_obstacles(const CutoverRun *attempt)
{
    bool certain = obstacles_are_certain(attempt->obstacles);
    g_autofree char *causes = obstacles_describe(attempt->obstacles, false);
    g_autofree char *hint = obstacles_hint(attempt->obstacles, "cutover", attempt->watched.task);
    g_autofree char *text =
        certain ? g_strconcat("not ready: ", causes, NULL) : g_strconcat(causes, "\n", hint, NULL);
    json_object_update_new(attempt->reply, json_pack("{s:b, s:o, s:o}", "result", certain, "msg",
                                                     json_text(text), "hint", json_text(hint)));
    if (certain)
        output_note("%s", hint);
}

static bool read_options(CutoverRun *attempt, GError **error)
{
    const Invocation *invocation = attempt->invocation;
    const char *quiet = flags_value(invocation->flags, "quiet-time", DEFAULT_QUIET_TIME);
    if (!scalar_read_duration(quiet, &attempt->quiet_ms) || attempt->quiet_ms <= 0)
        return invocation_refuse(invocation, error,
                                 "--quiet-time takes a duration such as 30s, not '%s'", quiet);
    attempt->watched.task =
        file_or_task_name(session_arena(attempt->session), invocation->args[0], error);
    return attempt->watched.task &&
           progress_read_timeout(invocation, &attempt->timeout_seconds, error) &&
           check_data_apply_limits(invocation, &(CheckLimits){0}, error);
}

json_t *run_cutover(const Invocation *invocation, CtlSession *session, G_GNUC_UNUSED GError **error)
{
    json_t *reply = reply_of_success("");
    json_object_update_new(reply, json_pack("{s:b, s:[], s:n, s:[], s:[], s:[], s:[]}", "ready",
                                            false, "sources", "check", "counters", "toCreate",
                                            "warnings", "obstacles"));
    g_auto(GStrv) accepted = flags_list(invocation->flags, "accept");
    CutoverRun attempt = {.invocation = invocation,
                          .session = session,
                          .accepted = accepted,
                          .reply = reply,
                          .obstacles = json_object_get(reply, "obstacles")};
    g_autoptr(GError) cause = NULL;
    bool ready = read_options(&attempt, &cause) && write_script(&attempt, &cause) &&
                 take_steps(&attempt, &cause);
    g_autofree char *readiness = ready ? describe_readiness(&attempt) : NULL;
    json_object_set_new(reply, "ready", json_boolean(ready));
    if (ready)
        json_object_set_new(reply, "msg", json_text(readiness));
    else if (cause)
        json_object_update_new(reply, reply_of_error(cause));
    else if (attempt.refusal)
        json_object_update_new(reply,
                               json_pack("{s:b, s:s}", "result", false, "msg", attempt.refusal));
    else if (attempt.obstacle)
        json_object_set_new(reply, "msg", json_sprintf("not ready: %s", attempt.obstacle));
    else
        report_obstacles(&attempt);
    output_note("%s%s", json_is_true(json_object_get(reply, "result")) ? "" : "no verdict: ",
                text_of(reply, "msg"));
    return reply;
}
