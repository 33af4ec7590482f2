#include "worker/source/probe.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/shared.h"
#include "lib/base/thread.h"
#include "lib/db/identity.h"
#include "relay/fetch/control.h"
#include "relay/fetch/succession.h"

/* A question this old went down a dead connection, and must not hold up the next. */
static const int64_t GIVE_UP_US = 15 * G_TIME_SPAN_SECOND;

/* Times are in microseconds: a commit and a question can fall within one millisecond. */
struct SourceProbe {
    const SourceConfig *source;
    Relay *relay;
    ReplicaLag *lag;    /* the thread's alone, as is the next */
    char *lag_identity; /* the server that lag is of */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool closing;
    bool wanted;
    Cancel *asking; /* NULL between questions */
    int64_t asking_since_us;
    const char *waiting_for; /* what the question is held up by, if not the source's silence */
    SourceAnswer *answer;    /* the latest; NULL before the first */
    int64_t skew_ms;         /* how far the source's clock was last ahead of this machine's */
};

static void answer_clear(void *data)
{
    SourceAnswer *answer = data;
    g_clear_error(&answer->failure);
    binlog_point_clear(&answer->end);
    source_settings_clear(&answer->settings);
    g_clear_error(&answer->stall);
}

void source_answer_unref(SourceAnswer *answer)
{
    shared_unref(answer, answer_clear);
}

/* False once the probe is closing. */
static bool begin_question(SourceProbe *probe, Cancel *cancel, SourceAnswer *answer)
{
    LOCK_SCOPE(&probe->mutex);
    while (!probe->wanted && !probe->closing)
        pthread_cond_wait(&probe->changed, &probe->mutex);
    if (probe->closing)
        return false;
    probe->wanted = false;
    probe->asking = cancel;
    answer->asked_us = probe->asking_since_us = g_get_monotonic_time();
    return true;
}

static void end_question(SourceProbe *probe, SourceAnswer *answer)
{
    LOCK_SCOPE(&probe->mutex);
    probe->asking = NULL;
    if (!error_is(answer->failure, ERROR_CANCELLED)) {
        g_clear_pointer(&probe->answer, source_answer_unref);
        probe->answer = shared_ref(answer);
    }
    pthread_cond_broadcast(&probe->changed);
}

static void note_waiting(SourceProbe *probe, const char *reason)
{
    LOCK_SCOPE(&probe->mutex);
    probe->waiting_for = reason;
}

static bool await_galera(SourceProbe *probe, Db *db, GError **error)
{
    static const char BEHIND[] = "is a Galera node that has not applied all that its cluster has "
                                 "committed";
    note_waiting(probe, BEHIND);
    bool applied = replica_status_await_galera(db, error);
    note_waiting(probe, NULL);
    if (!applied)
        g_prefix_error(error, "the source %s: ", BEHIND);
    return applied;
}

static bool drop_left_over_channels(const SourceProbe *probe, SourceAnswer *answer, GError **error)
{
    ReplicaStatus *replica = answer->settings.replica;
    for (guint i = probe->relay ? replica->channels->len : 0; i > 0; i--) {
        bool promoted = false;
        if (!succession_is_promoted(probe->relay, &answer->end, replica,
                                    replica_status_channel(replica, i - 1), &promoted, error))
            return false;
        if (promoted)
            g_array_remove_index(replica->channels, i - 1);
    }
    return true;
}

