/* Runs one command line and prints its reply. */
#pragma once
#include "ctl/session/session.h"

typedef struct {
    bool succeeded; /* every result was true, and was printed */
    int signal;     /* that interrupted the command, or 0 */
    bool differs;   /* all went well, but the verdict is "different" or "not ready" */
} CommandOutcome;

/* The line's own global flags override settings. */
CommandOutcome execute(const Invocation *invocation, Settings settings);
/* Prints a failure that came before any command could run. */
CommandOutcome execute_failure(const GError *error);
/* Whether the line has nothing to execute, but only global flags. */
bool execute_is_idle(const Invocation *invocation);
