#include "worker/source/gap_watch.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "meta/check/check_history.h"
#include "meta/records/kept.h"

enum {
    TICK_MS = 500,
    PROBE_MS = 5000,
    ROUND_WAIT_MS = 400,
};

struct GapWatch {
    Syncer *syncer;
    const SyncerOptions *options;
    SourceProbe *probe;
    Meta *meta;
    Cancel *stop;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool wanted;       /* the thread is not to wait for its tick */
    bool loaded;       /* the note has been read */
    bool unsaved;      /* it differs from what is here */
    int64_t tended_us; /* when the thread began its last whole round */
    int64_t observed_us;
    int64_t binlog_off_ms; /* the relay's findings up to then are dealt with */
    GError *hiding;        /* the setting that hides changes now; NULL if there is none */
    char *cause;           /* of the gap; NULL if there is none */
    int64_t cause_ms;      /* when changes may last have been hidden */
    /* What the source had executed when it was first seen, and in gaps since; NULL before that. */
    GtidSet *known_gtids;
    char *unlogged_position; /* gtid_slave_pos as last seen without log_slave_updates, or NULL */
    GHashTable *ignored_origins; /* all that ReplicaStatus.dropped_origins has shown */
};

/* With the mutex held. */
static void open_gap(GapWatch *watch, const char *cause)
{
    watch->cause_ms = clock_now_ms();
    if (watch->cause)
        return;
    log_error("task %s on source %s: %s", watch->options->task->name,
              watch->options->source->source_id, cause);
    watch->cause = g_strdup(cause);
    watch->unsaved = watch->wanted = true;
    pthread_cond_broadcast(&watch->changed);
}

/* With the mutex held. MariaDB counts what it replicates, even if the channel is gone by now. */
static void compare_replicated(GapWatch *watch, const ReplicaStatus *replica)
{
    const char *now = replica->logs_updates ? NULL : replica->replicated_gtids;
    if (now && watch->unlogged_position) {
        g_auto(GStrv) before = g_strsplit(watch->unlogged_position, ",", -1);
        g_auto(GStrv) entries = replica_gtids_select(now, watch->ignored_origins, false);
        for (char **entry = entries; *entry; entry++)
            if (!g_strv_contains((const char *const *)before, *entry))
                open_gap(watch, "the source has replicated transactions without log_slave_updates");
    }
    g_free(watch->unlogged_position);
    watch->unlogged_position = g_strdup(now);
}

/* With the mutex held. */
static void note_ignored_origins(GapWatch *watch, const ReplicaStatus *replica)
{
    FOR_EACH_KEY (const char, origin, replica->dropped_origins)
        g_hash_table_add(watch->ignored_origins, g_strdup(origin));
}

/* With the mutex held. What ignored channels have brought need not be in the binlog. */
static void add_ignored_gtids(const GapWatch *watch, const GtidSet *executed, GtidSet *met)
{
    g_autofree char *all = gtid_set_format(executed);
    g_auto(GStrv) entries = replica_gtids_select(all, watch->ignored_origins, true);
    g_autofree char *text = g_strjoinv(",", entries);
    g_autoptr(GtidSet) ignored = gtid_set_parse(text, NULL);
    if (ignored)
        gtid_set_merge(met, ignored);
}

/* The relay may have seen what was over too soon for the probe. Returns whether it is cut off. */
static bool check_relay(GapWatch *watch)
{
    g_auto(RelayStatus) relay = {0};
    relay_status(watch->options->relay, &relay);
    LOCK_SCOPE(&watch->mutex);
    if (relay.binlog_off_ms > watch->binlog_off_ms) {
        watch->binlog_off_ms = relay.binlog_off_ms;
        open_gap(watch, "the source keeps no binlog");
    }
    return error_is(relay.error, ERROR_DB_CONNECTION);
}

/* A server that the relay has yet to accept has hidden nothing from it. */
static bool is_followed(const GapWatch *watch, const SourceAnswer *answer)
{
    g_auto(RelayStatus) relay = {0};
    relay_status(watch->options->relay, &relay);
    return g_str_equal(relay.end.server_uuid, answer->end.server_uuid);
}

void gap_watch_observe(GapWatch *watch, const SourceAnswer *answer)
{
    const Rules *rules = watch->options->instance->rules;
    if (answer->failure && !error_is(answer->failure, ERROR_PRECHECK))
        return;
    g_autoptr(GError) hiding = answer->failure ? g_error_copy(answer->failure) : NULL;
    if (!hiding && hidden_check_binlog_filters(&answer->settings, rules, &hiding))
        hidden_check_replication(&answer->settings, rules, &hiding);
    bool followed = is_followed(watch, answer);

    LOCK_SCOPE(&watch->mutex);
    if (!answer->failure)
        note_ignored_origins(watch, answer->settings.replica);
    if (answer->asked_us < watch->observed_us)
        return;
    watch->observed_us = answer->asked_us;
    if (watch->hiding && watch->cause) /* it lasted until some time after the answer before */
        watch->cause_ms = clock_now_ms();
    if (hiding && followed)
        open_gap(watch, hiding->message);
    g_clear_error(&watch->hiding);
    watch->hiding = g_steal_pointer(&hiding);
    if (!followed)
        g_clear_pointer(&watch->unlogged_position, g_free);
    if (answer->failure || !followed)
        return;
    compare_replicated(watch, answer->settings.replica);
    if (!watch->known_gtids) {
        watch->known_gtids = gtid_set_copy(answer->end.gtids);
        watch->unsaved = true;
    }
}

