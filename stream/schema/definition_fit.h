/* Compares a definition with what a table-map event says. No I/O.
 */
#pragma once
#include "lib/binlog/table_map.h"
#include "lib/sql/definition/table_def.h"

/* Fails with ERROR_SCHEMA_MISMATCH, saying where they first differ. */
bool definition_fits(const TableDef *def, const TableMap *map, GError **error);
/* A copy of def with the map's widths, precisions and signs, which is how a source's table may
 * differ from a wider copy of it. NULL unless that fits, and leaves no sign in doubt. */
TableDef *definition_adapt(const TableDef *def, const TableMap *map);
/* Whether the map could as well be of def, which fits or can be adapted, with two of its columns
 * exchanged. */
bool definition_is_ambiguous(const TableDef *def, const TableMap *map);
/* From full row metadata; NULL if the map does not carry it. */
TableDef *definition_from_map(const TableMap *map);
/* Whether two definitions that fit one map also read its rows alike. */
bool definitions_agree(const TableDef *a, const TableDef *b);
/* Whether they also have the same collations, sizes of TEXT, digits of FLOAT and table default. */
bool definitions_agree_in_detail(const TableDef *a, const TableDef *b);
