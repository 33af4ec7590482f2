/* One full check of a task, on a thread of its own: it waits for replication, compares, and keeps
 * its position in the task's check history. Callable from any thread. */
#pragma once
#include <jansson.h>

#include "checker/scan/pace.h"
#include "lib/config/check.h"
#include "master/api/api.h"
#include "master/task/stored_task.h"

typedef struct {
    bool quick;
    bool repair;
    bool fix_sql;
    bool delete_kept;
    bool scheduled;
} CheckKind;

typedef enum {
    /* Begin a check. An unfinished check of this kind goes back to its start instead, so that
     * whoever waits for it still gets a verdict. */
    CHECK_BEGIN,
    CHECK_RESUME, /* go on with an unfinished check of this kind, or else begin one */
    CHECK_AFRESH, /* begin one in any case */
    CHECK_IF_DUE, /* go on with any unfinished check, or begin one if the schedule says so */
} CheckOccasion;

typedef struct CheckJob CheckJob;
/* Takes the task. master outlives the job's thread. changes may be NULL. */
CheckJob *check_job_start(const Master *master, StoredTask *task, CheckOccasion occasion,
                          CheckKind kind, const Pb__CheckLimitChanges *changes, GError **error);
CheckJob *check_job_ref(CheckJob *job);
void check_job_unref(CheckJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckJob, check_job_unref)
/* Ends its thread, and leaves the check unfinished. Whoever started the job calls it, once. */
void check_job_end(CheckJob *job);

const StoredTask *check_job_task(const CheckJob *job);

typedef struct {
    uint64_t id; /* 0 until it is known, or if nothing was due */
    CheckKind kind;
    bool resumed;
    bool ended;
    bool settled;       /* the check history has no unfinished check any more */
    int64_t started_ms; /* of the task's latest check, by clock_now_ms */
} CheckJobState;

/* Waits up to wait_ms for it to end or, with for_id, to have an ID. */
CheckJobState check_job_await(CheckJob *job, bool for_id, int64_t wait_ms);
/* check_progress, with a `phase`: waiting, planning or comparing. */
json_t *check_job_progress(CheckJob *job);
/* check-data's reply once it has ended; NULL if it was ended from outside. */
json_t *check_job_reply(CheckJob *job);
/* As spool_read, once it has a reply. */
bool check_job_read_repairs(CheckJob *job, uint64_t offset, Arena *arena, Slice *bytes,
                            GError **error);
/* Changes the limits, here and in the check history. Returns them as {threads, chunkSize,
 * rowsPerSecond}. */
json_t *check_job_limit(CheckJob *job, const Pb__CheckLimitChanges *changes, Cancel *cancel,
                        GError **error);
bool check_limit_changes_validate(const Pb__CheckLimitChanges *changes, GError **error);
/* Gives pace those limits, but for the changes, which may be NULL. */
void check_limit_changes_apply(CheckPace *pace, CheckLimits limits,
                               const Pb__CheckLimitChanges *changes);
bool check_kind_equal(CheckKind a, CheckKind b);
