/* The stages of a switch that can be undone, and their dry run. One thread uses an Attempt. */
#pragma once
#include "master/objects/objects.h"
#include "master/switchover/verifier.h"

typedef struct {
    SwitchRun *run;
    Pb__SwitchRecord *record; /* the run's, as are the next two */
    Pb__SwitchState *state;
    const Pb__SwitchOptions *options;
    const char **accepted;
    Cluster *cluster;   /* as it was at the start */
    StoredTask *task;   /* the leading one */
    GPtrArray *sources; /* SwitchServer */
    SwitchServer *target;
    Verifier *verifier;
} Attempt;

/* preflight.c: nothing here changes a server. */

/* Fills *attempt, which is zeroed. It connects to nothing. */
bool attempt_open(Attempt *attempt, SwitchRun *run, GError **error);
void attempt_clear(Attempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

/* What can be refused before the copy has ended: the fence, and a task that has no reverse. */
bool preflight_check_servers(Attempt *attempt, GError **error);
/* Puts the next task in the record, and runs its prechecks. */
bool preflight_plan_next(Attempt *attempt, const CheckPlan *plan, GError **error);
/* The objects of those kinds that the target lacks. Adds to obstacles, as the next does. */
ObjectPlan *preflight_plan_objects(Attempt *attempt, unsigned kinds, json_t *obstacles,
                                   GError **error);
/* cutover's comparison of all but the rows. */
bool preflight_inspect(Attempt *attempt, bool reads_rows, json_t *obstacles, GError **error);
/* Fails unless all of them are accepted. */
bool preflight_judge(Attempt *attempt, const json_t *obstacles, GError **error);

/* attempt.c */

/* Takes a new switch to the stage Switching, or fails. It leaves the undoing to switch_settle, but
 * reopens the sources at once if it can. */
bool switch_attempt(SwitchRun *run, GError **error);

/* dry_run.c */

/* Adds the steps that the run would take to the reply, in arena. */
bool switch_dry_run(SwitchRun *run, Arena *arena, Pb__SwitchResponse *reply, GError **error);
