/* A task's validators and their errors, for the page. As in view.h, no value of a row is in a
 * result unless the viewer shows them. These ask the workers, which ask the target. */
#pragma once
#include "master/web/view.h"

/* A Validator for each source that has ever started one. */
json_t *validation_of_task(const Viewer *viewer, const char *task, Cancel *cancel, GError **error);
/* The first of their errors that are neither ignored nor resolved, each as a Finding. */
json_t *validation_findings(const Viewer *viewer, const char *task, Cancel *cancel, GError **error);
