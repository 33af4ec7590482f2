/* The files that commands name. Results live in the arena. */
#pragma once
#include "lib/rpc/text_file.h"

/* Whether an argument that may be either is a YAML file and not a name. */
bool file_is_yaml(const char *argument);
/* The argument itself, or the name in the task file that it is. NULL gives "". */
char *file_or_task_name(Arena *arena, const char *argument, GError **error);
/* Replaces the file whole, with one that only its owner may read. */
bool file_write_private(const char *path, Slice bytes, GError **error);
