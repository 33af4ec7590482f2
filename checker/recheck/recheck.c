#include "checker/recheck/recheck_private.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"

enum {
    FIRST_DELAY_MS = 20,
    LONGEST_DELAY_MS = 5000,
    FIRST_TIMEOUT_MS = 50,
    LONGEST_TIMEOUT_MS = 2000,
};

Recheck *recheck_new(const RecheckOptions *options)
{
    Recheck *recheck = g_new0(Recheck, 1);
    recheck->options = *options;
    recheck->config = &options->plan.task->check.recheck;
    pthread_mutex_init(&recheck->mutex, NULL);
    recheck->foreign_keys = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return recheck;
}

void recheck_free(Recheck *recheck)
{
    g_hash_table_unref(recheck->foreign_keys);
    pthread_mutex_destroy(&recheck->mutex);
    g_free(recheck);
}

Judge recheck_judge(Recheck *recheck)
{
    return (Judge){.recheck = recheck_batch,
                   .watch = recheck_watch,
                   .changed_rows = recheck_changed_rows,
                   .count = recheck_count,
                   .data = recheck,
                   .timeout_ms = recheck->config->settle_ms};
}

bool recheck_saw_backlog(const Recheck *recheck)
{
    return atomic_load(&recheck->saw_backlog);
}

void recheck_note_backlog(Recheck *recheck, const SnapshotPair *pair)
{
    bool lags = recheck->options.lags;
    for (guint i = 0; i < pair->sources->len; i++)
        lags |= snapshot_pair_source(pair, i)->position.paused;
    if (lags)
        atomic_store(&recheck->saw_backlog, true);
}

bool recheck_confirm_plan(const Recheck *recheck, const CheckTable *table, Cancel *cancel,
                          GError **error)
{
    PlanOptions options = recheck->options.plan;
    options.wants = plan_wants_only;
    options.wants_data = (void *)&table->name;
    g_autoptr(CheckPlan) plan = check_plan_new(&options, cancel, error);
    const CheckTable *present = plan && plan->tables->len ? plan->tables->pdata[0] : NULL;
    if (!plan || (present && g_str_equal(present->fingerprint, table->fingerprint)))
        return plan != NULL;
    error_report(error, ERROR_SCHEMA_MISMATCH,
                 "its shards or definitions changed during the check");
    return error_set_hint(error, "check again");
}

bool recheck_plan_is_stale(const Recheck *recheck, const CheckTable *table, Cancel *cancel)
{
    g_autoptr(GError) error = NULL;
    recheck_confirm_plan(recheck, table, cancel, &error);
    return error_is(error, ERROR_SCHEMA_MISMATCH);
}

bool recheck_owns_target(const Recheck *recheck, const CheckTable *table)
{
    const TablePart *part = check_table_part(table, SIDE_TARGET, 0);
    g_autofree char *name = table_name_format(&part->name);
    return table->parts[SIDE_TARGET]->len == 1 &&
           part->server->config == &recheck->options.plan.task->target &&
           g_ascii_strcasecmp(name, table->label) == 0;
}

const ReplicationFeed *recheck_feed_of(const Recheck *recheck, const CheckTable *table)
{
    return recheck_owns_target(recheck, table) ? recheck->options.feed : NULL;
}

static const GArray *foreign_keys_of(Recheck *recheck, Readers *readers, const CheckServer *server,
                                     GError **error)
{
    LOCK_SCOPE(&recheck->mutex);
    GArray *keys = g_hash_table_lookup(recheck->foreign_keys, server);
    const Reader *reader = keys ? NULL : readers_get(readers, server, error);
    if (reader && (keys = foreign_keys_read(reader->db, error)))
        g_hash_table_insert(recheck->foreign_keys, (void *)server, keys);
    return keys;
}

bool recheck_replay(Recheck *recheck, SnapshotPair *pair, const SourceSnapshot *source,
                    ChangeVisit *visit, void *data, Replay *replay, GError **error)
{
    if (!snapshot_pair_replay(pair, source, visit, data, replay, error))
        return false;
    replay->doubtful |= !side_is_transactional(pair->options.table, SIDE_SOURCE);
    if (replay->transactions == 0)
        return true;
    const GArray *keys = foreign_keys_of(recheck, pair->options.readers, source->server, error);
    FOR_EACH_ELEMENT (const ForeignKey, key, keys)
        replay->doubtful |=
            (key->on_update || key->on_delete) &&
            g_ptr_array_find_with_equal_func(source->names, &key->child, table_name_equal, NULL);
    return keys != NULL;
}

Attempts attempts_begin(const Recheck *recheck)
{
    return (Attempts){.delay = {FIRST_DELAY_MS, LONGEST_DELAY_MS, 0},
                      .deadline_ms = clock_now_ms() + recheck->config->timeout_ms,
                      .timeout_ms = FIRST_TIMEOUT_MS};
}

bool attempts_next(Attempts *attempts, GError **setback, Readers *readers, Cancel *cancel,
                   GError **error)
{
    if (*setback && (attempts->last || !error_is_transient(*setback)))
        return error_move(error, setback);
    if (*setback && readers)
        readers_reset(readers);
    int64_t delay_ms = backoff_next_ms(&attempts->delay);
    attempts->timeout_ms = MIN(2 * attempts->timeout_ms, LONGEST_TIMEOUT_MS);
    attempts->last = clock_now_ms() + delay_ms >= attempts->deadline_ms;
    return cancel_sleep(cancel, delay_ms, error);
}
