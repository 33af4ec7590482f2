/* check-task with no cluster. */
#pragma once
#include "ctl/session/session.h"

/* paths is the task file, then its source files, then NULL. Of request, only the limits and the
 * start time count. Prints the report. A failed check is a reply, and not an error. Call
 * db_library_init first. */
Pb__CheckTaskResponse *check_task_of_files(CtlSession *session, char **paths,
                                           const Pb__CheckTaskRequest *request, GError **error);
