/* Reads commands from stdin until `exit` or its end. A bad one never ends it. */
#pragma once
#include "ctl/session/session.h"

/* False if the commands did not come from a terminal and one of them failed. */
bool shell_run(const Settings *settings);
