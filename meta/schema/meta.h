/* Where one subtask keeps its state in a target's meta schema. All tasks and sources share the
 * tables, and each row is keyed by its task and source. A Meta names no server: each call is given
 * a connection, so a subtask can keep state on several targets. It never changes, so threads may
 * share it. */
#pragma once
#include "lib/config/task.h"

/* Every meta schema has this table, so privileges can be tried on it. */
#define META_PROBE_TABLE META_TABLE_PREFIX "progress"

typedef struct Meta Meta;
/* source_id may also be the state name of a secondary syncer, or empty for the whole task. */
Meta *meta_new(const char *schema, const char *task, const char *source_id);
void meta_free(Meta *meta);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meta, meta_free)

static inline Meta *meta_of_task(const TaskConfig *task, const char *source_id)
{
    return meta_new(task->meta_schema, task->name, source_id);
}

const char *meta_schema_name(const Meta *meta);
/* Short names for the subtask and for its task. They are unique on the target. */
const char *meta_subtask_id(const Meta *meta);
const char *meta_task_id(const Meta *meta);

/* Connects for transactions on meta tables and rows, which do not lock gaps. */
Db *meta_connect(const DbConfig *target, Cancel *cancel, GError **error);
