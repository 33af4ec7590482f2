/* Each table's counts and position, and their saved form. */
#include "checker/scan/check_private.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/rpc/json.h"

enum {
    STATE_FORMAT = 1,
    SAVE_INTERVAL_MS = 1000,
};

static void counts_add(Counts *sum, const Counts *counts)
{
    sum->rows += counts->rows;
    sum->repaired += counts->repaired;
    sum->kept += counts->kept;
    sum->unrecorded += counts->unrecorded;
    for (size_t kind = 0; kind < VERDICT_KIND_COUNT; kind++) {
        sum->of_kind[kind] += counts->of_kind[kind];
        sum->excused[kind] += counts->excused[kind];
    }
}

static json_t *state_of(const TableRun *run)
{
    json_t *state =
        json_pack("{s:i, s:s, s:b, s:s?, s:I, s:I}", "format", STATE_FORMAT, "fingerprint",
                  run->table->fingerprint, "done", run->done, "after", run->position, "rows",
                  (json_int_t)run->settled.rows, "repaired", (json_int_t)run->settled.repaired);
    json_object_set_new(state, "kept", json_count(run->settled.kept));
    for (VerdictKind kind = VERDICT_MISSING; kind <= VERDICT_UNDECIDED; kind++)
        json_object_set_new(state, verdict_kind_name(kind), json_count(run->settled.of_kind[kind]));
    json_t *excused = json_pack("{s:I}", "unrecorded", (json_int_t)run->settled.unrecorded);
    for (VerdictKind kind = VERDICT_MISSING; kind <= VERDICT_DIFFERENT; kind++)
        json_object_set_new(excused, verdict_kind_name(kind),
                            json_count(run->settled.excused[kind]));
    json_object_set_new(state, "excused", excused);
    return state;
}

static uint64_t number_in(const json_t *state, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(state, key));
}

bool table_run_resume(Check *check, TableRun *run, GError **error)
{
    const CheckStore *store = &check->options.store;
    g_autoptr(json_t) state = NULL;
    g_autoptr(json_t) findings = json_array();
    if (store->load && !store->load(store->data, run->table->label, &state, findings, error))
        return false;
    Counts counts = {.rows = number_in(state, "rows"),
                     .repaired = number_in(state, "repaired"),
                     .kept = number_in(state, "kept")};
    for (VerdictKind kind = VERDICT_MISSING; kind <= VERDICT_UNDECIDED; kind++)
        counts.of_kind[kind] = number_in(state, verdict_kind_name(kind));
    const json_t *excused = json_object_get(state, "excused");
    counts.unrecorded = number_in(excused, "unrecorded");
    for (VerdictKind kind = VERDICT_MISSING; kind <= VERDICT_DIFFERENT; kind++)
        counts.excused[kind] = number_in(excused, verdict_kind_name(kind));
    const char *after = json_string_value(json_object_get(state, "after"));
    bool done = json_is_true(json_object_get(state, "done"));
    if (number_in(state, "format") != STATE_FORMAT || (!after && !done) ||
        g_strcmp0(json_string_value(json_object_get(state, "fingerprint")),
                  run->table->fingerprint) != 0 ||
        (!excused && counts.of_kind[VERDICT_FILTERED] > 0) || /* an earlier release's excuses */
        (check->options.repairs.take && counts_differences(&counts) > counts.repaired))
        return true;
    LOCK_SCOPE(&check->lock);
    run->counts = run->settled = counts;
    run->next = g_strdup(after);
    run->position = g_strdup(after);
    run->done = run->all_cut = done;
    run->resumed = true;
    run->resumed_rows = counts.rows;
    run->afresh = false;
    for (size_t i = 0; i < json_array_size(findings) &&
                       json_array_size(check->findings) < check->options.max_findings;
         i++)
        json_array_append_new(check->findings, json_deep_copy(json_array_get(findings, i)));
    return true;
}

CheckChunk *table_run_open_chunk(TableRun *run)
{
    CheckChunk *chunk = g_new(CheckChunk, 1);
    *chunk = (CheckChunk){
        .run = run, .range.after = g_strdup(run->next), .findings = json_array(), .holds = 1};
    g_queue_push_tail(&run->chunks, chunk);
    return chunk;
}

void chunk_free(CheckChunk *chunk)
{
    key_range_clear(&chunk->range);
    json_decref(chunk->findings);
    g_free(chunk);
}

void chunk_add_counts(Check *check, CheckChunk *chunk, const Counts *counts)
{
    LOCK_SCOPE(&check->lock);
    counts_add(&chunk->counts, counts);
    counts_add(&chunk->run->counts, counts);
}

/* Returns whether the run is to be saved now. */
static bool release(Check *check, CheckChunk *chunk, const GError *error)
{
    LOCK_SCOPE(&check->lock);
    TableRun *run = chunk->run;
    if (error && !run->error)
        run->error = check_error_text(error);
    run->all_cut |= error != NULL;
    chunk->holds--;
    bool moved = false;
    while (!run->error && (chunk = g_queue_peek_head(&run->chunks)) && chunk->holds == 0) {
        counts_add(&run->settled, &chunk->counts);
        json_array_extend(run->unsaved, chunk->findings);
        g_free(run->position);
        run->position = g_steal_pointer(&chunk->range.through);
        run->done = !run->position;
        chunk_free(g_queue_pop_head(&run->chunks));
        moved = true;
    }
    if (!moved || (!run->done && clock_now_ms() < run->next_save_ms))
        return false;
    run->next_save_ms = clock_now_ms() + SAVE_INTERVAL_MS;
    return true;
}

static bool save(Check *check, TableRun *run, GError **error)
{
    const CheckStore *store = &check->options.store;
    LOCK_SCOPE(&check->store_lock);
    pthread_mutex_lock(&check->lock);
    g_autoptr(json_t) state = state_of(run);
    g_autoptr(json_t) findings = run->unsaved;
    bool afresh = run->afresh;
    run->unsaved = json_array();
    run->afresh = false;
    pthread_mutex_unlock(&check->lock);
    if (store->save && !store->save(store->data, run->table->label, state, findings, afresh, error))
        return false;
    fault_point("check-saved");
    return true;
}

void chunk_release(Check *check, CheckChunk *chunk, GError *error)
{
    TableRun *run = chunk->run;
    bool saves = release(check, chunk, error);
    g_clear_error(&error);
    if (saves && !save(check, run, &error))
        check_abort(check, &error);
    g_clear_error(&error);
}
