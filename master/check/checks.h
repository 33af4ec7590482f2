/* The full checks of all tasks, one at a time for each. A thread of its own resumes those that an
 * earlier master left unfinished, begins those that a schedule asks for, and ends them when their
 * task stops or the store is another master's. Callable from any thread. */
#pragma once
#include "master/check/check_job.h"

/* master outlives it. */
Checks *checks_start(const Master *master, GError **error);
void checks_free(Checks *checks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checks, checks_free)

/* The job of a check of that kind: for CHECK_RESUME the one that is under way, with *joined set; or
 * a new one. A scheduled check gives way, and a user's check of another kind makes this fail,
 * unless the occasion is CHECK_AFRESH. Takes the task. */
CheckJob *checks_begin(Checks *checks, StoredTask *task, CheckKind kind, CheckOccasion occasion,
                       const Pb__CheckLimitChanges *changes, bool *joined, GError **error);
/* The task's latest job, which may have ended; NULL if there is none. */
CheckJob *checks_find(Checks *checks, const char *task);
/* Ends the task's job, if it has one. */
void checks_end(Checks *checks, const char *task);
