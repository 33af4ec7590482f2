/* DM's short form of query-status. */
#pragma once
#include "lib/daemon/vitals.h"
#include "proto/master.pb-c.h"

/* {result, msg, tasks: [{taskName, taskStatus, workers}]}, sorted by name. */
json_t *status_summary(const Pb__QueryStatusListResponse *status);
