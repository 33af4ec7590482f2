#include "checker/scan/check_private.h"
#include "lib/base/lock.h"
#include "lib/base/thread.h"

enum {
    POLL_MS = 100, /* how soon a new number of threads is noticed */
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 12800,
};

Check *check_new(const CheckOptions *options)
{
    const CheckPlan *plan = options->plan;
    Check *check = g_new(Check, 1);
    *check = (Check){.options = *options,
                     .stop = cancel_new(),
                     .runs = g_new0(TableRun, plan->tables->len),
                     .run_count = plan->tables->len,
                     .findings = json_array(),
                     .loads = g_new0(ServerLoad, plan->servers->len)};
    pthread_mutex_init(&check->store_lock, NULL);
    pthread_mutex_init(&check->sink_lock, NULL);
    pthread_mutex_init(&check->lock, NULL);
    clock_cond_init(&check->changed);
    for (unsigned i = 0; i < check->run_count; i++) {
        const CheckTable *table = plan->tables->pdata[i];
        bool idle = table->method == METHOD_NONE;
        check->runs[i] = (TableRun){.table = table,
                                    .error = g_strdup(table->error),
                                    .all_cut = idle,
                                    .done = idle,
                                    .unsaved = json_array(),
                                    .afresh = true};
    }
    return check;
}

void check_free(Check *check)
{
    g_queue_clear_full(&check->batches, (GDestroyNotify)suspect_batch_free);
    for (unsigned i = 0; i < check->run_count; i++) {
        TableRun *run = &check->runs[i];
        g_queue_clear_full(&run->chunks, (GDestroyNotify)chunk_free);
        g_free(run->error);
        g_free(run->obstacle);
        for (size_t kind = 0; kind < VERDICT_KIND_COUNT; kind++)
            g_free(run->surplus[kind]);
        g_free(run->next);
        g_free(run->position);
        json_decref(run->unsaved);
    }
    pthread_cond_destroy(&check->changed);
    pthread_mutex_destroy(&check->lock);
    pthread_mutex_destroy(&check->sink_lock);
    pthread_mutex_destroy(&check->store_lock);
    g_clear_error(&check->failure);
    json_decref(check->findings);
    cancel_free(check->stop);
    g_free(check->loads);
    g_free(check->runs);
    g_free(check);
}

bool check_abort(Check *check, GError **error)
{
    {
        LOCK_SCOPE(&check->lock);
        if (!check->failure)
            check->failure = g_steal_pointer(error);
    }
    g_clear_error(error);
    cancel_fire(check->stop);
    return cancel_check(check->stop, error);
}

bool scanner_attempt(Scanner *scanner, Step *step, void *data, GError **error)
{
    Backoff delay = {FIRST_RETRY_MS, LAST_RETRY_MS, 0};
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (step(scanner, data, &cause))
            return true;
        readers_reset(scanner->readers);
        if (!error_is_transient(cause) || delay.last_ms == LAST_RETRY_MS)
            return error_move(error, &cause);
        if (!cancel_sleep(scanner->check->stop, backoff_next_ms(&delay), error))
            return false;
    }
}

/* Needs the lock. */
static CheckChunk *take_chunk(Check *check)
{
    while (check->first_uncut < check->run_count && check->runs[check->first_uncut].all_cut)
        check->first_uncut++;
    for (unsigned i = check->first_uncut; i < check->run_count; i++) {
        TableRun *run = &check->runs[i];
        if (run->all_cut || run->cutting)
            continue;
        CheckLimits limits =
            check_pace_in_force(check->options.pace, check_table_row_bytes(run->table));
        CheckChunk *chunk = table_run_open_chunk(run);
        chunk->planned_rows =
            run->table->chunk_rows && !limits.chunk_rows
                ? run->table->chunk_rows
                : check_pace_chunk_rows(&limits, run->experience.rows, run->experience.took_ms);
        run->cutting = true;
        return chunk;
    }
    return NULL;
}

/* Needs the lock. */
static bool is_over(const Check *check)
{
    return cancel_fired(check->stop) || (check->first_uncut == check->run_count &&
                                         check->working == 0 && check->batches.length == 0);
}

