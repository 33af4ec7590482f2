#include "master/resync/round.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "relay/source/source.h"
#include "stream/events/point.h"

enum {
    ATTEMPTS = 3,
    HOLD_WAIT_MS = 1000,
    FIRST_POLL_MS = 10,
    LONGEST_POLL_MS = 1000,
    SAVE_EVERY_MS = 1000,
};

/* All of the store that the round depends on. NULL unless the task runs on each of its sources. */
static char *sign_task(const Cluster *cluster, const char *task)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        if (!g_str_equal(subtask->task, task))
            continue;
        if (subtask->stage != PB__STAGE__Running)
            return NULL;
        g_string_append_printf(text, "%s\n%s\n%s\n", subtask->run_id, subtask->config,
                               cluster_source(cluster, subtask->source)->config);
    }
    return text->len > 0 ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1) : NULL;
}

static bool report_not_running(GError **error)
{
    return error_set(error, ERROR_NOT_RUNNING, "the task is paused, stopped or changed");
}

static bool check_task_is_unchanged(ResyncRound *round, GError **error)
{
    g_autoptr(Cluster) roster = cluster_load_roster(round->store, NULL);
    if (roster && roster->head->revision == round->revision)
        return true;
    g_autoptr(Cluster) cluster = roster ? cluster_load(round->store, NULL) : NULL;
    g_autofree char *signature = cluster ? sign_task(cluster, round->task->config->name) : NULL;
    if (!cluster || g_strcmp0(signature, round->signature) != 0)
        return report_not_running(error);
    round->revision = cluster->head->revision;
    return true;
}

/* A hold also has the worker read the records, so the syncer knows of them from then on. */
static bool await_source(ResyncRound *round, unsigned source, const TableName *target, bool *ready,
                         GError **error)
{
    const ReplicationFeed *feed = worker_feed_interface(round->feed);
    g_auto(BinlogPoint) end = {0};
    if (!relay_source_end(round->task->sources->pdata[source], round->cancel, &end, error))
        return false;
    for (Backoff delay = {FIRST_POLL_MS, LONGEST_POLL_MS, 0};;) {
        SyncerPosition position = {0};
        g_autoptr(GError) cause = NULL;
        if (!feed->hold(feed->data, source, target, HOLD_WAIT_MS, 1, &position, round->cancel,
                        &cause) &&
            !error_is(cause, ERROR_TIMEOUT))
            return error_move(error, &cause);
        g_auto(BinlogPoint) at = position.at;
        bool is_known = at.pos.file[0];
        if (position.paused && is_known)
            return report_not_running(error);
        *ready = !position.paused;
        if (!*ready || (is_known && position.exact && point_reached(&at, &end)))
            return true;
        if (!check_task_is_unchanged(round, error) ||
            !cancel_sleep(round->cancel, backoff_next_ms(&delay), error))
            return false;
    }
}

bool round_await(ResyncRound *round, const TableName *target, bool *ready, GError **error)
{
    *ready = true;
    for (guint i = 0; *ready && i < round->task->sources->len; i++)
        if (!await_source(round, i, target, ready, error))
            return false;
    return true;
}

typedef struct {
    const RoundWork *work;
    Cancel *cancel;
    Cancel *over; /* fires when the work has ended, or the round is cancelled */
    GError *failure;
} Working;

static void *run_work(void *data)
{
    Working *working = data;
    working->work->run(working->work->data, working->cancel, &working->failure);
    cancel_fire(working->over);
    return NULL;
}

bool round_supervise(ResyncRound *round, const RoundWork *work, GError **error)
{
    g_autoptr(Cancel) cancel = cancel_new();
    g_autoptr(Cancel) over = cancel_new();
    Working working = {work, cancel, over, NULL};
    pthread_t thread;
    if (!thread_start(&thread, run_work, &working, error))
        return false;
    cancel_watch(round->cancel, thread_pass_signal, over);
    g_autoptr(GError) cause = NULL;
    while (cancel_sleep(over, SAVE_EVERY_MS, NULL) && check_task_is_unchanged(round, &cause) &&
           work->save_progress(work->data, &cause))
        continue;
    cancel_unwatch(round->cancel, over);
    cancel_fire(cancel);
    pthread_join(thread, NULL);
    g_autoptr(GError) failure = working.failure;
    return cause ? error_move(error, &cause) : !failure || error_move(error, &failure);
}

/* Whether the error concerns the whole round, and not this table. */
static bool ends_round(const GError *cause)
{
    return error_is(cause, ERROR_CANCELLED) || error_is(cause, ERROR_NOT_RUNNING) ||
           error_is(cause, ERROR_FENCED);
}

