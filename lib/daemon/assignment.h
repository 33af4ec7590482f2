/* look-ups in what the master assigns to a worker. Pure. */
#pragma once
#include <stdbool.h>

#include "proto/worker.pb-c.h"

/* Whether offered replaces held. Another cluster's does: its revisions start afresh. */
bool assignment_supersedes(const Pb__Assignment *offered, const Pb__Assignment *held);
/* NULL if it is not assigned, as for the next. */
const Pb__SourceSpec *assignment_source(const Pb__Assignment *assignment, const char *id);
const Pb__SubtaskSpec *assignment_subtask(const Pb__Assignment *assignment, const char *source,
                                          const char *task);
