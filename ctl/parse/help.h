/* Help and completion, from the command table. */
#pragma once
#include "ctl/parse/command.h"

/* topic is a command, a group of commands, or NULL for all of them. */
json_t *help_text(const char *topic, GError **error);

/* The commands or flags that could stand where the last word of line does, which is empty if line
 * ends in a space. Ends with NULL; g_strfreev it. */
char **help_completions(const char *line);
