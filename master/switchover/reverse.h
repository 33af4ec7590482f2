/* The task that replicates the other way after a switch. The caller's thread uses the connections.
 */
#pragma once
#include "master/task/stored_task.h"

/* All borrowed. */
typedef struct {
    const StoredTask *task;
    const char *task_text;
    const char *source_text; /* of its first source */
    Db *source;
    Db *target;
} ReverseModel;

/* The name of a task's reverse, which also serves as its source's ID. g_free it. */
char *reverse_name(const char *task);

/* ERROR_UNSUPPORTED, with the reason, if the task cannot be reversed. The target may be empty. */
bool reverse_check_rules(const ReverseModel *model, GError **error);
/* The files of the reverse task and of its source, to g_free. It takes the tables that the task
 * writes now, and new ones in the same databases, back to their first names. */
bool reverse_write_files(const ReverseModel *model, char **task_text, char **source_text,
                         GError **error);
/* For the way back, where the model is a reverse task: fails if forward would take a table
 * elsewhere than where it has come from. */
bool reverse_check_round_trip(const ReverseModel *model, const TaskConfig *forward, GError **error);
/* Likewise: the names of the source's databases that forward would take, and the model does not. */
GPtrArray *reverse_list_missed_schemas(const ReverseModel *model, const TaskConfig *forward,
                                       GError **error);
