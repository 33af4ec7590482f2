/* The switchovers and switchbacks of all tasks, one at a time for each. A thread of its own takes
 * up those that an earlier master has left, and ends them when the store is another master's.
 * Callable from any thread. */
#pragma once
#include "master/api/api.h"

/* master outlives it. */
Switches *switches_start(const Master *master, GError **error);
void switches_free(Switches *switches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Switches, switches_free)
