/* check-task: the prechecks, and a plan of what the task will move,
 * change, lock and need. The master runs it, or dmctl with no cluster. It changes nothing on any
 * server. The caller's thread does all of it. */
#pragma once
#include "master/precheck/precheck.h"
#include "proto/master.pb-c.h"

/* Fills the reply's findings, connections and plan, in arena. Fails as precheck_judge does, with
 * the reply filled; or if a server cannot be asked. A task that ignores all checks has no plan. */
bool migration_plan_make(const PrecheckOptions *options, Arena *arena, Pb__CheckTaskResponse *reply,
                         GError **error);
