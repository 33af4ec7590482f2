/* A task file and the sources that a command selects of it, ready to be checked and started. What
 * start-task and check-task share. One thread uses it. */
#pragma once
#include "master/api/api.h"
#include "master/precheck/precheck.h"
#include "master/schedule/job.h"

typedef struct {
    char *text;
    const char *file_name; /* may be empty, as may the next */
    const char *start_time;
    char *const *selectors;
    size_t selector_count;
    bool remove_meta;
} TaskRequest;

typedef struct {
    TaskConfig *task;
    char *text;       /* the file, as it is stored */
    bool remove_meta; /* by the request, the file or a start time */
    GArray *sources;  /* PrecheckSource */
    GPtrArray *jobs;  /* which the sources point into, as they do the next */
    GPtrArray *source_configs;
} TaskPlan;

TaskPlan *task_plan_new(RpcCall *call, const Cluster *cluster, const TaskRequest *request,
                        GError **error);
void task_plan_free(TaskPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskPlan, task_plan_free)

/* With the default limits. They borrow from the plan. */
PrecheckOptions task_plan_precheck_options(const TaskPlan *plan, Cancel *cancel);
/* Asks each source's worker. One that does not answer leaves its disk unknown. */
void task_plan_measure_relay_disks(TaskPlan *plan, Cancel *cancel);
