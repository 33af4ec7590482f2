#include <inttypes.h>

#include "checker/scan/check_private.h"
#include "lib/base/lock.h"
#include "lib/rpc/json.h"

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static uint64_t estimate_rows(const TableRun *run)
{
    uint64_t rows = 0;
    for (guint i = 0; i < run->table->parts[SIDE_SOURCE]->len && !run->done; i++)
        rows += check_table_part(run->table, SIDE_SOURCE, i)->estimated_rows;
    return MAX(rows, run->counts.rows);
}

json_t *check_progress(Check *check)
{
    LOCK_SCOPE(&check->lock);
    uint64_t done = 0, rows = 0, estimated = 0, differences = 0;
    for (unsigned i = 0; i < check->run_count; i++) {
        const TableRun *run = &check->runs[i];
        done += run->done || run->error;
        rows += run->counts.rows;
        estimated += estimate_rows(run);
        differences += counts_differences(&run->counts);
    }
    const GPtrArray *servers = check->options.plan->servers;
    const char *busy = "";
    for (guint i = 0; i < servers->len; i++)
        if (check->loads[i].trickle.next_ms)
            busy = ((const CheckServer *)servers->pdata[i])->name;
    ThrottleHold hold = throttle_hold(check_pace_throttle(check->options.pace));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "tables", number(check->run_count),
                     "tablesDone", number(done), "rows", number(rows), "estimatedRows",
                     number(estimated), "differences", number(differences), "suspects",
                     number(check->suspects), "busy", json_text(busy), "throttled",
                     json_text(hold.text));
}

TableOutcome check_table_outcome(Check *check, unsigned index)
{
    LOCK_SCOPE(&check->lock);
    const TableRun *run = &check->runs[index];
    const Counts *counts = &run->counts;
    const char *obstacle = run->obstacle;
    for (size_t kind = 0; !obstacle && kind < VERDICT_KIND_COUNT; kind++)
        obstacle = run->surplus[kind];
    return (TableOutcome){.rows = counts->rows,
                          .estimated_rows = estimate_rows(run),
                          .repaired = counts->repaired,
                          .kept = counts->kept,
                          .unrepaired =
                              counts_differences(counts) - counts->repaired - counts->kept,
                          .undecided = counts->of_kind[VERDICT_UNDECIDED],
                          .obstacle = obstacle ? obstacle : "they differ after their repair",
                          .error = run->error};
}

static json_t *texts_of(const GPtrArray *strings)
{
    json_t *texts = json_array();
    for (guint i = 0; i < strings->len; i++)
        json_array_append_new(texts, json_text(strings->pdata[i]));
    return texts;
}

static json_t *problems_of(const TableRun *run)
{
    json_t *problems = texts_of(run->table->problems);
    for (size_t kind = 0; kind < VERDICT_KIND_COUNT; kind++)
        if (run->surplus[kind])
            json_array_append_new(problems, json_text(run->surplus[kind]));
    return problems;
}

static bool differs(const TableRun *run)
{
    return counts_differences(&run->counts) > run->counts.repaired || run->table->problems->len > 0;
}

static json_t *entry_of(const TableRun *run)
{
    const CheckTable *table = run->table;
    const uint64_t *of_kind = run->counts.of_kind;
    json_t *entry = json_pack(
        "{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o}", "target",
        json_text(table->label), "method", check_method_name(table->method), "rows",
        number(run->counts.rows), "missing", number(of_kind[VERDICT_MISSING]), "extra",
        number(of_kind[VERDICT_EXTRA]), "different",
        number(of_kind[VERDICT_DIFFERENT] + of_kind[VERDICT_COLLISION]), "undecided",
        number(of_kind[VERDICT_UNDECIDED]), "collisions", number(of_kind[VERDICT_COLLISION]),
        "filtered", number(of_kind[VERDICT_FILTERED]), "repaired", number(run->counts.repaired),
        "methodReason", json_text(table->method_reason), "resumed", run->resumed, "problems",
        problems_of(run));
    if (run->error)
        json_object_set_new(entry, "error", json_text(run->error));
    return entry;
}

