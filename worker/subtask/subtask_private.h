/* The inside of a Subtask, shared by its steps and its run's thread. */
#pragma once
#include <pthread.h>

#include "worker/subtask/subtask.h"

struct Subtask {
    const Source *source;
    const SubtaskOwner *owner;
    char *name;
    char *run_id;
    char *label; /* for the log */
    char *file;
    char *file_digest;
    TaskConfig *config;
    Ownership *ownership;
    Throttle *throttle; /* NULL if it is broken early */
    Syncer *syncer;     /* NULL if it is broken */
    Backfill *backfill; /* likewise, as is the next */
    Validator *validator;
    Loader *loader;         /* NULL also if the task is incremental */
    TargetMonitor *monitor; /* NULL also if the task only validates */
    GapWatch *gaps;         /* NULL also if the task does not replicate */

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
