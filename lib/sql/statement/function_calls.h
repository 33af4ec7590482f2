/* What a statement may call as a function. Pure. */
#pragma once
#include "lib/sql/statement/statement.h"

/* Each distinct name before an opening bracket in DML, or in the query of CREATE .. SELECT, as a
 * TableName whose schema is NULL unless one is written. Built-in functions and reserved words are
 * among them, since only a server can tell those from stored functions. */
GPtrArray *function_calls_find(Slice sql, const SqlContext *context, GError **error);
