/* The stages of a switch that can be undone, and their dry run. One thread uses an SwitchAttempt.
 */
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
} SwitchAttempt;

/* preflight.c: nothing here changes a server. */

/* Fills *attempt, which is zeroed. It connects to nothing. */
bool switch_attempt_open(SwitchAttempt *attempt, SwitchRun *run, GError **error);
void switch_attempt_clear(SwitchAttempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SwitchAttempt, switch_attempt_clear)

/* What can be refused before the copy has ended: the fence, and a task that has no reverse. */
bool preflight_check_servers(SwitchAttempt *attempt, GError **error);
/* Puts the next task in the record, and runs its prechecks. */
bool preflight_plan_next(SwitchAttempt *attempt, const CheckPlan *plan, GError **error);
/* The objects of those kinds that the target lacks. Adds to obstacles, as the next does. */
ObjectPlan *preflight_plan_objects(SwitchAttempt *attempt, unsigned kinds, json_t *obstacles,
                                   GError **error);
/* cutover's comparison of all but the rows. */
bool preflight_inspect(SwitchAttempt *attempt, bool reads_rows, json_t *obstacles, GError **error);
/* What that leaves out while the sources are written. */
bool preflight_compare_sequences(SwitchAttempt *attempt, GError **error);
/* Fails unless all of them are accepted. */
bool preflight_judge(SwitchAttempt *attempt, const json_t *obstacles, GError **error);

/* attempt.c */

/* Whether the object goes to the target only when that is opened. */
bool switch_attempt_postpones(const SwitchAttempt *attempt, const NewObject *object);

/* Takes a new switch to the stage Switching, or fails. It leaves the undoing to switch_settle, but
 * reopens the sources at once if it can. */
bool switch_attempt(SwitchRun *run, GError **error);

/* dry_run.c */

/* Adds the steps that the run would take to the reply, in arena. */
bool switch_dry_run(SwitchRun *run, Arena *arena, Pb__SwitchResponse *reply, GError **error);
