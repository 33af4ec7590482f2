/* The forms of check-data. Each returns the reply of checker/result/result.h. */
#pragma once
#include "ctl/session/session.h"
#include "lib/config/check.h"

/* Whether --config names sync-diff-inspector's file, and not dmctl's own. */
bool check_data_takes_config(const Invocation *invocation);
json_t *check_data_of_config(const Invocation *invocation, CtlSession *session, GError **error);
json_t *check_data_of_task(const Invocation *invocation, CtlSession *session, bool restart,
                           GError **error);
/* check-data TASK --restart, for another command that has the same argument. Never NULL. */
json_t *check_data_afresh(const Invocation *invocation, CtlSession *session);
/* With no cluster, from a task file and its source files. */
json_t *check_data_of_files(const Invocation *invocation, CtlSession *session, GError **error);

/* Overrides the limits that --threads, --chunk-size and --rows-per-second give. */
bool check_data_apply_limits(const Invocation *invocation, CheckLimits *limits, GError **error);
/* The same for a request, in arena. */
Pb__CheckLimitChanges *check_data_read_changes(const Invocation *invocation, Arena *arena,
                                               GError **error);
