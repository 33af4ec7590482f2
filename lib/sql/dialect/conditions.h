/* MariaDB's conditional DDL, decided for a server that has no such words. Each condition is judged
 * as MariaDB would judge it on that server's tables. Does no I/O of its own; callable from any
 * thread. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef struct {
    /* Sets *text to what SHOW CREATE TABLE gives there, or to NULL if there is no such table. */
    bool (*read)(void *data, const TableName *name, char **text, GError **error);
    void *data;
} DefinitionReader;

/* text, a result of statement_rewrite, with no OR REPLACE and no IF [NOT] EXISTS that MySQL lacks.
 * The result is empty if there is nothing to do, and two statements for CREATE OR REPLACE of a
 * table or schema. A condition that has no exact equivalent stays, for the server to refuse.
 * statement is text as parsed, and is marked in passing. */
GString *conditions_resolve(Statement *statement, Slice text, const DefinitionReader *reader,
                            GError **error);
