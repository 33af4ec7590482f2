/* start-task --start-time: "2021-10-21 00:01:00", or that with T for the space, either with an
 * optional offset such as +08:00 or Z. */
#pragma once
#include "lib/config/task.h"

/* Sets *time to the Unix time. Without an offset, text is read in the task's timezone or else the
 * source's. Refuses a time that is still to come on the source, which it asks. */
bool start_time_resolve(const char *text, const TaskConfig *task, const SourceConfig *source,
                        Cancel *cancel, int64_t *time, GError **error);
