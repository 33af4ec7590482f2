/* worker/report/report.h: how far a source and its subtasks are, as replies. All of a reply is in
 * arena. Callable from any thread. None of these waits long for a source that does not answer. */
#pragma once
#include "worker/core/worker.h"

/* fault may be NULL. */
Pb__ProcessResult *report_result(Arena *arena, const GError *fault);
/* Asks the source where it ends, so that "synced" is never said of an earlier moment. */
void report_status(const Loan *loan, Arena *arena, Pb__QueryStatusResponse *reply);
/* Does no I/O. */
void report_errors(const Loan *loan, Arena *arena, Pb__QueryErrorResponse *reply);
/* Waits a moment for the subtask to apply all before an end. Fails if waiting on is pointless. */
bool report_applied(Subtask *subtask, const Pb__WaitAppliedRequest *request, Arena *arena,
                    Pb__WaitAppliedResponse *reply, GError **error);
