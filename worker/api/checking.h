/* A worker's part in data checks, for a subtask that is on loan and not broken. All of a reply is
 * in arena. Callable from any thread. */
#pragma once
#include "worker/core/worker.h"

/* With no lease it only makes sure that the copy is done. */
bool checking_hold(Subtask *subtask, const Pb__HoldRequest *request, Cancel *cancel, Arena *arena,
                   Pb__HoldResponse *reply, GError **error);
bool checking_renew(Subtask *subtask, const Pb__RenewRequest *request, GError **error);
bool checking_read_binlog_slice(const Loan *loan, const Pb__BinlogSliceRequest *request,
                                Arena *arena, Pb__BinlogSliceResponse *reply, GError **error);

/* In validation.c. */
bool checking_validate(Subtask *subtask, const Pb__ValidateRequest *request, Cancel *cancel,
                       Arena *arena, Pb__ValidationResponse *reply, GError **error);
