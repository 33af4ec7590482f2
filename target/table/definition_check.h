/* Queries that tell whether target tables are still as a catalog read them: their columns, keys,
 * engine and foreign keys, whether they have triggers, and which tables refer to them. Any thread
 * may use them, on any connection that is in UTC.
 *
 * In a transaction the first queries take the metadata locks that a write takes. No DDL can then
 * change those tables before the commit, so the answer holds for all of the transaction. */
#pragma once
#include "lib/db/replies.h"
#include "target/table/target_table.h"

typedef struct {
    const TargetTable *table;
    /* Rows are deleted or their keys change, in a way that depends on which tables refer to it. */
    bool frees_keys;
} TableUse;

typedef struct DefinitionQuery DefinitionQuery;
/* The queries, to be run in order, for an array of TableUse. They borrow its tables. */
GPtrArray *definition_queries_new(const GArray *uses, const DbServer *server, bool with_locks);
const char *definition_query_sql(const DefinitionQuery *query);
/* Both fail with ERROR_TABLE_ALTERED if a table has changed. The second is for a query that the
 * server refused, and otherwise leaves *error as it is; it returns false. */
bool definition_query_judge(const DefinitionQuery *query, const DbReply *reply, GError **error);
bool definition_query_explain(const DefinitionQuery *query, GError **error);

/* Runs and judges the queries for one table, or for an array of TableUse. */
bool definition_check_table(Db *db, const TargetTable *table, bool with_locks, GError **error);
bool definition_check(Db *db, const GArray *uses, bool with_locks, GError **error);
