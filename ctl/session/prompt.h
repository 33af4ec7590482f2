/* Asks for a password on the terminal that stdin is, without echo. */
#pragma once
#include "lib/base/arena.h"
#include "lib/base/cancel.h"

/* The result is in arena. The terminal is restored also when cancel fires. */
char *prompt_password(Arena *arena, const char *account, Cancel *cancel, GError **error);