static void work_on(Scanner *scanner, CheckChunk *chunk)
{
    Check *check = scanner->check;
    TableRun *run = chunk->run;
    bool counts = run->table->method == METHOD_COUNT;
    unsigned lead = run->lead; /* this thread's alone while it cuts */
    GError *error = NULL;
    bool is_cut = counts || !run->table->aligned || scanner_cut(scanner, chunk, &lead, &error);
    {
        LOCK_SCOPE(&check->lock);
        g_free(run->next);
        run->next = g_strdup(chunk->range.through);
        run->lead = lead;
        run->cutting = false;
        run->all_cut |= !run->next;
        pthread_cond_broadcast(&check->changed);
    }
    if (is_cut)
        (counts ? scanner_count : scanner_scan)(scanner, chunk, &error);
    chunk_release(check, chunk, error);
}

/* Waits for a job, and sets one of the two. False once the check is over. */
static bool take_job(Scanner *scanner, CheckChunk **chunk, SuspectBatch **batch)
{
    Check *check = scanner->check;
    LOCK_SCOPE(&check->lock);
    for (;;) {
        bool wanted = scanner->number < check_pace_limits(check->options.pace).threads;
        if (wanted && !cancel_fired(check->stop) &&
            ((*batch = check_take_batch(check, true)) || (*chunk = take_chunk(check)) ||
             (*batch = check_take_batch(check, false)))) {
            check->working++;
            return true;
        }
        if (is_over(check)) {
            pthread_cond_broadcast(&check->changed);
            return false;
        }
        clock_wait_until(&check->changed, &check->lock, clock_now_ms() + POLL_MS);
    }
}

static void *run_scanner(void *data)
{
    Scanner *scanner = data;
    Check *check = scanner->check;
    g_autoptr(Readers) readers = scanner->readers = readers_new(check->stop);
    for (;;) {
        CheckChunk *chunk = NULL;
        SuspectBatch *batch = NULL;
        if (!take_job(scanner, &chunk, &batch))
            return NULL;
        if (chunk)
            work_on(scanner, chunk);
        else
            scanner_recheck(scanner, batch);
        LOCK_SCOPE(&check->lock);
        check->working--;
        pthread_cond_broadcast(&check->changed);
    }
}

static bool wait_for_change(Check *check)
{
    LOCK_SCOPE(&check->lock);
    if (!is_over(check))
        clock_wait_until(&check->changed, &check->lock, clock_now_ms() + POLL_MS);
    return !is_over(check);
}

static void run_scanners(Check *check)
{
    Scanner scanners[CHECK_MAX_THREADS];
    unsigned count = 0;
    do {
        while (count < MIN(check_pace_limits(check->options.pace).threads, CHECK_MAX_THREADS)) {
            g_autoptr(GError) error = NULL;
            scanners[count] = (Scanner){.check = check, .number = count};
            if (!thread_start(&scanners[count].thread, run_scanner, &scanners[count], &error)) {
                check_abort(check, &error);
                break;
            }
            count++;
        }
    } while (wait_for_change(check));
    for (unsigned i = 0; i < count; i++)
        pthread_join(scanners[i].thread, NULL);
}

static bool prepare(Check *check, TableRun *run, GError **error)
{
    const CheckTable *table = run->table;
    FOR_EACH (const char, problem, table->problems) {
        g_autofree char *text = g_strdup_printf("%s: no repair: %s", table->label, problem);
        if (!check_remark(check, check_table_part(table, SIDE_TARGET, 0)->server, text, error))
            return false;
    }
    return run->done || table_run_resume(check, run, error);
}

bool check_run(Check *check, Cancel *cancel, GError **error)
{
    if (check->run_count == 0) {
        error_report(error, ERROR_NOT_FOUND, "no source table is to be checked");
        return error_set_hint(error, "check the lists of tables, and that the source's account has "
                                     "SELECT on them");
    }
    /* So that no further server's file of repairs is left from an earlier check. */
    FOR_EACH (const CheckServer, server, check->options.plan->servers)
        if (server->side == SIDE_TARGET && !g_str_equal(server->name, CHECK_OWN_TARGET) &&
            !check_remark(check, server, server->name, error))
            return false;
    for (unsigned i = 0; i < check->run_count; i++)
        if (!cancel_check(cancel, error) || !prepare(check, &check->runs[i], error))
            return false;
    cancel_watch(cancel, thread_pass_signal, check->stop);
    run_scanners(check);
    check_limit_excuses(check);
    cancel_unwatch(cancel, check->stop);
    LOCK_SCOPE(&check->lock);
    return check->failure ? error_move(error, &check->failure) : cancel_check(check->stop, error);
}
