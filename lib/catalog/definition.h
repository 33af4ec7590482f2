/* Reads the definitions of tables and schemas from a server. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"

/* SHOW CREATE TABLE's text, or SHOW CREATE DATABASE's for a schema. ERROR_NOT_FOUND if absent. */
char *definition_read_text(Db *db, const TableName *name, GError **error);
/* The same, but absence is no error and sets *text to NULL. */
bool definition_find_text(Db *db, const TableName *name, char **text, GError **error);
/* Whether the server's error says that a table or its schema does not exist. */
bool definition_is_absent(const GError *error);
TableDef *definition_read(Db *db, const TableName *name, GError **error);
/* A table that is absent has none. */
bool table_has_rows(Db *db, const TableName *name, bool *has_rows, GError **error);
/* A schema's default character set. ERROR_NOT_FOUND if the schema is absent. */
char *definition_read_charset(Db *db, const char *schema, GError **error);
