/* Reports on a check: its progress while it runs, and its result. */
#include "checker/scan/check_private.h"
#include "lib/base/lock.h"
#include "lib/rpc/json.h"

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
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "tables",
                     json_count(check->run_count), "tablesDone", json_count(done), "rows",
                     json_count(rows), "estimatedRows", json_count(estimated), "differences",
                     json_count(differences), "suspects", json_count(check->suspects), "busy",
                     json_text(busy), "throttled", json_text(hold.text));
}

TableOutcome check_table_outcome(Check *check, unsigned index)
{
    LOCK_SCOPE(&check->lock);
    const TableRun *run = &check->runs[index];
    TableOutcome outcome = {run->table,         run->counts,  estimate_rows(run),
                            run->done,          run->resumed, .obstacle = run->obstacle,
                            .error = run->error};
    for (size_t kind = 0; kind < VERDICT_KIND_COUNT; kind++) {
        outcome.surplus[kind] = run->surplus[kind];
        outcome.obstacle = outcome.obstacle ? outcome.obstacle : run->surplus[kind];
    }
    outcome.obstacle = outcome.obstacle ? outcome.obstacle : "they differ after their repair";
    return outcome;
}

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

CheckResult check_result(Check *check)
{
    const CheckPlan *plan = check->options.plan;
    CheckResult result = {.tables = g_new(TableOutcome, check->run_count),
                          .table_count = check->run_count,
                          .omitted = plan->omitted,
                          .warnings = plan->warnings,
                          .findings = check->findings};
    for (unsigned i = 0; i < check->run_count; i++) {
        result.tables[i] = check_table_outcome(check, i);
        count_omissions(plan, &check->runs[i], result.omitted.counts);
    }
    return result;
}
