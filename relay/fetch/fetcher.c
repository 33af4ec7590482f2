#include "relay/fetch/fetcher.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "lib/base/thread.h"
#include "relay/fetch/audit.h"
#include "relay/fetch/control.h"
#include "relay/fetch/follow.h"
#include "relay/fetch/repair.h"
#include "relay/fetch/succession.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"

enum {
    /* A login is cheap, and every second of delay after a source's restart is lag. */
    RETRY_MIN_MS = 100,
    RETRY_MAX_MS = 2000,
    /* DM's range starts here, clear of the small numbers that people choose. */
    FIRST_CHOSEN_SERVER_ID = 429496729,
};

typedef struct {
    RelayClient client;
    uint32_t server_id;
    Backoff backoff;
    bool refused;  /* the source refused the last dump, and nothing has arrived since */
    bool repaired; /* likewise, it has fetched the last file again */
} Fetcher;

static bool start_as_configured(Relay *relay, const BinlogInfo *binlog, GError **error)
{
    const SourceConfig *source = relay->source;
    const BinlogPoint *start = &source->relay_start;
    char file[BINLOG_NAME_SIZE];
    g_strlcpy(file, start->pos.file[0] ? start->pos.file : binlog->end.pos.file, sizeof file);
    bool by_gtid = start->gtids && (source->enable_gtid || !start->pos.file[0]);
    return (by_gtid ? feed_locate(source, binlog, start->gtids, relay->attempt, file, error)
                    : source_check_file(binlog, file, error)) &&
           catalog_add_dir(relay, binlog->end.server_uuid, 0, LINK_GAP, file, NULL, error);
}

/* Makes the relay's last file one that the source has. */
static bool prepare(Relay *relay, const BinlogInfo *binlog, GError **error)
{
    const RelayFile *last = catalog_last(relay, NULL);
    if (!last)
        return start_as_configured(relay, binlog, error);
    if (!g_str_equal(last->dir->server_uuid, binlog->end.server_uuid))
        return succession_follow(relay, binlog, relay->attempt, error);
    if (!source_has_file(binlog, last->name) &&
        binlog_name_compare(last->name, binlog->files->pdata[0]) >= 0)
        return audit_report(last, "is gone", error);
    return source_check_file(binlog, last->name, error);
}

/* The rest of a file may be purged, or torn by a crash, and yet hold no transaction. GTIDs can
 * prove that. Leaves *cause set if they do not, or replaces it if asking failed for now. */
static void pass_over_lost_end(Relay *relay, const BinlogInfo *binlog, GError **cause)
{
    g_auto(RelayMark) mark = {0};
    const RelayFile *last = catalog_last(relay, &mark);
    if (!last || !mark.gtids || !(relay->source->enable_gtid || binlog->mariadb) ||
        !g_str_equal(last->dir->server_uuid, binlog->end.server_uuid))
        return;
    char file[BINLOG_NAME_SIZE];
    g_autoptr(GError) failure = NULL;
    if (feed_locate(relay->source, binlog, mark.gtids, relay->attempt, file, &failure) &&
        binlog_name_compare(file, last->name) > 0 &&
        catalog_add_dir(relay, last->dir->server_uuid, 0, LINK_GTID, file, mark.gtids, &failure)) {
        log_warn("relay of %s: %s; by GTID nothing is missing before %s", relay->source->source_id,
                 (*cause)->message, file);
        g_clear_error(cause);
    } else if (error_is_transient(failure)) {
        g_clear_error(cause);
        error_move(cause, &failure);
    }
}

/* A source refuses a running dump for many reasons, which the next attempt tells apart: it was
 * reset, another replica took the server ID, or it cannot read its own file. */
static void judge_refusal(Fetcher *fetcher, GError **cause)
{
    g_autoptr(GError) refusal = g_steal_pointer(cause);
    error_report(cause, fetcher->refused ? ERROR_RELAY_POSITION : ERROR_DB_CONNECTION,
                 "the source has broken off the binlog dump: %s", refusal->message);
    error_set_hint(cause,
                   "see the source's error log, and check that no other replica has "
                   "server-id %u",
                   fetcher->server_id);
    fetcher->refused = true;
}

static void repair_last_file(Fetcher *fetcher, GError **cause)
{
    Relay *relay = fetcher->client.relay;
    g_autoptr(GError) damage = g_steal_pointer(cause);
    fetcher->repaired =
        repair_file(relay, catalog_last(relay, NULL), damage, relay->attempt, cause);
}

/* Returns why fetching has ended, or NULL to go on at once. */
static GError *attempt(Fetcher *fetcher)
{
    Relay *relay = fetcher->client.relay;
    GError *cause = NULL;
    g_auto(BinlogInfo) binlog = {0};
    const char *followed = catalog_last_server(relay);
    if (!source_read_binlog_info(relay->source, followed, relay->attempt, &binlog, &cause)) {
        LOCK_SCOPE(&relay->mutex);
        if (error_is(cause, ERROR_PRECHECK) && !binlog.files &&
            g_strcmp0(followed, binlog.end.server_uuid) == 0)
            relay->binlog_off_ms = clock_now_ms();
        return cause;
    }
    if (prepare(relay, &binlog, &cause)) {
        relay_notice_end(relay, &binlog.end);
        bool thrived = false;
        follow_source(relay, &binlog, fetcher->server_id, &thrived, &cause);
        if (thrived) {
            fetcher->backoff.last_ms = 0;
            fetcher->refused = fetcher->repaired = false;
        }
        if (feed_is_refusal(cause))
            judge_refusal(fetcher, &cause);
        else if (repair_applies_to(cause) && !fetcher->repaired)
            repair_last_file(fetcher, &cause);
    }
    if (error_is(cause, ERROR_DISK_FULL))
        error_set_hint(&cause, "make room in %s; the relay then goes on by itself",
                       relay->directory);
    if (error_is(cause, ERROR_RELAY_POSITION))
        pass_over_lost_end(relay, &binlog, &cause);
    return cause;
}

