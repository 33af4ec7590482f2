/* Which of a source's tables a task takes, and where they go. The copy, replication, the prechecks
 * and the checker all ask here. Pure. */
#pragma once
#include "lib/config/task.h"
#include "lib/rules/online_ddl.h"

/* All borrowed. */
typedef struct {
    const Rules *rules;
    const char *meta_schema;
    const CopyConfig *selection; /* -B, -T and --regex narrow the tables; may be NULL */
    /* The source's tables, to leave out those of online schema changes; NULL to take them. */
    const TableSet *present;
} TaskTables;

/* As replication sees them. A task that only copies has just what the copy selects. */
TaskTables task_tables_of(const TaskConfig *task, const InstanceConfig *instance);

typedef enum {
    TABLE_TAKEN,
    LEFT_OUT_BY_LISTS, /* or by the selection */
    LEFT_OUT_AS_ONLINE_DDL,
    LEFT_OUT_AS_META, /* it would land on the task's own meta tables */
} TableChoice;

/* Sets *routed, which is zeroed, if the task takes the table or schema. choice may be NULL. */
bool task_tables_route(const TaskTables *tables, const TableName *name, TableName *routed,
                       TableChoice *choice, GError **error);
/* The same by the rules alone. */
bool task_route(const Rules *rules, const char *meta_schema, const TableName *name,
                TableName *routed, GError **error);
/* Whether a name on the target is the meta schema, or one of its own tables. */
bool name_is_meta(const char *meta_schema, const TableName *routed);
