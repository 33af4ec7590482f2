/* A command's work on one source, and the calls to that source's worker. A command selects its
 * jobs, runs them side by side, and makes one entry of its reply from each. A job owns copies of
 * its records. One thread uses a job at a time. */
#pragma once
#include "lib/base/cancel.h"
#include "master/store/cluster.h"

enum {
    JOB_QUICK_MS = 5000,  /* for a call in which the worker waits for no database */
    JOB_SLOW_MS = 120000, /* for one in which it does */
};

typedef struct {
    Arena *arena;
    Pb__WorkerRecord *worker;
    Pb__Subject *subject; /* has no task if the job is for the whole source */
    /* The subtask's run and turn; "" and 0 for a source. */
    char *run_id;
    uint64_t turn;
    bool is_not_awaited; /* job_converge only pushes, as the subtask may have to wait for long */

    Cancel *cancel; /* set by jobs_run */
    void *reply;    /* the worker's, in arena */
    GError *error;  /* once it is set, the job is not run again */
} Job;

/* An empty list of Job. */
GPtrArray *jobs_new(void);
/* source and subtask may be NULL. */
Job *jobs_add(GPtrArray *jobs, const Pb__WorkerRecord *worker, const Pb__SourceSpec *source,
              const Pb__SubtaskSpec *subtask);
/* By worker, then by source: the order of a reply. */
void jobs_sort(GPtrArray *jobs);

/* A job for each subtask of task or, with a NULL task, for each source; sorted. If there are
 * selectors, only for those that one of them names, and each has to name one. No I/O. */
GPtrArray *jobs_select(const Cluster *cluster, const char *task, char *const *selectors,
                       size_t selector_count, GError **error);

typedef bool (*JobBody)(Job *job, const void *data, GError **error);
/* Runs body for every job that has not failed, each on its own thread, and waits for them all.
 * Returns the first job's error that there is, or NULL. */
const GError *jobs_run(GPtrArray *jobs, JobBody body, const void *data, Cancel *cancel);

/* Fails with the first job's error that there is. */
bool jobs_succeeded(const GPtrArray *jobs, GError **error);

/* Calls a method of pb.Worker, and sets job->reply. */
bool job_call(Job *job, const char *method, const void *request, int64_t timeout_ms,
              GError **error);
/* The worker's own word on who it is; NULL if it does not answer. */
const Pb__WorkerIdentity *job_identify(Job *job, GError **error);
/* A JobBody that takes no data: whether the worker answers, under its name. */
bool job_check_alive(Job *job, const void *data, GError **error);
/* A JobBody whose data is a Cluster: whether the worker can read the job's source. */
bool job_check_source(Job *job, const void *cluster, GError **error);
/* Sends the worker its assignment in cluster. */
bool job_push(Job *job, const Cluster *cluster, GError **error);
/* A JobBody whose data is a Cluster. Pushes it, then waits until the worker has brought the job's
 * subject to what the cluster says, which may be that it is gone. */
bool job_converge(Job *job, const void *cluster, GError **error);

/* The job's entry in a reply, in arena: a copy of job->reply if that has this type, else a new
 * message. Its result, worker, and source or sourceID are set, and its msg if the job failed or
 * the worker has replied with a CommonWorkerResponse. */
void *job_entry(const Job *job, Arena *arena, const ProtobufCMessageDescriptor *type);
