#include "checker/validator/probe.h"

#include <stdatomic.h>

#include "checker/read/excuses.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "lib/rpc/json.h"

typedef struct {
    Probed *rows;
    guint count;
    GError *error;
} ProbeBatch;

typedef struct {
    const ValidatorConfig *config;
    const ProbeTerms *terms;
    GArray *batches;
    atomic_uint next;
} ProbeRound;

typedef struct {
    Readers *readers;
    ProbeRound *round;
    pthread_t thread;
} ProbeThread;

struct Prober {
    const ValidatorConfig *config;
    ProbeThread *threads;
};

Prober *prober_new(const ValidatorConfig *config, Cancel *cancel)
{
    Prober *prober = g_new(Prober, 1);
    *prober = (Prober){config, g_new0(ProbeThread, config->worker_count)};
    for (unsigned i = 0; i < config->worker_count; i++)
        prober->threads[i].readers = readers_new(cancel);
    return prober;
}

void prober_free(Prober *prober)
{
    for (unsigned i = 0; i < prober->config->worker_count; i++)
        readers_free(prober->threads[i].readers);
    g_free(prober->threads);
    g_free(prober);
}

void prober_reset(Prober *prober)
{
    for (unsigned i = 0; i < prober->config->worker_count; i++)
        readers_reset(prober->threads[i].readers);
}

static bool is_as_logged(const PendingRow *row, ValidationMode mode, RowsMark actual)
{
    if (row->kind == ROW_DELETE)
        return actual.count == 0;
    return actual.count == 1 &&
           (mode == VALIDATION_FAST || (row->hashed && row->hash == actual.sum));
}

/* The wait doubles, but never overshoots the moment at which the row would be an error. */
static void weigh(const ProbeRound *round, const Excuses *excuses, Probed *probed, RowList expected,
                  RowList actual)
{
    PendingRow *row = probed->row;
    const CheckTable *table = row->table->table;
    const ProbeTerms *terms = round->terms;
    Verdict verdict = excuses_verdict(excuses, expected, actual);
    probed->settled = verdict.kind == VERDICT_EQUAL || verdict.kind == VERDICT_FILTERED ||
                      (verdict.kind == VERDICT_DIFFERENT && terms->mode == VALIDATION_FAST);
    if (probed->settled)
        return;
    int64_t now_ms = clock_now_ms();
    if (!row->since_ms || !rows_mark_equal(row->marks[SIDE_SOURCE], expected.mark) ||
        !rows_mark_equal(row->marks[SIDE_TARGET], actual.mark))
        row->since_ms = now_ms;
    row->marks[SIDE_SOURCE] = expected.mark;
    row->marks[SIDE_TARGET] = actual.mark;
    int64_t ripe_ms = row->since_ms + round->config->error_delay_ms;
    row->due_ms = MIN(2 * now_ms - row->since_ms, ripe_ms);
    probed->settled = terms->final || (now_ms >= ripe_ms && row->since_ms < terms->passed_ms);
    if (!probed->settled)
        return;
    g_autofree char *source = table_name_format(row->source_table);
    probed->finding = finding_of(table, &verdict);
    json_object_set_new(probed->finding, "table", json_text(source));
}

static bool probe_batch(const ProbeThread *self, const ProbeBatch *batch, GError **error)
{
    const CheckTable *table = batch->rows[0].row->table->table;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(KeyIndex) keys = key_index_new();
    g_autoptr(KeyIndex) doubted = key_index_new();
    for (guint i = 0; i < batch->count; i++)
        key_index_add(keys, batch->rows[i].row->key);
    RowList *actual = arena_array(arena, RowList, batch->count);
    RowList *expected = arena_array(arena, RowList, batch->count);
    if (!readers_look_up(self->readers, table, SIDE_TARGET, keys, actual, arena, error))
        return false;
    for (guint i = 0; i < batch->count; i++) {
        Probed *probed = &batch->rows[i];
        probed->settled = is_as_logged(probed->row, self->round->terms->mode, actual[i].mark);
        if (!probed->settled)
            key_index_add(doubted, probed->row->key);
    }
    g_auto(Excuses) excuses = {0};
    if (key_index_count(doubted) > 0 &&
        (!readers_look_up(self->readers, table, SIDE_SOURCE, doubted, expected, arena, error) ||
         !excuses_read(&excuses, table, self->readers, error)))
        return false;
    for (guint i = 0, next = 0; i < batch->count; i++)
        if (!batch->rows[i].settled)
            weigh(self->round, &excuses, &batch->rows[i], expected[next++], actual[i]);
    return true;
}

static void *work(void *data)
{
    const ProbeThread *self = data;
    GArray *batches = self->round->batches;
    for (guint next; (next = atomic_fetch_add(&self->round->next, 1)) < batches->len;) {
        ProbeBatch *batch = &g_array_index(batches, ProbeBatch, next);
        if (!probe_batch(self, batch, &batch->error))
            readers_reset(self->readers);
        if (error_is_transient(batch->error))
            break;
    }
    return NULL;
}

static void batch_clear(ProbeBatch *batch)
{
    g_clear_error(&batch->error);
}

static GArray *cut_batches(Probed *rows, guint count, guint size)
{
    GArray *batches = ARRAY_CLEARED_BY(ProbeBatch, batch_clear);
    for (guint first = 0; first < count;) {
        ProbeBatch batch = {rows + first, 1, NULL};
        while (batch.count < MIN(size, count - first) &&
               batch.rows[batch.count].row->table == batch.rows[0].row->table)
            batch.count++;
        g_array_append_val(batches, batch);
        first += batch.count;
    }
    return batches;
}

bool prober_run(Prober *prober, const ProbeTerms *terms, Probed *rows, guint count, GError **error)
{
    g_autoptr(GArray) batches = cut_batches(rows, count, prober->config->batch_rows);
    ProbeRound round = {prober->config, terms, batches, 0};
    unsigned started = 1;
    for (unsigned i = 0; i < terms->threads; i++)
        prober->threads[i].round = &round;
    while (started < MIN(terms->threads, batches->len) &&
           thread_start(&prober->threads[started].thread, work, &prober->threads[started], NULL))
        started++;
    work(&prober->threads[0]);
    while (--started > 0)
        pthread_join(prober->threads[started].thread, NULL);
    FOR_EACH_ELEMENT (ProbeBatch, batch, batches) {
        if (error_is_inconclusive(batch->error))
            return error_move(error, &batch->error);
        PendingTable *table = batch->rows[0].row->table;
        if (batch->error) {
            table->stale = true;
            g_free(table->obstacle);
            table->obstacle = g_strdup(batch->error->message);
        }
    }
    return true;
}
