#include "lib/throttle/gauge.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"
#include "lib/db/load.h"
#include "lib/db/replica_status.h"

enum {
    PERIOD_MS = 500,
    RETRY_MS = 2000, /* a server may block a host that fails to connect too often */
    TIMEOUT_MS = 1000,
    STALE_MS = 4000,
    IDLE_MS = 3000, /* with no reader for this long, the thread ends */
};

struct Gauge {
    GaugeKind kind;
    const DbConfig *server;
    Cancel *stop;
    pthread_t thread;
    bool has_thread; /* to join */

    pthread_mutex_t lock;
    bool watching;
    int64_t wanted_ms;
    unsigned harmless;
    GaugeReading reading;
    int64_t read_ms; /* when that was taken or, if it is pending, asked for */
};

Gauge *gauge_new(GaugeKind kind, const DbConfig *server)
{
    Gauge *gauge = g_new(Gauge, 1);
    *gauge = (Gauge){.kind = kind, .server = server, .stop = cancel_new()};
    pthread_mutex_init(&gauge->lock, NULL);
    return gauge;
}

void gauge_free(Gauge *gauge)
{
    cancel_fire(gauge->stop);
    if (gauge->has_thread)
        pthread_join(gauge->thread, NULL);
    pthread_mutex_destroy(&gauge->lock);
    cancel_free(gauge->stop);
    g_free(gauge);
}

static GaugeReading unknown(const char *problem)
{
    GaugeReading reading = {.state = GAUGE_UNKNOWN};
    g_strlcpy(reading.problem, problem, sizeof reading.problem);
    return reading;
}

static GaugeReading lag_of(const ReplicaStatus *status)
{
    if (status->unseen) {
        g_autofree char *problem = g_strconcat("its account needs ", status->unseen, NULL);
        return unknown(problem);
    }
    GaugeReading reading = unknown("it has no replication channel that tells its lag");
    for (guint i = 0; i < status->channels->len; i++) {
        const ReplicaChannel *channel = replica_status_channel(status, i);
        if (!channel->primary)
            continue;
        if (channel->applier != THREAD_RUNNING || channel->receiver == THREAD_STOPPED)
            return unknown("its replication is stopped");
        if (channel->receiver != THREAD_RUNNING)
            return unknown("it is not connected to its primary");
        reading.state = GAUGE_KNOWN;
        reading.value = MAX(reading.value, channel->seconds_behind * 1000);
    }
    return reading;
}

static bool measure(GaugeKind kind, Db *db, unsigned harmless, GaugeReading *reading,
                    GError **error)
{
    if (kind == GAUGE_LAG) {
        g_autoptr(ReplicaStatus) status = replica_status_read(db, error);
        if (status)
            *reading = lag_of(status);
        return status != NULL;
    }
    unsigned running = 0;
    bool read = db_load_read(db, harmless, &running, error);
    *reading = (GaugeReading){.state = GAUGE_KNOWN, .value = running};
    return read;
}

static bool is_wanted(Gauge *gauge, unsigned *harmless)
{
    LOCK_SCOPE(&gauge->lock);
    *harmless = gauge->harmless;
    gauge->watching = clock_now_ms() - gauge->wanted_ms < IDLE_MS;
    return gauge->watching;
}

static void publish(Gauge *gauge, const GaugeReading *reading)
{
    LOCK_SCOPE(&gauge->lock);
    gauge->reading = *reading;
    gauge->read_ms = clock_now_ms();
}

static void *watch(void *data)
{
    Gauge *gauge = data;
    g_autoptr(Db) db = NULL;
    for (unsigned harmless = 0; is_wanted(gauge, &harmless);) {
        g_autoptr(GError) error = NULL;
        GaugeReading reading = {0};
        if (!db)
            db = db_connect(gauge->server, gauge->stop, &error);
        if (!db || !measure(gauge->kind, db, harmless, &reading, &error)) {
            g_clear_pointer(&db, db_close);
            reading = unknown(error->message);
        }
        publish(gauge, &reading);
        if (!cancel_sleep(gauge->stop, db ? PERIOD_MS : RETRY_MS, NULL))
            break;
    }
    return NULL;
}

GaugeReading gauge_read(Gauge *gauge, unsigned harmless)
{
    LOCK_SCOPE(&gauge->lock);
    gauge->wanted_ms = clock_now_ms();
    gauge->harmless = harmless;
    if (!gauge->watching) {
        if (gauge->has_thread)
            pthread_join(gauge->thread, NULL); /* it takes the lock no more */
        gauge->reading = (GaugeReading){.state = GAUGE_PENDING};
        gauge->read_ms = gauge->wanted_ms;
        gauge->watching = gauge->has_thread = thread_start(&gauge->thread, watch, gauge, NULL);
        if (!gauge->watching)
            return unknown("no thread could be started to ask it");
    }
    int64_t valid_ms = gauge->reading.state == GAUGE_PENDING ? TIMEOUT_MS : STALE_MS;
    return gauge->wanted_ms - gauge->read_ms < valid_ms ? gauge->reading
                                                        : unknown("it does not answer");
}
