/* Also the API's method Switchover. */
#include "master/switchover/switches.h"

#include "lib/base/lock.h"
#include "lib/base/shared.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "master/check/check_job.h"
#include "master/switchover/attempt.h"
#include "master/switchover/reverse.h"
#include "master/switchover/settle.h"

enum {
    PERIOD_MS = 250,
    WAIT_MS = 500,
    REOPEN_MS = 3000, /* for a run that is being stopped */
};

/* Shared with the calls that wait on it. */
typedef struct {
    SwitchRun *run;
    char *id;
    bool is_new;
    pthread_t thread;
} SwitchThread;

struct Switches {
    const Master *master;
    Cancel *stop;
    pthread_t thread;
    pthread_mutex_t mutex; /* is held while a thread ends, and while a record is replaced */
    GHashTable *threads;   /* by task */
    Cluster *cluster;      /* NULL while the store cannot be read */
};

static void switch_thread_clear(void *data)
{
    SwitchThread *thread = data;
    switch_run_free(thread->run);
    g_free(thread->id);
}

static void switch_thread_unref(SwitchThread *thread)
{
    shared_unref(thread, switch_thread_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SwitchThread, switch_thread_unref)

static void end_thread(void *data)
{
    SwitchThread *thread = data;
    run_abort(thread->run, "the master is stopping, or has lost the lead");
    cancel_fire(thread->run->stop);
    run_await_end(thread->run, REOPEN_MS);
    cancel_fire(thread->run->halt);
    pthread_join(thread->thread, NULL);
    switch_thread_unref(thread);
}

static char *describe_failure(SwitchRun *run, const GError *error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *cause = run_abort_cause(run);
    const char *activity = run_await(run, 0, 0, arena)->activity;
    return cause ? g_strconcat(cause, *activity ? ", while " : "", activity, NULL)
                 : g_strconcat(error->message, *error_hint(error) ? "\nhint: " : "",
                               error_hint(error), NULL);
}

static void *run_switch(void *data)
{
    const SwitchThread *thread = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *failure = thread->is_new && !switch_attempt(thread->run, &error)
                                   ? describe_failure(thread->run, error)
                                   : NULL;
    switch_settle(thread->run, failure);
    run_end(thread->run);
    return NULL;
}

/* With the mutex held. request is NULL for a switch that has begun before. */
static SwitchThread *start_thread(Switches *switches, const Pb__SwitchRecord *record,
                                  const Pb__SwitchRequest *request, GError **error)
{
    g_hash_table_remove(switches->threads, record->state->task);
    g_autoptr(SwitchThread) thread = shared_new(sizeof(SwitchThread));
    *thread = (SwitchThread){switch_run_new(switches->master, record), g_strdup(record->state->id),
                             .is_new = request != NULL};
    if (request && request->limits)
        thread->run->limits = *request->limits;
    if (!thread_start(&thread->thread, run_switch, thread, error))
        return NULL;
    g_hash_table_insert(switches->threads, g_strdup(record->state->task), shared_ref(thread));
    return g_steal_pointer(&thread);
}

/* With the mutex held. The record's thread, started if need be; NULL if it needs none. */
static SwitchThread *thread_of(Switches *switches, const Cluster *cluster,
                               const Pb__SwitchRecord *record)
{
    SwitchThread *thread = g_hash_table_lookup(switches->threads, record->state->task);
    if (thread && g_str_equal(thread->id, record->state->id) && !run_await_end(thread->run, 0))
        return shared_ref(thread);
    return switch_needs_settling(cluster, record) ? start_thread(switches, record, NULL, NULL)
                                                  : NULL;
}

static gboolean is_gone(void *task, G_GNUC_UNUSED void *thread, void *cluster)
{
    return !cluster || !cluster_switch(cluster, task);
}

static void tend_all(Switches *switches)
{
    LOCK_SCOPE(&switches->mutex);
    Store *store = switches->master->store;
    g_autoptr(Cluster) roster = cluster_load_roster(store, NULL);
    if (!switches->cluster || !roster ||
        roster->head->revision != switches->cluster->head->revision) {
        g_clear_pointer(&switches->cluster, cluster_free);
        switches->cluster = roster ? cluster_load(store, NULL) : NULL;
    }
    Cluster *cluster = switches->cluster;
    /* A leader whose store is slow for a moment loses no long check over it. */
    if (cluster || !master_leads(switches->master))
        g_hash_table_foreach_remove(switches->threads, is_gone, cluster);
    for (guint i = 0; cluster && i < cluster->switches->len; i++) {
        SwitchThread *thread = thread_of(switches, cluster, cluster->switches->pdata[i]);
        g_clear_pointer(&thread, switch_thread_unref);
    }
}

static void *keep_tending(void *data)
{
    Switches *switches = data;
    do
        tend_all(switches);
    while (cancel_sleep(switches->stop, PERIOD_MS, NULL));
    return NULL;
}

static void switches_dispose(Switches *switches)
{
    g_hash_table_unref(switches->threads);
    g_clear_pointer(&switches->cluster, cluster_free);
    cancel_free(switches->stop);
    pthread_mutex_destroy(&switches->mutex);
    g_free(switches);
}

Switches *switches_start(const Master *master, GError **error)
{
    Switches *switches = g_new(Switches, 1);
    *switches =
        (Switches){.master = master, .stop = cancel_new(), .threads = string_map_new(end_thread)};
    pthread_mutex_init(&switches->mutex, NULL);
    if (thread_start(&switches->thread, keep_tending, switches, error))
        return switches;
    switches_dispose(switches);
    return NULL;
}

void switches_free(Switches *switches)
{
    cancel_fire(switches->stop);
    pthread_join(switches->thread, NULL);
    switches_dispose(switches);
}

/* The record of a new switch, which is not stored yet. */
static Pb__SwitchRecord *draft_record(const Cluster *cluster, const Pb__SwitchRequest *request,
                                      GError **error)
{
    Arena *arena = cluster->arena;
    const Pb__SwitchRecord *last = cluster_switch(cluster, request->task);
    bool back = request->options->back;
    if (back != (last && last->state->isreversed)) {
        error_report(error, ERROR_ARGUMENT, "task %s is %sswitched over", request->task,
                     back ? "not " : "");
        return NULL;
    }
    g_autofree char *reverse = reverse_name(request->task);
    const Pb__SubtaskSpec *leading = cluster_task(cluster, back ? reverse : request->task);
    g_autoptr(TaskConfig) forward =
        leading ? task_config_parse(slice_of_string(back ? last->forwardconfig : leading->config),
                                    request->task, error)
                : NULL;
    if (!leading)
        error_report(error, ERROR_NOT_FOUND,
                     back ? "task %s does not exist, so the old server has fallen behind"
                          : "task %s does not exist",
                     back ? reverse : request->task);
    if (!forward)
        return NULL;
    Pb__SwitchRecord *record = message_new(arena, &pb__switch_record__descriptor);
    Pb__SwitchState *state = record->state = message_new(arena, &pb__switch_state__descriptor);
    g_autofree char *id = g_uuid_string_random();
    state->task = request->task;
    state->id = message_string(arena, id);
    state->options = request->options;
    state->stage = PB__SWITCH_STAGE__Preparing;
    state->isreversed = back;
    if (!request->options->noreverse)
        state->nexttask = back ? request->task : message_string(arena, reverse);
    record->leadingtask = leading->task;
    record->leadingconfig = leading->config;
    record->forwardconfig = back ? last->forwardconfig : leading->config;
    Slice throttle = leading->throttle ? message_pack(arena, leading->throttle) : (Slice){0};
    record->forwardthrottle = back ? last->forwardthrottle
                                   : (ProtobufCBinaryData){throttle.size, (uint8_t *)throttle.data};
    record->nextconfig = back ? last->forwardconfig : "";
    record->nextsource = message_string(
        arena, back ? ((const InstanceConfig *)forward->instances->pdata[0])->source_id : reverse);
    record->endedconfig = last ? last->endedconfig : "";
    record->leftreadonly = last && last->leftreadonly;
    if (last)
        state->earlier =
            last->state->stage == PB__SWITCH_STAGE__Switched ? last->state : last->state->earlier;
    for (size_t i = 0; back && i < last->n_schemasatswitchover; i++)
        MESSAGE_APPEND(arena, record, schemasatswitchover, last->schemasatswitchover[i]);
    return record;
}

static bool begin_record(Cluster *cluster, void *data, GError **error)
{
    const Pb__SwitchRequest *request = data;
    Pb__SwitchRecord *record = draft_record(cluster, request, error);
    if (!record || !switch_check_unhindered(cluster, record->leadingtask, error))
        return false;
    g_ptr_array_remove(cluster->switches, cluster_switch(cluster, request->task));
    g_ptr_array_add(cluster->switches, record);
    return true;
}

static bool rehearse(RpcCall *call, const Pb__SwitchRequest *request, Pb__SwitchResponse *reply,
                     GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    const Pb__SwitchRecord *record = cluster ? draft_record(cluster, request, error) : NULL;
    if (!record || !switch_check_unhindered(cluster, record->leadingtask, error))
        return false;
    SwitchRun *run = switch_run_new(api_master(call), record);
    cancel_watch(call->cancel, thread_pass_signal, run->attempt);
    bool is_ready = switch_dry_run(run, call->arena, reply, error);
    cancel_unwatch(call->cancel, run->attempt);
    switch_run_free(run);
    return is_ready;
}

static Pb__SwitchState *stored_state(Arena *arena, const Pb__SwitchRecord *record)
{
    Pb__SwitchState *state = message_copy(arena, record->state);
    state->notice = switch_notice(arena, state);
    return state;
}

/* Whether the request is to follow that switch, rather than begin one. */
static bool is_continued(const Pb__SwitchState *state, const Pb__SwitchOptions *wanted)
{
    if (state->stage == PB__SWITCH_STAGE__Switched)
        return state->options->back == wanted->back;
    return switch_is_unfinished(state);
}

/* Whether the request repeats the switch that is still in force, after one that was undone. */
static bool repeats_earlier(const Pb__SwitchRecord *last, const Pb__SwitchOptions *wanted)
{
    const Pb__SwitchState *state = last ? last->state : NULL;
    return state && state->stage == PB__SWITCH_STAGE__Undone && !state->unfenceisdue &&
           state->earlier && state->earlier->options->back == wanted->back;
}

static bool restore_earlier(Cluster *cluster, void *data, G_GNUC_UNUSED GError **error)
{
    const Pb__SwitchRequest *request = data;
    Pb__SwitchRecord *last = cluster_switch(cluster, request->task);
    if (!repeats_earlier(last, request->options))
        return true;
    if (*last->state->alert)
        last->state->earlier->alert = last->state->alert;
    last->state = last->state->earlier;
    return true;
}

static bool begin(RpcCall *call, const Pb__SwitchRequest *request, Pb__SwitchResponse *reply,
                  GError **error)
{
    Switches *switches = api_master(call)->switches;
    LOCK_SCOPE(&switches->mutex);
    g_autoptr(Cluster) before = cluster_load(api_store(call), error);
    if (before && repeats_earlier(cluster_switch(before, request->task), request->options)) {
        cluster_free(before);
        before = cluster_update(api_store(call), restore_earlier, (void *)request, error);
    }
    if (!before)
        return false;
    const Pb__SwitchRecord *last = cluster_switch(before, request->task);
    reply->isearlier = last && is_continued(last->state, request->options);
    g_autoptr(Cluster) after =
        reply->isearlier ? NULL
                         : cluster_update(api_store(call), begin_record, (void *)request, error);
    if (!reply->isearlier && !after)
        return false;
    g_autoptr(SwitchThread) thread =
        after ? start_thread(switches, cluster_switch(after, request->task), request, error)
              : thread_of(switches, before, last);
    if (!thread) {
        reply->state = after ? NULL : stored_state(call->arena, last);
        return !after;
    }
    run_adopt(thread->run, request->client);
    reply->state = run_await(thread->run, 0, 0, call->arena);
    if (!slice_equal(message_pack(call->arena, reply->state->options),
                     message_pack(call->arena, request->options)))
        run_abort(thread->run, "the command was given again with other options");
    return true;
}

static bool follow(RpcCall *call, const Pb__SwitchRequest *request, Pb__SwitchResponse *reply,
                   GError **error)
{
    Switches *switches = api_master(call)->switches;
    g_autoptr(SwitchThread) thread = NULL;
    {
        LOCK_SCOPE(&switches->mutex);
        g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
        const Pb__SwitchRecord *record = cluster ? cluster_switch(cluster, request->task) : NULL;
        if (!record || !g_str_equal(record->state->id, request->id))
            return cluster &&
                   error_set(error, ERROR_FENCED, "another command has replaced the switch");
        thread = thread_of(switches, cluster, record);
        reply->state = stored_state(call->arena, record);
    }
    if (!thread)
        return true;
    if (!run_check_client(thread->run, request->client, error))
        return false;
    if (request->op == PB__SWITCH_OP__AbortSwitch)
        run_abort(thread->run, "dmctl was interrupted");
    if (request->op == PB__SWITCH_OP__AnswerSwitch)
        run_answer(thread->run, request->prompt, request->failure);
    reply->state = run_await(thread->run, request->version,
                             request->op == PB__SWITCH_OP__WaitSwitch ? WAIT_MS : 0, call->arena);
    return true;
}

static bool list(RpcCall *call, Pb__SwitchResponse *reply, GError **error)
{
    Switches *switches = api_master(call)->switches;
    LOCK_SCOPE(&switches->mutex);
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    for (guint i = 0; cluster && i < cluster->switches->len; i++) {
        const Pb__SwitchRecord *record = cluster->switches->pdata[i];
        g_autoptr(SwitchThread) thread = thread_of(switches, cluster, record);
        MESSAGE_APPEND(call->arena, reply, switches,
                       thread ? run_await(thread->run, 0, 0, call->arena)
                              : stored_state(call->arena, record));
    }
    return cluster != NULL;
}

bool api_switchover(RpcCall *call, const Pb__SwitchRequest *request, Pb__SwitchResponse *reply,
                    GError **error)
{
    if (request->op == PB__SWITCH_OP__ListSwitches)
        return list(call, reply, error);
    if (request->op == PB__SWITCH_OP__WaitSwitch || request->op == PB__SWITCH_OP__AnswerSwitch ||
        request->op == PB__SWITCH_OP__AbortSwitch) {
        bool followed = follow(call, request, reply, error);
        reply->isrefused = error_is(*error, ERROR_FENCED);
        return followed;
    }
    const Pb__SwitchOptions *options = request->options;
    if (request->op != PB__SWITCH_OP__BeginSwitch || !options || options->maxoutagems <= 0 ||
        options->maxoutagems > SWITCH_MAX_OUTAGE_MS)
        return error_set(error, ERROR_ARGUMENT, "the request names no step of a switch");
    return check_limit_changes_validate(request->limits, error) &&
           (request->dryrun ? rehearse : begin)(call, request, reply, error);
}
