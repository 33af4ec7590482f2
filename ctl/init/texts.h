/* The commented files that init writes. No I/O; g_free the results. */
#pragma once
#include "ctl/init/discovery.h"

char *init_task_text(const Discovery *found);
char *init_source_text(const InitSource *source);
