#include "worker/core/purge.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"

enum {
    TICK_MS = 1000,
    /* A running task saves its move to another file a moment after it has applied it. */
    REQUEST_ROUNDS = 10,
    ROUND_MS = 200,
};

struct Purger {
    Worker *worker;
    Cancel *stop;
    pthread_t thread;
    bool has_thread;
    GHashTable *last_ms; /* source ID to the time of its last purge, as int64_t */
};

/* Leaves *point zeroed if the subtask needs all. Returns the reason. */
static const char *find_need(Subtask *subtask, BinlogPoint *point)
{
    Syncer *syncer = subtask_syncer(subtask, NULL);
    Loader *loader = subtask_loader(subtask);
    if (loader && !loader_wait_finished(loader, 0))
        return "has not finished its full copy, or not run since the worker took it";
    g_auto(SyncerStatus) status = syncer ? syncer_status(syncer) : (SyncerStatus){0};
    if (!status.oldest_needed.pos.file[0])
        return "has not run since the worker took it, so its position is not known";
    /* Asked last: a backfill is known before its syncer has a position. */
    if (backfill_is_under_way(subtask_backfill(subtask)))
        return "is taking in new tables";
    binlog_point_copy(point, &status.oldest_needed);
    return "needs them";
}

static bool purge_unneeded(const Loan *loan, const PurgeScope *scope, PurgeOutcome *outcome,
                           GError **error)
{
    g_autoptr(GArray) needs = relay_needs_new();
    FOR_EACH (Subtask, subtask, loan->subtasks) {
        if (subtask_only_copies(subtask) && loader_wait_finished(subtask_loader(subtask), 0))
            continue;
        RelayNeed need = {0};
        if (subtask_validator(subtask) &&
            validator_needs(subtask_validator(subtask), &need.point)) {
            need.reason =
                g_strdup_printf("the validator of task %s needs them", subtask_name(subtask));
            g_array_append_val(needs, need);
            need = (RelayNeed){0};
        }
        if (subtask_only_validates(subtask))
            continue;
        const char *reason = find_need(subtask, &need.point);
        need.reason = g_strdup_printf("task %s %s", subtask_name(subtask), reason);
        g_array_append_val(needs, need);
    }
    return relay_purge(loan->source->relay, scope, needs, loan->cancel, outcome, error);
}

bool purge_on_request(const Loan *loan, const PurgeScope *scope, PurgeOutcome *outcome,
                      GError **error)
{
    for (unsigned round = 1; purge_unneeded(loan, scope, outcome, error); round++) {
        if (!outcome->kept || round == REQUEST_ROUNDS)
            return true;
        g_clear_pointer(&outcome->kept, g_free);
        if (!cancel_sleep(loan->cancel, ROUND_MS, error))
            return false;
    }
    return false;
}

static bool is_due(Purger *purger, const Source *source, bool disk_is_full)
{
    int64_t interval_s = source->config->purge.interval_seconds;
    int64_t *last_ms = g_hash_table_lookup(purger->last_ms, source->spec->id);
    if (!last_ms) {
        last_ms = g_memdup2(&source->facts.opened_ms, sizeof *last_ms);
        g_hash_table_insert(purger->last_ms, g_strdup(source->spec->id), last_ms);
    }
    if (interval_s == 0 || (!disk_is_full && (clock_now_ms() - *last_ms) / 1000 < interval_s))
        return false;
    *last_ms = clock_now_ms();
    return true;
}

static int64_t seconds_to_keep(Purger *purger, const PurgeConfig *settings)
{
    int64_t seconds = settings->expires_hours * 3600;
    if (!settings->expires_unneeded)
        return seconds;
    /* A check may read back to where its task stood when it began. A need is seen only once in an
     * interval, and may have lasted nearly until the next interval. */
    return MAX(seconds, (int64_t)worker_check_seconds(purger->worker)) + settings->interval_seconds;
}

static bool purge_by_settings(Purger *purger, const Loan *loan, GError **error)
{
    const Source *source = loan->source;
    const PurgeConfig *settings = &source->config->purge;
    g_auto(RelayStatus) status = {0};
    relay_status(source->relay, &status);
    bool disk_is_full = error_is(status.error, ERROR_DISK_FULL);
    if (!is_due(purger, source, disk_is_full))
        return true;
    uint64_t free_bytes = 0;
    if (!disk_is_full && !relay_free_bytes(source->relay, &free_bytes, error))
        return false;
    PurgeScope scope = {0};
    if (free_bytes >> 30 >= settings->remain_gib) {
        if (settings->expires_hours == 0)
            return true;
        scope.written_before =
            MAX(g_get_real_time() / G_USEC_PER_SEC - seconds_to_keep(purger, settings), 1);
        scope.renews_needed = settings->expires_unneeded;
    }
    g_auto(PurgeOutcome) outcome = {0};
    return purge_unneeded(loan, &scope, &outcome, error);
}

static void visit(Purger *purger, char *source_id)
{
    Pb__Subject subject = PB__SUBJECT__INIT;
    subject.source = source_id;
    g_auto(Loan) loan = {0};
    g_autoptr(GError) error = NULL;
    if (worker_lend(purger->worker, &subject, purger->stop, &loan, NULL) && !loan.source->failure &&
        !purge_by_settings(purger, &loan, &error) && !error_is(error, ERROR_CANCELLED))
        log_warn("source %s: purge the relay: %s", source_id, error->message);
}

static void *keep_purging(void *data)
{
    Purger *purger = data;
    while (cancel_sleep(purger->stop, TICK_MS, NULL)) {
        g_auto(GStrv) ids = worker_source_ids(purger->worker);
        for (char **id = ids; *id; id++)
            visit(purger, *id);
    }
    return NULL;
}

Purger *purger_start(Worker *worker, GError **error)
{
    g_autoptr(Purger) purger = g_new0(Purger, 1);
    purger->worker = worker;
    purger->stop = cancel_new();
    purger->last_ms = string_map_new(g_free);
    purger->has_thread = thread_start(&purger->thread, keep_purging, purger, error);
    return purger->has_thread ? g_steal_pointer(&purger) : NULL;
}

void purger_free(Purger *purger)
{
    cancel_fire(purger->stop);
    if (purger->has_thread)
        pthread_join(purger->thread, NULL);
    g_hash_table_unref(purger->last_ms);
    cancel_free(purger->stop);
    g_free(purger);
}
