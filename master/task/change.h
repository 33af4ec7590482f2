/* Changes to what workers should do. Each is saved first and then pushed, so a worker that misses
 * the push gets it with its next heartbeat. How it went on each source is in that source's job. */
#pragma once
#include "master/schedule/job.h"

/* Adds sources or subtasks to the cluster, and a job for each to jobs, or refuses. No I/O. */
typedef bool (*Addition)(Cluster *cluster, const void *data, GPtrArray *jobs, GError **error);

/* Saves the addition, fills jobs, which is empty, and waits for the workers. If one job fails, all
 * that was added is removed again, every job fails, and the first failure is the error. */
bool change_add(Store *store, Addition add, const void *data, GPtrArray *jobs, Cancel *cancel,
                GError **error);
/* Removes the jobs' subjects. Refuses if one is a source that has a subtask. */
bool change_remove(Store *store, GPtrArray *jobs, Cancel *cancel, GError **error);

typedef struct {
    const char *what; /* for the log */
    /* Changes a job's subtask. No I/O; what it stores there outlives the call to change_turn. */
    void (*edit)(Pb__SubtaskSpec *subtask, const Job *job, void *data);
    void *data;
    bool tentative; /* the caller takes it back if the worker does not confirm it */
} Turn;

/* Gives the subtask of each job that has not failed its next turn, all in one change. */
bool change_turn(Store *store, GPtrArray *jobs, const Turn *turn, Cancel *cancel, GError **error);

typedef struct {
    Pb__Stage stage;
    bool overwrite;
    bool keeps_place; /* of pause-task --at, which is otherwise dropped */
} StageChange;

/* Pauses or resumes the subtask of each job that has not failed, if it is in the other stage. */
bool change_stage(Store *store, GPtrArray *jobs, StageChange change, Cancel *cancel,
                  GError **error);

typedef struct {
    const char *what; /* for the log */
    /* Changes one source, or refuses for all. No I/O; what it stores there outlives the change. */
    bool (*edit)(const Cluster *cluster, Pb__SourceSpec *source, const void *data, GError **error);
    const void *data;
} SourceChange;

/* Edits the source of each job that has not failed, and waits until its relay has acted on that. */
bool change_sources(Store *store, GPtrArray *jobs, const SourceChange *change, Cancel *cancel,
                    GError **error);
