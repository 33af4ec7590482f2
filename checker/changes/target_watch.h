/* Finds the tables of a check's plan that something other than the task has written on the target,
 * directly or by a cascade. The binlog shows most such writes. One that was kept out of it shows in
 * the table's time of change, unless the task has written the table too. One thread uses a watch.
 */
#pragma once
#include "checker/changes/change_watch.h"

typedef struct TargetWatch TargetWatch;
/* It begins now. db is only for this call, and the others outlive the watch. own_threads is as in
 * WatchOptions. */
TargetWatch *target_watch_new(const TaskConfig *task, Db *db, const GArray *own_threads,
                              Doubts *doubts, Cancel *cancel, GError **error);
void target_watch_free(TargetWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetWatch, target_watch_free)

/* Why it sees nothing, as "it keeps no binlog"; NULL if it does see. */
const char *target_watch_blindness(const TargetWatch *watch);
/* Call it before the plan's tables are checked. It keeps nothing of the plan. */
bool target_watch_set_plan(TargetWatch *watch, const CheckPlan *plan, Db *db, GError **error);
/* Adds to the doubts what has happened since the last call. Fills *end, which is zeroed, with how
 * far it has read, unless it is blind. */
bool target_watch_read(TargetWatch *watch, Db *db, BinlogPoint *end, GError **error);