/* With the mutex held: has the thread read the note, or look for a check that has just ended. */
static bool await_round(GapWatch *watch)
{
    if (watch->loaded && (!watch->cause || watch->hiding))
        return true;
    int64_t since_us = g_get_monotonic_time();
    int64_t deadline_ms = clock_now_ms() + ROUND_WAIT_MS;
    watch->wanted = true;
    pthread_cond_broadcast(&watch->changed);
    while (watch->tended_us <= since_us)
        if (!clock_wait_until(&watch->changed, &watch->mutex, deadline_ms))
            return watch->loaded && !watch->cause;
    return watch->loaded;
}

bool gap_watch_note_applied(GapWatch *watch, const BinlogPoint *end)
{
    g_auto(SyncerStatus) status = syncer_status(watch->syncer);
    LOCK_SCOPE(&watch->mutex);
    if (!await_round(watch))
        return false;
    GtidSet *met = status.applied.gtids;
    if (!met || !end->gtids)
        return true;
    if (watch->known_gtids) {
        gtid_set_merge(met, watch->known_gtids);
        if (gtid_set_covers(met, end->gtids))
            return true;
        add_ignored_gtids(watch, end->gtids, met);
        if (!gtid_set_covers(met, end->gtids))
            open_gap(watch, "the source has executed GTIDs that are in no binlog, as it does when "
                            "it replicates without log_replica_updates or loads a dump");
        gtid_set_merge(watch->known_gtids, end->gtids);
    } else {
        watch->known_gtids = gtid_set_copy(end->gtids);
    }
    watch->unsaved = watch->wanted = true;
    pthread_cond_broadcast(&watch->changed);
    return true;
}

bool gap_watch_check(GapWatch *watch, GError **error)
{
    check_relay(watch);
    LOCK_SCOPE(&watch->mutex);
    if (!watch->hiding && !watch->cause)
        return true;
    g_autofree char *task = shell_word(watch->options->task->name);
    if (watch->hiding) {
        error_report(error, ERROR_NOT_RUNNING, "%s", watch->hiding->message);
        return error_set_hint(error, "%s. Then fetch what was missed:\ncheck-data %s --repair",
                              error_hint(watch->hiding), task);
    }
    error_report(
        error, ERROR_NOT_RUNNING,
        "the target may lack changes that are in no binlog, from a time when this held: %s",
        watch->cause);
    return error_set_hint(error,
                          "this ends when a check of all tables finds them equal, or makes them "
                          "so:\ncheck-data %s --repair",
                          task);
}

static bool load(GapWatch *watch, GError **error)
{
    g_autoptr(Db) db = meta_connect(watch->options->target, watch->stop, error);
    g_autofree char *note = NULL;
    if (!db || !kept_read_note(watch->meta, db, KEPT(KEPT_BINLOG_GAP), &note, error))
        return false;
    g_auto(GStrv) lines = g_strsplit(note ? note : "", "\n", 2);
    LOCK_SCOPE(&watch->mutex);
    if (lines[0] && lines[1] && *lines[1] && !watch->cause) {
        watch->cause = g_strdup(lines[1]);
        watch->cause_ms = clock_now_ms();
    }
    if (lines[0] && !g_str_equal(lines[0], "?")) {
        g_clear_pointer(&watch->known_gtids, gtid_set_free);
        watch->known_gtids = gtid_set_parse(lines[0], NULL);
    }
    watch->loaded = true;
    return true;
}

/* The note to store, or NULL if the stored one is up to date. Its first line has the GTIDs that
 * need not be in the binlog, and the rest the gap's cause. */
static char *take_note(GapWatch *watch)
{
    LOCK_SCOPE(&watch->mutex);
    if (!watch->unsaved)
        return NULL;
    watch->unsaved = false;
    g_autofree char *gtids = watch->known_gtids ? gtid_set_format(watch->known_gtids) : NULL;
    return g_strconcat(gtids ? gtids : "?", "\n", watch->cause, NULL);
}

static bool save(GapWatch *watch, GError **error)
{
    g_autofree char *note = take_note(watch);
    if (!note)
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(watch->meta, KEPT(KEPT_BINLOG_GAP), note, writes);
    g_autoptr(Db) db = meta_connect(watch->options->target, watch->stop, error);
    if (db && meta_writes_commit(writes, db, error))
        return true;
    LOCK_SCOPE(&watch->mutex);
    watch->unsaved = true;
    return false;
}

