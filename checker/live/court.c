#include "checker/live/court_private.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/catalog/foreign_keys.h"

enum {
    FIRST_DELAY_MS = 20,
    LONGEST_DELAY_MS = 5000,
    FIRST_PATIENCE_MS = 50,
    LONGEST_PATIENCE_MS = 2000,
};

Court *court_new(const CourtOptions *options)
{
    Court *court = g_new0(Court, 1);
    court->options = *options;
    court->recheck = &options->plan.task->check.recheck;
    pthread_mutex_init(&court->mutex, NULL);
    court->foreign_keys = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return court;
}

void court_free(Court *court)
{
    g_hash_table_unref(court->foreign_keys);
    pthread_mutex_destroy(&court->mutex);
    g_free(court);
}

Judge court_judge(Court *court)
{
    return (Judge){.hear = court_hear,
                   .watch = court_watch,
                   .stirred = court_stirred,
                   .count = court_count,
                   .data = court,
                   .patience_ms = court->recheck->settle_ms};
}

bool court_saw_backlog(const Court *court)
{
    return atomic_load(&court->saw_backlog);
}

void court_note_backlog(Court *court, const Look *look)
{
    bool lags = court->options.lags;
    for (guint i = 0; i < look->strands->len; i++)
        lags |= look_strand(look, i)->stand.paused;
    if (lags)
        atomic_store(&court->saw_backlog, true);
}

static bool is_named(void *name, const TableName *routed)
{
    return table_name_equal(name, routed);
}

bool court_confirm_plan(const Court *court, const CheckTable *table, Cancel *cancel, GError **error)
{
    PlanOptions options = court->options.plan;
    options.wants = is_named;
    options.wants_data = (void *)&table->name;
    g_autoptr(CheckPlan) plan = check_plan_new(&options, cancel, error);
    const CheckTable *present = plan && plan->tables->len ? plan->tables->pdata[0] : NULL;
    if (!plan || (present && g_str_equal(present->fingerprint, table->fingerprint)))
        return plan != NULL;
    error_report(error, ERROR_SCHEMA_MISMATCH,
                 "its shards or definitions changed during the check");
    return error_set_hint(error, "check again");
}

bool court_plan_is_stale(const Court *court, const CheckTable *table, Cancel *cancel)
{
    g_autoptr(GError) error = NULL;
    court_confirm_plan(court, table, cancel, &error);
    return error_is(error, ERROR_SCHEMA_MISMATCH);
}

bool court_owns_target(const Court *court, const CheckTable *table)
{
    const TablePart *part = check_table_part(table, SIDE_TARGET, 0);
    g_autofree char *name = table_name_format(&part->name);
    return table->parts[SIDE_TARGET]->len == 1 &&
           part->server->config == &court->options.plan.task->target &&
           g_ascii_strcasecmp(name, table->label) == 0;
}

const Feed *court_feed_of(const Court *court, const CheckTable *table)
{
    return court_owns_target(court, table) ? court->options.feed : NULL;
}

static const GArray *foreign_keys_of(Court *court, Readers *readers, const CheckServer *server,
                                     GError **error)
{
    LOCK_SCOPE(&court->mutex);
    GArray *keys = g_hash_table_lookup(court->foreign_keys, server);
    const Reader *reader = keys ? NULL : readers_get(readers, server, error);
    if (reader && (keys = foreign_keys_read(reader->db, error)))
        g_hash_table_insert(court->foreign_keys, (void *)server, keys);
    return keys;
}

bool court_replay(Court *court, Look *look, const Strand *strand, ChangeVisit *visit, void *data,
                  Replay *replay, GError **error)
{
    if (!look_replay(look, strand, visit, data, replay, error))
        return false;
    replay->doubtful |= !side_is_transactional(look->options.table, SIDE_SOURCE);
    if (replay->transactions == 0)
        return true;
    const GArray *keys = foreign_keys_of(court, look->options.readers, strand->server, error);
    for (guint i = 0; keys && i < keys->len; i++) {
        const ForeignKey *key = &g_array_index(keys, ForeignKey, i);
        replay->doubtful |=
            (key->on_update || key->on_delete) &&
            g_ptr_array_find_with_equal_func(strand->names, &key->child, table_name_equal, NULL);
    }
    return keys != NULL;
}

Attempts attempts_begin(const Court *court)
{
    return (Attempts){.delay = {FIRST_DELAY_MS, LONGEST_DELAY_MS, 0},
                      .deadline_ms = clock_now_ms() + court->recheck->timeout_ms,
                      .patience_ms = FIRST_PATIENCE_MS};
}

bool attempts_next(Attempts *attempts, GError **setback, Readers *readers, Cancel *cancel,
                   GError **error)
{
    if (*setback && (attempts->last || !error_is_passing(*setback)))
        return error_move(error, setback);
    if (*setback && readers)
        readers_reset(readers);
    int64_t delay_ms = backoff_next_ms(&attempts->delay);
    attempts->patience_ms = MIN(2 * attempts->patience_ms, LONGEST_PATIENCE_MS);
    attempts->last = clock_now_ms() + delay_ms >= attempts->deadline_ms;
    return cancel_sleep(cancel, delay_ms, error);
}
