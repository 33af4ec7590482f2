/* A target with lower_case_table_names takes `Stock` and `stock` for one table, which nobody has
 * asked to merge. Each call fails if two of a task's tables would meet so. One thread uses the
 * connections. */
#pragma once
#include "stream/schema/schema_tracker.h"
#include "syncer/writers/registration.h"

/* Makes the error for two routed names. Returns false. */
bool name_case_refuse(const TableName *one, const TableName *other, GError **error);
/* writers are Writer: the tables that one source has at one moment. It does no I/O. */
bool name_case_check_listing(const GArray *writers, const Db *target, GError **error);
/* One table against those on record. tracker, which may be NULL, has the source's tables at the
 * position being read. */
bool name_case_check(const Registration *registration, const SchemaTracker *tracker,
                     const TableName *name, const TableName *routed, GError **error);
