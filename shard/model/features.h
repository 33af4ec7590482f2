/* A definition as a set of numbers, one for each column and key, so that changes can be compared
 * with tables. The numbers are stored. No I/O. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* A sorted array of uint64_t; NULL for a NULL definition. */
GArray *features_of(const TableDef *def);
bool features_have(const GArray *features, uint64_t feature);
/* Those of a that b lacks. */
GArray *features_minus(const GArray *a, const GArray *b);
