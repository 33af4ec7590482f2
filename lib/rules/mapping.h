/* DM's column mappings, which rewrite the values of one column of a table.
 * A ColumnMapping owns its memory and never changes, so threads may share it. */
#pragma once
#include "lib/rules/rules.h"

typedef struct ColumnMapping ColumnMapping;
/* Sets *mapping, to NULL if the table has none. Fails with ERROR_RULE if two match at the deciding
 * level, or if `partition id` finds no fitting number in the table's name. */
bool rules_column_mapping(const Rules *rules, const TableName *table, ColumnMapping **mapping,
                          GError **error);
void column_mapping_free(ColumnMapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ColumnMapping, column_mapping_free)

const char *column_mapping_column(const ColumnMapping *mapping);
/* A text that is the same for two mappings only if they do the same. */
char *column_mapping_describe(const ColumnMapping *mapping);
/* True for `partition id`, whose results are decimal integers; the others give strings. */
bool column_mapping_is_numeric(const ColumnMapping *mapping);
/* Appends to out what becomes of a value: an integer's decimal text, or a string in UTF-8 or raw
 * bytes. SQL NULL is not mapped. Fails with ERROR_RULE if `partition id` has no room for it. */
bool column_mapping_apply(const ColumnMapping *mapping, Slice value, GString *out, GError **error);
/* The reverse. False if no value becomes this one. */
bool column_mapping_undo(const ColumnMapping *mapping, Slice mapped, GString *out);
