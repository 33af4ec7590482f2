/* pause-task --at. */
#pragma once
#include "master/schedule/job.h"

/* Has the one job's subtask run up to the place and pause there. If its worker does not accept the
 * place, the job fails and the subtask goes on as before. */
bool pause_at(Store *store, GPtrArray *jobs, const char *place, Cancel *cancel, GError **error);
