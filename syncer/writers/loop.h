/* Refuses a task that would send changes back to where they came from.
 *
 * A source that is itself a target has a record of its writers, here called feeders, which says
 * what tables each of its tables' rows have come through. A start is refused while a feeder that
 * would close a loop is running. loop_watch.h stops what this cannot see. Any thread. */
#pragma once
#include "meta/records/writers.h"
#include "syncer/state/options.h"

/* Whether the task would write the feeder's rows to a table that they have come through. */
bool loop_is_closed_by(const TaskConfig *task, const Rules *rules, const Writer *feeder,
                       const char *target_id);
/* For a task whose writes reach its own source: whether the routes lead from name in a circle. */
bool loop_is_in_routes(const TaskConfig *task, const Rules *rules, const TableName *name);

/* feeders are writers_read of the source. */
bool loop_check_feeders(const TaskConfig *task, const InstanceConfig *instance,
                        const GPtrArray *feeders, Db *source, Db *target, GError **error);
/* writers are Writer: the subtask's own. It matters where source and target are one server. */
bool loop_check_own_tables(const SyncerOptions *options, const GArray *writers, Db *target,
                           GError **error);
