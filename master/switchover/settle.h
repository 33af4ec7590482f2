/* Takes a stored switch to its end, whichever master began it: undoes one that has not reached the
 * stage Switching, and finishes one that has. Afterwards it watches the old server. */
#pragma once
#include "master/switchover/run.h"

/* Returns when nothing is left to do, or the run is stopped. failure is why an attempt of this run
 * has failed, or NULL. */
void switch_settle(SwitchRun *run, const char *failure);
/* Whether switch_settle has anything to do for it. No I/O. */
bool switch_needs_settling(const Cluster *cluster, const Pb__SwitchRecord *record);