static void rest(Fetcher *fetcher, const GError *cause)
{
    Relay *relay = fetcher->client.relay;
    bool transient = error_is_transient(cause);
    /* An outage is logged while the delay grows, not at every attempt. */
    if (!transient || fetcher->backoff.last_ms < RETRY_MAX_MS)
        log_write(transient ? LOG_WARN : LOG_ERROR, "relay of %s %s: %s", relay->source->source_id,
                  transient ? "will try again" : "has stopped", cause->message);
    relay_enter_phase(relay, transient ? PHASE_BACKING_OFF : PHASE_STOPPED, cause);
}

/* The next three need the mutex. */

static void halt(Relay *relay)
{
    g_clear_error(&relay->error);
    error_report(&relay->error, ERROR_NOT_READY, "the relay of source %s is %s",
                 relay->source->source_id, relay->duty == DUTY_PAUSED ? "paused" : "stopped");
    shell_word_hint(&relay->error,
                    relay->duty == DUTY_PAUSED ? "resume-relay --source %s"
                                               : "start-relay --source %s",
                    relay->source->source_id);
    log_info("%s", relay->error->message);
}

static bool knows_where_to_start(const Relay *relay)
{
    const BinlogPoint *start = &relay->source->relay_start;
    return relay->files->len > 0 || relay->duty == DUTY_ALWAYS || start->pos.file[0] ||
           start->gtids;
}

static void follow_duty(Relay *relay, int64_t retry_at_ms)
{
    RelayPhase phase = relay->phase;
    if (relay_duty_halts(relay->duty)) {
        if (phase != PHASE_HALTED)
            halt(relay);
        phase = PHASE_HALTED;
    } else if (phase == PHASE_HALTED || phase == PHASE_IDLE) {
        if (relay->turn_taken)
            return;
        g_clear_error(&relay->error);
        phase = PHASE_CONNECTING;
    } else if (phase == PHASE_STREAMING ||
               (phase == PHASE_BACKING_OFF && clock_now_ms() >= retry_at_ms)) {
        phase = PHASE_CONNECTING;
    }
    if (phase == PHASE_CONNECTING && !knows_where_to_start(relay)) {
        g_clear_error(&relay->error);
        phase = PHASE_IDLE;
    }
    if (phase != relay->phase)
        pthread_cond_broadcast(&relay->changed);
    relay->phase = phase;
}

/* False once the relay is closing. */
static bool begin_attempt(Fetcher *fetcher, Cancel *attempt)
{
    Relay *relay = fetcher->client.relay;
    LOCK_SCOPE(&relay->mutex);
    int64_t retry_at_ms = clock_now_ms();
    if (relay->phase == PHASE_BACKING_OFF)
        retry_at_ms += backoff_next_ms(&fetcher->backoff);
    while (!cancel_fired(relay->closing)) {
        follow_duty(relay, retry_at_ms);
        if (relay->phase == PHASE_CONNECTING && !relay->parked) {
            relay->attempt = attempt;
            return true;
        }
        if (relay->phase == PHASE_BACKING_OFF)
            clock_wait_until(&relay->changed, &relay->mutex, retry_at_ms);
        else
            pthread_cond_wait(&relay->changed, &relay->mutex);
    }
    return false;
}

static void end_attempt(Relay *relay)
{
    LOCK_SCOPE(&relay->mutex);
    relay->attempt = NULL;
    pthread_cond_broadcast(&relay->changed);
}

static bool work(Fetcher *fetcher)
{
    Relay *relay = fetcher->client.relay;
    g_autoptr(Cancel) interrupt = cancel_new();
    if (!begin_attempt(fetcher, interrupt))
        return false;
    cancel_watch(relay->closing, thread_pass_signal, interrupt);
    g_autoptr(GError) cause = attempt(fetcher);
    cancel_unwatch(relay->closing, interrupt);
    if (cause && !cancel_fired(interrupt))
        rest(fetcher, cause);
    end_attempt(relay);
    return true;
}

void *fetcher_run(void *data)
{
    Relay *relay = data;
    Fetcher fetcher = {
        .server_id = relay->source->server_id,
        .backoff = {.min_ms = RETRY_MIN_MS, .max_ms = RETRY_MAX_MS},
    };
    if (fetcher.server_id == 0)
        fetcher.server_id = (uint32_t)g_random_int_range(FIRST_CHOSEN_SERVER_ID, INT32_MAX);
    relay_client_join(&fetcher.client, relay, relay->closing);
    while (work(&fetcher))
        continue;
    relay_client_leave(&fetcher.client);
    return NULL;
}
