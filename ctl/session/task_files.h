/* The files given to `dmctl run`, checked one by one and against each other. */
#pragma once
#include "lib/base/arena.h"

typedef struct {
    char *path;
    char *text;
    char *name; /* the task's name, or the source's ID */
} JobFile;

typedef struct {
    JobFile task;
    bool remove_meta;
    bool only_copies; /* task-mode: full */
    JobFile *sources; /* those that the task uses, in its order */
    size_t source_count;
    char *digest; /* of their texts and the task's */
} TaskFiles;

/* paths is the task file, then the source files, then NULL. Prints the files' warnings. */
bool task_files_read(Arena *arena, char **paths, TaskFiles *job, GError **error);
/* Turns remove-meta off in the job's copy of the task file, where it is on. */
bool task_files_keep_meta(Arena *arena, TaskFiles *job, GError **error);
