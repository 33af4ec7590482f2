/* The samples behind the page and the leader's metrics. A reader gets a new sample if the workers
 * answer in time, and never one that is out of date. Callable from any thread. */
#pragma once
#include "master/web/view.h"

typedef struct Monitor Monitor;
/* viewer outlives it. */
Monitor *monitor_start(const Viewer *viewer, GError **error);
void monitor_free(Monitor *monitor);

/* A result of view_cluster, with "validMs": for how much longer it may be taken for the present. */
json_t *monitor_snapshot(Monitor *monitor);
json_t *monitor_trends(Monitor *monitor);
/* Those of workers, sources, subtasks, checks and validators. */
void monitor_add_metrics(Monitor *monitor, GString *text);
