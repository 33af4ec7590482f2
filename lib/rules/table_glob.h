/* A list of `schema.table` patterns, as in TiDB's table filter.
 * Each half is a wildcard (*, ?, [a-c], [!a-c], and \ before a character that is meant as it is), a
 * name in backquotes or double quotes, or a /regular expression/. A leading ! excludes. The last
 * pattern that matches decides. Once filled it never changes, so threads may share it. */
#pragma once
#include "lib/sql/table_name.h"

typedef struct TableGlobs TableGlobs;
TableGlobs *table_globs_new(bool case_sensitive);
void table_globs_free(TableGlobs *globs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableGlobs, table_globs_free)

/* Fails with ERROR_PATTERN. */
bool table_globs_add(TableGlobs *globs, const char *pattern, GError **error);
bool table_globs_match(const TableGlobs *globs, const TableName *name, bool *matched,
                       GError **error);
