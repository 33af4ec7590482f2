/* One switchover or switchback of a task, on a thread of its own.
 *
 * Everything is stored before it is done. Up to the stage Fencing the record says how to undo it,
 * and any failure or restart undoes it. Storing the stage Switching is the switch: from then on
 * each step is tried until it succeeds. So the target opens only after the record says that the
 * source never will, whichever master goes on with it.
 *
 * "Source" and "target" are those of the leading task, which replicates when the switch begins. For
 * a switchback that is the reverse task. This header is for the files of master/switchover. */
#pragma once
#include <pthread.h>

#include "checker/scan/check.h"
#include "master/api/api.h"
#include "master/task/switch_record.h"

typedef struct {
    const Master *master;
    Cancel *attempt; /* ends the stages that can be undone */
    Cancel *stop;    /* the run is to end */
    Cancel *halt;    /* and has had its time to reopen the sources */

    /* The thread's. */
    Arena *arena;
    Pb__SwitchRecord *record; /* as stored, or about to be */
    Pb__CheckLimitChanges limits;
    int64_t fenced_ms; /* when the outage began; 0 if not in this process */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Arena *shown_arena;
    Pb__SwitchState *shown;
    Check *check; /* while one is running */
    char *client;
    char *abort_cause;
    Pb__SwitchPrompt answered; /* the latest prompt that has its answer */
    char *answer;              /* a command's failure, or empty */
    int64_t answered_ms;
    bool has_ended;
} SwitchRun;

/* Copies the record. */
SwitchRun *switch_run_new(const Master *master, const Pb__SwitchRecord *record);
void switch_run_free(SwitchRun *run);

/* For the run's own thread. */

/* Stores the record. ERROR_FENCED if the store has another than the one that was last read. */
bool run_save(SwitchRun *run, GError **error);
/* Fails unless this master leads, and the store has the record as it was last read. */
bool run_confirm(SwitchRun *run, GError **error);
/* Takes the stored record, whose lists must not grow any more. ERROR_FENCED if that is another
 * switch's. */
bool run_reload(SwitchRun *run, GError **error);
bool run_enter(SwitchRun *run, Pb__SwitchStage stage, GError **error);
/* Each shows a text at once. A problem is logged, and NULL ends it. */
void run_show_activity(SwitchRun *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
void run_show_problem(SwitchRun *run, const GError *problem);
void run_show_check(void *data, Check *check); /* data is the SwitchRun */
void run_warn(SwitchRun *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Shows the prompt until it has an answer, or another is shown. */
void run_prompt(SwitchRun *run, Pb__SwitchPrompt prompt);
/* That prompt's answer, to g_free; NULL if none comes within wait_ms, or before cancel fires. It
 * may set *at_ms. */
char *run_take_answer(SwitchRun *run, Pb__SwitchPrompt prompt, int64_t wait_ms, Cancel *cancel,
                      int64_t *at_ms);
void run_end(SwitchRun *run);

/* For any thread. */

/* Ends the attempt, if it can still be undone. The first cause counts. */
void run_abort(SwitchRun *run, const char *cause);
/* That cause, to g_free; or NULL. */
char *run_abort_cause(SwitchRun *run);
/* Makes client the one that may answer. A fence that another has asked for is undone. */
void run_adopt(SwitchRun *run, const char *client);
bool run_check_client(SwitchRun *run, const char *client, GError **error);
void run_answer(SwitchRun *run, Pb__SwitchPrompt prompt, const char *failure);
/* The state, in arena, once its version is another than that or wait_ms have passed. */
Pb__SwitchState *run_await(SwitchRun *run, uint64_t version, int64_t wait_ms, Arena *arena);
/* Whether the thread has ended, or does within wait_ms. */
bool run_await_end(SwitchRun *run, int64_t wait_ms);