/* Since when a gap has had no cause at work; 0 if there is no such gap. */
static int64_t closable_since_ms(GapWatch *watch)
{
    LOCK_SCOPE(&watch->mutex);
    return watch->cause && !watch->hiding ? watch->cause_ms : 0;
}

static bool close_if_checked(GapWatch *watch, CheckHistory *history, GError **error)
{
    const CheckConfig *config = &watch->options->task->check;
    int64_t since_ms = closable_since_ms(watch);
    if (!since_ms || config->definitions_only || config->only)
        return true;
    int64_t now_ms = clock_now_ms();
    LatestCheck latest;
    if (!check_history_latest(history, watch->options->run_id, &latest, error))
        return false;
    json_decref(latest.unfinished);
    if (!latest.id || now_ms - latest.age_ms < since_ms)
        return true;
    json_auto_t *list = check_history_list(history, 1, error);
    const json_t *check = json_array_get(list, 0);
    if ((uint64_t)json_integer_value(json_object_get(check, "id")) != latest.id ||
        !json_is_true(json_object_get(check, "consistent")) ||
        json_is_true(json_object_get(check, "quick")))
        return list != NULL;
    LOCK_SCOPE(&watch->mutex);
    if (watch->cause_ms == since_ms) {
        g_clear_pointer(&watch->cause, g_free);
        watch->unsaved = true;
    }
    return true;
}

/* The meta schema is the subtask's once the syncer has started: --remove-meta has been done. */
static bool tend_record(GapWatch *watch, CheckHistory *history, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    g_auto(SyncerStatus) status = watch->loaded ? (SyncerStatus){0} : syncer_status(watch->syncer);
    if (!watch->loaded && !status.applied.pos.file[0])
        return true;
    if ((!watch->loaded && !load(watch, error)) || !close_if_checked(watch, history, error))
        return false;
    bool saved = save(watch, error);
    LOCK_SCOPE(&watch->mutex);
    watch->tended_us = began_us;
    pthread_cond_broadcast(&watch->changed);
    return saved;
}

static bool wait_for_tick(GapWatch *watch)
{
    int64_t deadline_ms = clock_now_ms() + TICK_MS;
    LOCK_SCOPE(&watch->mutex);
    while (!watch->wanted && clock_wait_until(&watch->changed, &watch->mutex, deadline_ms))
        continue;
    watch->wanted = false;
    return !cancel_fired(watch->stop);
}

/* Most of these settings take a restart, so it asks often while the source is away. */
static void *keep_watching(void *data)
{
    GapWatch *watch = data;
    g_autoptr(CheckHistory) history = check_history_new(watch->options->task, watch->stop);
    g_autoptr(SourceAnswer) seen = NULL;
    bool was_cut_off = false;
    bool failing = false;
    do {
        bool cut_off = check_relay(watch);
        SourceAnswer *answer =
            probe_poll(watch->probe, seen, cut_off || was_cut_off ? 0 : PROBE_MS);
        was_cut_off = cut_off;
        if (answer) {
            g_clear_pointer(&seen, source_answer_unref);
            seen = answer;
            gap_watch_observe(watch, answer);
        }
        g_autoptr(GError) failure = NULL;
        if (!tend_record(watch, history, &failure) && !failing && !cancel_fired(watch->stop))
            log_warn("task %s: keep the record of gaps in the binlog: %s",
                     watch->options->task->name, failure->message);
        failing = failure != NULL;
    } while (wait_for_tick(watch));
    return NULL;
}

GapWatch *gap_watch_new(Syncer *syncer, SourceProbe *probe, GError **error)
{
    g_autoptr(GapWatch) watch = g_new0(GapWatch, 1);
    const SyncerOptions *options = syncer_options(syncer);
    watch->syncer = syncer;
    watch->options = options;
    watch->probe = probe;
    watch->meta = meta_of_task(options->task, options->source->source_id);
    watch->stop = cancel_new();
    watch->ignored_origins = string_map_new(NULL);
    watch->binlog_off_ms = clock_now_ms();
    pthread_mutex_init(&watch->mutex, NULL);
    clock_cond_init(&watch->changed);
    watch->has_thread = thread_start(&watch->thread, keep_watching, watch, error);
    return watch->has_thread ? g_steal_pointer(&watch) : NULL;
}

static void wake(GapWatch *watch)
{
    LOCK_SCOPE(&watch->mutex);
    watch->wanted = true;
    pthread_cond_broadcast(&watch->changed);
}

void gap_watch_free(GapWatch *watch)
{
    if (!watch)
        return;
    cancel_fire(watch->stop);
    wake(watch);
    if (watch->has_thread)
        pthread_join(watch->thread, NULL);
    g_clear_error(&watch->hiding);
    g_free(watch->cause);
    g_clear_pointer(&watch->known_gtids, gtid_set_free);
    g_free(watch->unlogged_position);
    g_hash_table_unref(watch->ignored_origins);
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->mutex);
    cancel_free(watch->stop);
    meta_free(watch->meta);
    g_free(watch);
}
