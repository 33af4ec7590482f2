/* Where a side job keeps its state on the target, and what the master
 * can tell from it. */
#pragma once
#include "lib/config/task.h"

/* What stands for a source's ID in the state of the change or pass with that ID. It is not the
 * source's, so that another owner of a lock finds what the last one did. */
char *side_state_name(const char *id);

/* Sets *found to whether a connection for that change's statement is open on the target, whichever
 * worker it belongs to. It stays open while the statement runs, even if that worker is gone. */
bool side_state_find_statement(const TaskConfig *task, const char *change_id, Cancel *cancel,
                               bool *found, GError **error);
