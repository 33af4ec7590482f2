/* Asks a server for a column's default and labels as values, which unlike its printed definitions
 * lose nothing. Nothing that it does is logged or outlasts the call. What the server refuses to
 * tell is no error. The caller's thread uses the connection. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

/* Sets *value to the constant default of a FLOAT or a string as an SQL literal, or to NULL. */
bool column_probe_default(Db *db, const TableName *table, const ColumnDef *column, char **value,
                          GError **error);

/* For each member of an ENUM or SET, its true label in UTF-8, or NULL if that stays unknown.
 * column has them as they are printed. */
GPtrArray *column_probe_labels(Db *db, const TableName *table, const ColumnDef *column,
                               GError **error);
