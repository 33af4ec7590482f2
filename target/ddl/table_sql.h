/* The statements on whole tables and schemas that Sluice itself writes for a target, as opposed to
 * a source's DDL. The callers decide when and how they run. Pure; g_free the results. */
#pragma once
#include "lib/db/abilities.h"
#include "lib/sql/table_name.h"

/* They need not exist. */
char *target_sql_drop(const TableName *const *names, unsigned count, bool views);
static inline char *target_sql_drop_table(const TableName *table)
{
    return target_sql_drop(&table, 1, false);
}

char *target_sql_truncate(const TableName *table);
char *target_sql_alter(const TableName *table, const char *clauses);
/* definition is all that follows the name. */
char *target_sql_create(const TableName *table, const char *definition);
char *target_sql_create_like(const TableName *table, const TableName *model);
/* Gives replacement the name of table. If retired is not NULL, table gets that name in the same
 * statement. */
char *target_sql_rename(const TableName *replacement, const TableName *table,
                        const TableName *retired);
/* Text that makes a RENAME TABLE rename one more table, even if it ends in a comment. */
char *target_sql_rename_also(const TableName *table, const TableName *name);
/* It may exist. collation, if it is not NULL, becomes its default. */
char *target_sql_create_schema(const char *schema, const char *collation);
char *target_sql_analyze(const TableName *table, const DbServer *target);
/* For db_load with no data: it shows whether the target allows LOAD DATA LOCAL. */
char *target_sql_load_nothing(const TableName *table);
