/* Watches the server that the applications have left, while a task replicates into it. A write
 * that lands there is lost to the new server, so it raises the switch's alert. */
#pragma once
#include "master/switchover/run.h"

/* No I/O. */
bool old_server_is_watched(const Cluster *cluster, const Pb__SwitchRecord *record);
/* Looks once at what has happened since the fence, and sets the alert in the run's record. */
bool old_server_check(SwitchRun *run, GError **error);
/* Goes on until there is an alert, which it stores, the task is gone or the run is stopped. */
void old_server_watch(SwitchRun *run);
