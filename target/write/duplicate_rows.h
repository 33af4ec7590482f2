/* SQL for the rows of a table that a new unique key would refuse: all but one of each value. Pure.
 */
#pragma once
#include "lib/sql/definition/table_def.h"

/* "FROM .. t JOIN ..", which selects those rows. key is one of next's. NULL if the table, which is
 * defined as now, lacks one of its columns. */
char *duplicate_rows_from(const TableName *target, const TableDef *now, const TableDef *next,
                          const KeyDef *key);
/* The statements that delete them, and leave their children. g_strfreev them. */
char **duplicate_rows_delete(const TableName *target, const char *from);