static bool sample_replication(SourceProbe *probe, Db *db, SourceAnswer *answer, GError **error)
{
    int64_t sample_us = g_get_monotonic_time();
    source_settings_clear(&answer->settings);
    if (!source_settings_read(probe->source, db, &answer->settings, error) ||
        !drop_left_over_channels(probe, answer, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!replica_status_count_heartbeats(answer->settings.replica, db, &cause) &&
        !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    answer->progress = replica_lag_update(probe->lag, answer->settings.replica, sample_us);
    return true;
}

/* What a replica has applied is in its binlog, so its end is read again after its progress. */
static bool read_progress(SourceProbe *probe, Db *db, Cancel *cancel, SourceAnswer *answer,
                          GError **error)
{
    if (!sample_replication(probe, db, answer, error) ||
        (answer->progress.settling && !(cancel_sleep(cancel, REPLICA_QUIET_MS + 1, error) &&
                                        sample_replication(probe, db, answer, error))))
        return false;
    const ReplicaStatus *replica = answer->settings.replica;
    replica_check_running(replica, &answer->progress, &answer->stall);
    if (replica->galera_connected && !await_galera(probe, db, error))
        return false;
    if (replica->channels->len == 0 && !replica->galera)
        return true;
    binlog_point_clear(&answer->end);
    return source_read_end(db, &answer->end, error);
}

static bool ask(SourceProbe *probe, Cancel *cancel, SourceAnswer *answer, GError **error)
{
    g_autoptr(Db) db = db_connect(&probe->source->from, cancel, error);
    g_autofree char *identity = db ? db_server_identity(db, error) : NULL;
    if (!identity || !source_read_end(db, &answer->end, error) ||
        (probe->relay && !relay_check_identity(probe->relay, &answer->end, identity, error)))
        return false;
    if (g_strcmp0(identity, probe->lag_identity) != 0) {
        g_clear_pointer(&probe->lag, replica_lag_free);
        g_free(probe->lag_identity);
        probe->lag = replica_lag_new();
        probe->lag_identity = g_steal_pointer(&identity);
    }
    if (!read_progress(probe, db, cancel, answer, error))
        return false;
    g_autoptr(DbResult) now = db_query(db, error, "SELECT ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000)");
    if (!now || !db_result_next(now))
        return now != NULL;
    LOCK_SCOPE(&probe->mutex);
    probe->skew_ms = (int64_t)db_result_number(now, 0) - g_get_real_time() / 1000;
    return true;
}

static void *ask_on_demand(void *data)
{
    SourceProbe *probe = data;
    for (;;) {
        g_autoptr(Cancel) cancel = cancel_new();
        g_autoptr(SourceAnswer) answer = shared_new(sizeof(SourceAnswer));
        if (!begin_question(probe, cancel, answer))
            return NULL;
        ask(probe, cancel, answer, &answer->failure);
        end_question(probe, answer);
    }
}

SourceProbe *probe_new(const SourceConfig *source, Relay *relay, GError **error)
{
    g_autoptr(SourceProbe) probe = g_new0(SourceProbe, 1);
    probe->source = source;
    probe->relay = relay;
    pthread_mutex_init(&probe->mutex, NULL);
    clock_cond_init(&probe->changed);
    probe->has_thread = thread_start(&probe->thread, ask_on_demand, probe, error);
    return probe->has_thread ? g_steal_pointer(&probe) : NULL;
}

static void begin_closing(SourceProbe *probe)
{
    LOCK_SCOPE(&probe->mutex);
    probe->closing = true;
    if (probe->asking)
        cancel_fire(probe->asking);
    pthread_cond_broadcast(&probe->changed);
}

void probe_free(SourceProbe *probe)
{
    begin_closing(probe);
    if (probe->has_thread)
        pthread_join(probe->thread, NULL);
    g_clear_pointer(&probe->answer, source_answer_unref);
    g_clear_pointer(&probe->lag, replica_lag_free);
    g_free(probe->lag_identity);
    pthread_cond_destroy(&probe->changed);
    pthread_mutex_destroy(&probe->mutex);
    g_free(probe);
}

/* Sees to it that a question asked after since_us is, or soon will be, under way. */
static void request_question(SourceProbe *probe, int64_t since_us)
{
    bool stuck = probe->asking && g_get_monotonic_time() - probe->asking_since_us > GIVE_UP_US;
    if (stuck)
        cancel_fire(probe->asking);
    if (!probe->wanted && (stuck || !probe->asking || probe->asking_since_us <= since_us)) {
        probe->wanted = true;
        pthread_cond_broadcast(&probe->changed);
    }
}

/* With the mutex held. */
static SourceAnswer *answer_of_silence(const SourceProbe *probe)
{
    SourceAnswer *answer = shared_new(sizeof(SourceAnswer));
    const SourceConfig *source = probe->source;
    error_report(&answer->failure, ERROR_TIMEOUT, "source %s at %s:%u %s", source->source_id,
                 source->from.host, source->from.port,
                 probe->waiting_for ? probe->waiting_for : "does not answer");
    return answer;
}

static int64_t asked_us_of(const SourceAnswer *answer)
{
    return answer ? answer->asked_us : 0;
}

SourceAnswer *probe_ask(SourceProbe *probe, int64_t max_age_ms, int64_t timeout_ms)
{
    int64_t since_us = MAX(g_get_monotonic_time() - max_age_ms * 1000, 0);
    int64_t deadline_ms = clock_now_ms() + timeout_ms;
    LOCK_SCOPE(&probe->mutex);
    int64_t earlier_us = asked_us_of(probe->answer);
    /* An earlier caller's answer may serve this one, but its failure does not. */
    while (asked_us_of(probe->answer) <= since_us ||
           (probe->answer->failure && probe->answer->asked_us == earlier_us)) {
        request_question(probe, since_us);
        if (!clock_wait_until(&probe->changed, &probe->mutex, deadline_ms))
            return answer_of_silence(probe);
    }
    return shared_ref(probe->answer);
}

SourceAnswer *probe_poll(SourceProbe *probe, const SourceAnswer *seen, int64_t max_age_ms)
{
    int64_t since_us = MAX(g_get_monotonic_time() - max_age_ms * 1000, 0);
    LOCK_SCOPE(&probe->mutex);
    if (asked_us_of(probe->answer) <= since_us)
        request_question(probe, since_us);
    return asked_us_of(probe->answer) > asked_us_of(seen) ? shared_ref(probe->answer) : NULL;
}

int64_t probe_source_time_ms(SourceProbe *probe)
{
    LOCK_SCOPE(&probe->mutex);
    return g_get_real_time() / 1000 + probe->skew_ms;
}
