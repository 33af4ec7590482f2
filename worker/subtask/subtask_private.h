/* The inside of a Subtask, shared by its steps and its run's thread. */
#pragma once
#include <pthread.h>

#include "worker/subtask/subtask.h"
#include "worker/subtask/subtask_target.h"

struct Subtask {
    const Source *source;
    const SubtaskOwner *owner;
    char *name;
    char *run_id;
    char *label; /* for the log */
    char *file;
    char *file_digest;
    TaskConfig *config;
    Throttle *throttle; /* NULL if it is broken early */
    /* SubtaskTarget; empty if it is broken. The first is target-database, which also holds what is
     * stored once for the subtask: its operators, shards, gaps and validator. */
    GPtrArray *targets;
    Validator *validator; /* NULL if it is broken */
    GapWatch *gaps;       /* NULL also if the task does not replicate */

    /* Set up before the thread starts. Only the thread then changes them. */
    pthread_t thread;
    SyncerRun run;              /* its signals are NULL unless there is a thread to join */
    int64_t attempt_started_ms; /* 0 until this attempt has started */
    BinlogPos attempt_start;
    BinlogPoint until;
    bool has_claimed; /* it has shut out the workers before it, by a run or a fence */

    pthread_mutex_t mutex;
    SubtaskFacts facts;
    bool held;
    char *pause_at;
    bool settled; /* facts.turn has had its effect */
    GError *start_failure;
    GError *fault;
    unsigned retries;
};

/* One whose fields are all NULL if the subtask is broken. */
static inline const SubtaskTarget *first_target(const Subtask *subtask)
{
    static const SubtaskTarget NONE;
    return subtask->targets->len > 0 ? subtask->targets->pdata[0] : &NONE;
}

static inline void replace_error(GError **slot, const GError *error)
{
    g_clear_error(slot);
    *slot = error ? g_error_copy(error) : NULL;
}

/* In run.c. The void pointers are the subtask. */

/* The body of a run's thread. */
void *subtask_run_thread(void *data);
void subtask_on_started(void *data);
/* failure is NULL if the run was stopped or has finished. */
void subtask_end_run(Subtask *subtask, const GError *failure);
/* TargetMonitorOptions.on_loss. */
void subtask_copy_again_if_finished(void *data);
