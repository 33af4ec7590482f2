/* A task's stored data checks, for the page. As in view.h, no value of a row is in a result unless
 * the viewer shows them. These ask the task's target. */
#pragma once
#include "master/web/view.h"

/* The latest CheckSummary first. */
json_t *quality_of_task(const Viewer *viewer, const char *task, Cancel *cancel, GError **error);
/* A CheckReport: its warnings, what is wrong with whole tables, and the first findings of each. */
json_t *quality_of_check(const Viewer *viewer, const char *task, const char *id, Cancel *cancel,
                         GError **error);