bool round_count_failure(ResyncRound *round, const TableName *target)
{
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(round->failures, target)) + 1;
    g_hash_table_insert(round->failures, table_name_copy(target), GUINT_TO_POINTER(count));
    return count >= ATTEMPTS;
}

bool round_fail(ResyncRound *round, const TableName *target, const GError *cause, bool is_final,
                GError **error)
{
    bool ready = false;
    if (ends_round(cause) || error_is_transient(cause)) {
        g_propagate_error(error, g_error_copy(cause));
        return false;
    }
    if (!round_await(round, target, &ready, error))
        return false;
    if (!ready)
        return true;
    /* A round whose claim is void has not failed, so only then is it counted. */
    if (!resync_claim_fail(&round->claim, target, cause, is_final, error))
        return false;
    bool stuck = is_final || round_count_failure(round, target);
    if (stuck && !is_final && !resync_claim_fail(&round->claim, target, cause, true, error))
        return false;
    if (stuck)
        g_hash_table_remove(round->failures, target);
    g_autofree char *name = table_name_format(target);
    log_warn("task %s: the resync of %s %s: %s", round->task->config->name, name,
             stuck ? "has failed" : "is tried again", cause->message);
    return true;
}

static bool open_round(ResyncRound *round, const char *name, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(round->store, NULL);
    if (!cluster || !(round->signature = sign_task(cluster, name)))
        return report_not_running(error);
    round->revision = cluster->head->revision;
    round->task = stored_task_new(cluster, name, error);
    if (!round->task || !stored_task_check_whole(round->task, error))
        return false;
    TaskConfig *task = round->task->config;
    check_config_keep_only_pace(&task->check);
    round->throttle = throttles_make(round->task);
    if (!throttles_join(round->throttles, name, round->throttle, error))
        return false;
    round->feed = worker_feed_new(round->store, task);
    round->meta = meta_of_task(task, "");
    round->owner = g_uuid_string_random();
    round->claim =
        (ResyncClaim){round->meta, meta_connect(&task->target, round->cancel, error), round->owner};
    return round->claim.db != NULL;
}

static void round_clear(ResyncRound *round)
{
    g_clear_pointer(&round->claim.db, db_close);
    g_clear_pointer(&round->meta, meta_free);
    g_clear_pointer(&round->feed, worker_feed_free);
    if (round->throttle)
        throttles_leave(round->throttles, round->task->config->name, round->throttle);
    throttle_free(round->throttle);
    g_clear_pointer(&round->task, stored_task_free);
    g_free(round->owner);
    g_free(round->signature);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResyncRound, round_clear)

/* A table that is missing or stale comes before one that has some wrong rows. */
static bool work_on(ResyncRound *round, const GPtrArray *resyncs, bool *advanced, GError **error)
{
    for (guint i = 0; i < round->task->sources->len; i++)
        if (!worker_feed_check_copied(round->feed, i, round->cancel, error))
            return false;
    g_autoptr(GPtrArray) repairs = g_ptr_array_new();
    FOR_EACH (const Resync, resync, resyncs) {
        bool ready = false;
        if (!round_await(round, &resync->target, &ready, error))
            return false;
        if (ready && resync->stage == RESYNC_BUILT)
            return true;
        if (ready && resync->stage == RESYNC_BUILDING)
            return round_build(round, resync, advanced, error);
        if (ready)
            g_ptr_array_add(repairs, (gpointer)resync);
    }
    return repairs->len == 0 || round_repair(round, repairs, advanced, error);
}

RoundOutcome resync_round_run(Store *store, Throttles *throttles, const char *task,
                              GHashTable *failures, Cancel *cancel, GError **error)
{
    g_auto(ResyncRound) round = {
        .store = store, .throttles = throttles, .failures = failures, .cancel = cancel};
    g_autoptr(GPtrArray) resyncs =
        open_round(&round, task, error) ? resync_claim_all(&round.claim, error) : NULL;
    if (!resyncs || resyncs->len == 0)
        return resyncs ? ROUND_IDLE : ROUND_WAITING;
    bool advanced = false;
    g_autoptr(GError) cause = NULL;
    if (work_on(&round, resyncs, &advanced, &cause))
        return advanced ? ROUND_ADVANCED : ROUND_WAITING;
    for (guint i = 0; !ends_round(cause) && i < resyncs->len; i++)
        resync_claim_fail(&round.claim, &((const Resync *)resyncs->pdata[i])->target, cause, false,
                          NULL);
    error_move(error, &cause);
    return ROUND_WAITING;
}
