/* Copies one source table into a new table of another name, for a resync.
 *
 * It takes no lock and has no binlog position, so the rows must be repaired afterwards. A build
 * cannot be resumed. A task builds one table at a time: a later run ends an earlier one's
 * connections. One thread calls aside_fill; any may read the meter. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/config/source.h"
#include "lib/config/task.h"
#include "lib/sql/table_name.h"
#include "lib/throttle/throttle.h"
#include "loader/state/meter.h"

/* All borrowed. */
typedef struct {
    const TaskConfig *task;
    const SourceConfig *source;
    const TableName *table; /* the source's */
    const TableName *aside; /* is dropped first */
    Meter *meter;
    bool like_target;   /* aside gets the definition of the target's table */
    Throttle *throttle; /* may be NULL */
} AsideOptions;

bool aside_fill(const AsideOptions *options, Cancel *cancel, GError **error);
