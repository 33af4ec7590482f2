/* Notices when changes to a subtask's tables are kept out of its source's binlog, and remembers
 * that gap in the target's meta schema. Example: binlog-ignore-db names one of the task's schemas
 * for an hour. The gap outlasts the setting that made it, since the changes never come: only a full
 * check that finds the tables equal closes it. A thread of its own looks at the source every few
 * seconds, and does all the I/O. Callable from any thread. */
#pragma once
#include "syncer/session/syncer.h"
#include "worker/source/probe.h"

typedef struct GapWatch GapWatch;
/* Both outlive it. */
GapWatch *gap_watch_new(Syncer *syncer, SourceProbe *probe, GError **error);
void gap_watch_free(GapWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GapWatch, gap_watch_free)

/* Judges an answer of the probe's at once, which the thread might do only later. */
void gap_watch_observe(GapWatch *watch, const SourceAnswer *answer);
/* The syncer has applied all before end. GTIDs of end that it has not met were never logged. Waits
 * a moment for the stored record, and returns false if that cannot be read in time. */
bool gap_watch_note_applied(GapWatch *watch, const BinlogPoint *end);
/* Fails with ERROR_NOT_RUNNING if there is a gap. */
bool gap_watch_check(GapWatch *watch, GError **error);
