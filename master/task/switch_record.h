/* What the store knows of a task's switchover or switchback. No I/O. */
#pragma once
#include "master/store/cluster.h"

enum {
    SWITCH_MAX_OUTAGE_MS = 24 * 3600 * 1000
};

bool switch_has_steps_left(const Pb__SwitchState *state);
/* Whether the master has, or waits for dmctl to run a command. */
bool switch_is_unfinished(const Pb__SwitchState *state);
/* When a fence is given up. The rest of --max-outage is left for the undoing. */
int64_t switch_fence_limit_ms(const Pb__SwitchOptions *options);
/* "switchover" or "switchback". */
const char *switch_command_name(const Pb__SwitchState *state);
const char *switch_stage_name(const Pb__SwitchState *state);
/* What a DBA must know of it, with the command to run; empty if all is well. */
char *switch_notice(Arena *arena, const Pb__SwitchState *state);

/* The task that replicates under a name: after a switchover, the reverse task. */
const char *switch_running_task(const Cluster *cluster, const char *task);
/* For an error that the task is not there: names that other task, if there is one. Returns false.
 */
bool switch_hint_running_task(const Cluster *cluster, const char *task, GError **error);
/* Refuses what a switch relies on not to happen: that one of its tasks is resumed, updated or
 * started. */
bool switch_check_unhindered(const Cluster *cluster, const char *task, GError **error);
/* For a ClusterEdit that starts a task. It refuses one that is switched over, unless afresh is set,
 * which forgets the switch. */
bool switch_admit_start(Cluster *cluster, const char *task, bool afresh, GError **error);
