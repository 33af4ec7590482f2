/* Runs one of the user's commands through the shell. Its text may hold a password, so it is in no
 * message. */
#pragma once
#include "lib/base/cancel.h"

/* Returns, to g_free, what became of it, as "the fence command has exited with status 3"; or an
 * empty text for status 0. what is "fence" there. It reads nothing, and its output goes to stderr.
 * At deadline_ms, unless that is 0, or when cancel fires, all of its process group is killed. */
char *user_command_run(const char *what, const char *command, int64_t deadline_ms,
                       const Cancel *cancel);
