/* Which tables a task's rules pair up, and how each is to be compared.
 * A CheckPlan borrows the configuration and never changes, so threads may share it. */
#pragma once
#include "checker/result/omissions.h"
#include "checker/server/reader.h"
#include "lib/config/task.h"

typedef struct {
    const TaskConfig *task; /* with task_config_apply_source done */
    const DbConfig *const
        *sources; /* one for each of task->instances, in that order; NULL leaves it out */
    bool quick;   /* compare row counts only */
    /* If set, only these tables are planned, by their names after routing. */
    bool (*wants)(void *data, const TableName *routed);
    void *wants_data;
} PlanOptions;

static inline bool plan_wants_only(void *name, const TableName *routed)
{
    return table_name_equal(name, routed);
}

typedef struct {
    GPtrArray *servers;  /* CheckServer: the sources in the task's order, then the targets */
    GPtrArray *tables;   /* CheckTable, by label */
    GPtrArray *warnings; /* strings, about no one table */
    const CheckConfig *config;
    bool quick;
    Omissions omitted; /* the tables that are left out */
} CheckPlan;

/* Reads the definitions of both sides as they are now. */
CheckPlan *check_plan_new(const PlanOptions *options, Cancel *cancel, GError **error);
/* Before the plan is shared: repairs then keep the extra rows of tables that other tasks write. */
bool check_plan_spare_shared(CheckPlan *plan, const TaskConfig *task, Cancel *cancel,
                             GError **error);
/* Before the plan is shared: repairs then delete even the rows that a table keeps on purpose. */
void check_plan_delete_kept(CheckPlan *plan);
/* Before the plan is shared, in a check with no cluster: reads which tables keep rows that the
 * sources have dropped, if the task has run against this target. */
bool check_plan_find_kept(CheckPlan *plan, Cancel *cancel, GError **error);
/* NULL if it has no table of that name after routing. */
const CheckTable *check_plan_find(const CheckPlan *plan, const TableName *name);
void check_plan_free(CheckPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckPlan, check_plan_free)
