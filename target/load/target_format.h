/* Keeps the format of a copy's rows true to a target table that someone alters meanwhile. One
 * thread uses it. */
#pragma once
#include "target/load/row_format.h"

typedef struct TargetFormat TargetFormat;
/* db writes the rows. It and zone, which is the task's and may be NULL, outlive the result. */
TargetFormat *target_format_new(Db *db, const char *zone);
void target_format_free(TargetFormat *target);

/* Call it before a transaction's first row. It locks the table's definition, and returns planned or
 * else a format for the table as it is now, which lives until the next call. ERROR_TABLE_ALTERED if
 * the rows that planned selects cannot serve, so that the copy must start a new attempt. */
const RowFormat *target_format_update(TargetFormat *target, const RowFormat *planned,
                                      GError **error);
/* Call it after the last row. It checks again a table that cannot roll back, which had no lock.
 */
bool target_format_confirm(TargetFormat *target, GError **error);
