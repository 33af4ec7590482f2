/* The metrics of each task's data checks and validators. */
#pragma once
#include "master/web/view.h"

/* Asks the target of each task in a result of vitals_of_sources, one at a time. */
json_t *check_metrics_sample(const Viewer *viewer, const json_t *sources, Cancel *cancel);
/* With a NULL sample, it only declares the metrics. No I/O. */
void check_metrics_add(GString *text, json_t *sample);
