/* The steps that fill in a CheckTable whose parts are known and described, in the order in which
 * they run. Private to the plan. */
#pragma once
#include "checker/plan/plan.h"

/* All entries of check-data.tables that match one table. Of two values the later counts. */
typedef struct {
    GPtrArray *entries; /* CheckTableConfig */
    const char *range;
    const char *target_range;
    const GArray *shards;
    const char *shard_index;
    uint64_t chunk_rows;
} CheckTableOptions;

typedef struct {
    const TaskConfig *task;
    CheckTable *table;
    CheckTableOptions options;
    Readers *readers;
    GHashTable *foreign_keys; /* a source's CheckServer to its ForeignKey, once they are read */
} Draft;

static inline const InstanceConfig *draft_instance(const Draft *draft, const TablePart *source)
{
    return task_config_instance(draft->task, source->server->name);
}

/* Adds a last column, whose values are NULL in every part, and returns its number. */
unsigned draft_add_column(Draft *draft, CheckColumn column);
void draft_warn(Draft *draft, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Pairs the columns up, and chooses their forms. */
bool plan_columns(Draft *draft, GError **error);
/* Sets the conditions, and what the task's filters excuse. */
bool plan_filters(Draft *draft, GError **error);
/* Chooses the key, the ranges and the method. */
bool plan_method(Draft *draft, GError **error);
/* Warns of each way in which the definitions differ. */
void plan_definitions(Draft *draft);

/* Once all are planned: warns of the target's tables, ListedTable, that the task would feed if a
 * source had them. `known` holds further TableNames that have a source. */
bool plan_unfed_tables(CheckPlan *plan, const TaskConfig *task, Readers *readers,
                       const GArray *listed, GHashTable *known, GError **error);