typedef struct {
    unsigned differing;
    unsigned failed;
    unsigned unfinished;
    uint64_t undecided;
    uint64_t repaired;
    const char *first_error;
    Omissions omitted; /* borrows the plan's names */
} Totals;

static void count_omissions(const CheckPlan *plan, const TableRun *run, uint64_t *counts)
{
    const CheckTable *table = run->table;
    counts[OMISSION_FILTERED] += run->counts.of_kind[VERDICT_FILTERED];
    counts[OMISSION_UNRECORDED] += run->counts.unrecorded;
    counts[OMISSION_RESUMED] += run->resumed_rows;
    if (run->error)
        return;
    if (table->method == METHOD_NONE)
        counts[plan->config->definitions_only ? OMISSION_DEFINITIONS : OMISSION_ABSENT]++;
    else
        counts[OMISSION_QUICK] += plan->quick;
    counts[OMISSION_RANGE] += check_table_part(table, SIDE_TARGET, 0)->condition != NULL;
    counts[OMISSION_IGNORED_COLUMNS] += table->ignored_columns;
    counts[OMISSION_TARGET_COLUMNS] += table->unpaired_columns;
}

static json_t *message_of(const Check *check, const Totals *totals, const json_t *omissions)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (totals->failed > 0)
        g_string_append_printf(text, "; %u of %u tables could not be checked: %s", totals->failed,
                               check->run_count, totals->first_error);
    if (totals->unfinished > 0)
        g_string_append_printf(text, "; %u of %u tables are not checked yet", totals->unfinished,
                               check->run_count);
    if (totals->differing > 0)
        g_string_append_printf(text, "; %u of %u tables differ", totals->differing,
                               check->run_count);
    if (totals->undecided > 0)
        g_string_append_printf(text, "; %" PRIu64 " rows kept changing, and are undecided",
                               totals->undecided);
    if (text->len == 0)
        g_string_append(text, omissions_block_cutover(&totals->omitted)
                                  ? "; no difference was found"
                                  : "; the tables are equal");
    if (totals->repaired > 0)
        g_string_append_printf(text, "; %" PRIu64 " rows were repaired", totals->repaired);
    for (size_t i = 0; i < json_array_size(omissions); i++)
        g_string_append_printf(
            text, "; %s", json_string_value(json_object_get(json_array_get(omissions, i), "text")));
    return json_text(text->str + strlen("; "));
}

json_t *check_reply(Check *check)
{
    LOCK_SCOPE(&check->lock);
    json_t *tables = json_array(), *warnings = texts_of(check->options.plan->warnings);
    Totals totals = {.omitted = check->options.plan->omitted};
    for (unsigned i = 0; i < check->run_count; i++) {
        const TableRun *run = &check->runs[i];
        json_array_append_new(tables, entry_of(run));
        for (guint w = 0; w < run->table->warnings->len; w++) {
            g_autofree char *text =
                g_strconcat(run->table->label, ": ", run->table->warnings->pdata[w], NULL);
            json_array_append_new(warnings, json_text(text));
        }
        totals.differing += differs(run);
        totals.failed += run->error != NULL;
        totals.unfinished += !run->done && !run->error;
        count_omissions(check->options.plan, run, totals.omitted.counts);
        totals.undecided += run->counts.of_kind[VERDICT_UNDECIDED];
        totals.repaired += run->counts.repaired;
        totals.first_error = totals.first_error ? totals.first_error : run->error;
    }
    bool decided = totals.failed == 0 && totals.unfinished == 0 && totals.undecided == 0;
    json_t *omissions = omissions_to_json(&totals.omitted);
    return json_pack("{s:b, s:o, s:b, s:o, s:o, s:o, s:o}", "result", decided, "msg",
                     message_of(check, &totals, omissions), "consistent",
                     decided && totals.differing == 0, "tables", tables, "warnings", warnings,
                     "findings", json_deep_copy(check->findings), "omissions", omissions);
}
