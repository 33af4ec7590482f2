/* How far a source and its subtasks are, as replies. All of a reply is in arena. Callable from any
 * thread. None of these waits long for a source that does not answer. */
#pragma once
#include "worker/core/worker.h"

/* A point's position and GTIDs, as query-status shows them; empty if it has none. */
char *report_position(Arena *arena, const BinlogPoint *point);
char *report_gtids(Arena *arena, const BinlogPoint *point);
/* fault may be NULL. */
Pb__ProcessResult *report_result(Arena *arena, const GError *fault);
/* Asks the source where it ends, so that "synced" is never said of an earlier moment. */
void report_status(const Loan *loan, Arena *arena, Pb__QueryStatusResponse *reply);
/* For query-error. It asks the source too. */
void report_errors(const Loan *loan, Arena *arena, Pb__QueryErrorResponse *reply);
/* Waits a moment for the subtask to apply all before an end. Fails if waiting on is pointless. */
bool report_applied(Subtask *subtask, const Pb__WaitAppliedRequest *request, Arena *arena,
                    Pb__WaitAppliedResponse *reply, GError **error);
