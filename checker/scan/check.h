/* A full check of a plan's tables, on threads of its own.
 * Memory is bounded whatever the tables' sizes and however much differs; what does not fit goes to
 * unnamed files in $TMPDIR. A Check borrows all that its options name. */
#pragma once
#include "checker/plan/plan.h"
#include "checker/recheck/judge.h"
#include "checker/repair/repair_sql.h"
#include "checker/result/result.h"
#include "checker/scan/pace.h"
#include "meta/check/check_history.h"

typedef struct {
    const CheckPlan *plan;
    Judge judge;
    CheckPace *pace;
    uint64_t max_findings; /* that are kept; counts are not capped */
    CheckStore store;      /* may be zeroed */
    /* May be zeroed. Gets a repair, or a comment on its obstacle, for every difference that is not
     * repaired yet; so a table whose saved state has differences starts again. Never called from
     * two threads at once. */
    RepairSink repairs;
} CheckOptions;

typedef struct Check Check;
Check *check_new(const CheckOptions *options);
void check_free(Check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Check, check_free)

/* Blocks until the end; call it once. A table that cannot be read has its error in the result, and
 * the others go on. False if it was cancelled, or the store or the repair sink failed. */
bool check_run(Check *check, Cancel *cancel, GError **error);

/* Once check_run has returned. */
CheckResult check_result(Check *check);

/* The rest is callable from any thread at any time. */

/* Of the plan's table with that index, so far. Its strings live as long as the check. */
TableOutcome check_table_outcome(Check *check, unsigned index);

/* {tables, tablesDone, rows, estimatedRows, differences, suspects, busy, throttled}; busy is the
 * name of the server that the check is backing off from, and throttled says why the task's throttle
 * holds it back. Both may be "". */
json_t *check_progress(Check *check);
