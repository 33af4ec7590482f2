#include "relay/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"
#include "relay/fetch/backfill.h"
#include "relay/fetch/fetcher.h"
#include "relay/fetch/repair.h"
#include "relay/store/catalog.h"
#include "relay/store/disk.h"

static bool lock_directory(Relay *relay, GError **error)
{
    if (!disk_make_directories(relay->directory, error))
        return false;
    relay->lock = open(relay->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (relay->lock >= 0 && flock(relay->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return error_set_errno(error, "lock %s", relay->directory);
    error_report(error, ERROR_EXISTS, "another relay is using %s", relay->directory);
    return error_set_hint(error, "give each worker a relay directory of its own");
}

static bool load(Relay *relay, GError **error)
{
    if (!backfill_discard(relay, error) || !repair_discard(relay, error))
        return false;
    g_autoptr(GError) failure = NULL;
    if (catalog_load(relay, &failure))
        return true;
    return error_is(failure, ERROR_RELAY_CORRUPT) ? catalog_set_aside(relay, failure, error)
                                                  : error_move(error, &failure);
}

Relay *relay_open(const SourceConfig *source, const char *directory, RelayDuty duty, GError **error)
{
    g_autoptr(Relay) relay = g_new0(Relay, 1);
    relay->source = source;
    relay->directory = g_strdup(directory);
    relay->lock = -1;
    relay->duty = duty;
    relay->phase = PHASE_CONNECTING;
    relay->readers = g_ptr_array_new();
    relay->closing = cancel_new();
    pthread_mutex_init(&relay->mutex, NULL);
    clock_cond_init(&relay->changed);
    if (!lock_directory(relay, error) || !load(relay, error))
        return NULL;
    relay->fetcher_started = thread_start(&relay->fetcher, fetcher_run, relay, error);
    return relay->fetcher_started ? g_steal_pointer(&relay) : NULL;
}

void relay_close(Relay *relay)
{
    if (!relay)
        return;
    cancel_fire(relay->closing);
    if (relay->fetcher_started)
        pthread_join(relay->fetcher, NULL);
    if (relay->lock >= 0)
        close(relay->lock);
    catalog_clear(relay);
    g_ptr_array_unref(relay->readers);
    g_clear_error(&relay->error);
    pthread_cond_destroy(&relay->changed);
    pthread_mutex_destroy(&relay->mutex);
    cancel_free(relay->closing);
    g_free(relay->identity);
    g_free(relay->directory);
    g_free(relay);
}

void relay_status(Relay *relay, RelayStatus *status)
{
    g_auto(RelayMark) mark = {0};
    const RelayFile *last = catalog_last(relay, &mark);
    if (last) {
        status->sub_dir = g_strdup(relay_dir_name(last->dir));
        status->end.pos = relay_file_pos(last, mark.end);
        status->end.gtids = g_steal_pointer(&mark.gtids);
        g_strlcpy(status->end.server_uuid, last->dir->server_uuid, SERVER_UUID_SIZE);
    }
    LOCK_SCOPE(&relay->mutex);
    status->duty = relay->duty;
    status->binlog_off_ms = relay->binlog_off_ms;
    status->error = relay->error ? g_error_copy(relay->error) : NULL;
}

void relay_status_clear(RelayStatus *status)
{
    g_clear_pointer(&status->sub_dir, g_free);
    binlog_point_clear(&status->end);
    g_clear_error(&status->error);
}
