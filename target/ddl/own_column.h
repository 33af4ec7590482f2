/* Which type one of the target's columns has after a statement of the source. See own_types.h. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* Whether the two have one type and size, whatever their character sets. */
bool own_column_same_type(const ColumnDef *a, const ColumnDef *b);
/* Whether target's type is neither source's nor merely a smaller one. */
bool own_column_has_type(const ColumnDef *source, const ColumnDef *target);
/* Gives column the type of model, and leaves its character set. */
void own_column_take_type(ColumnDef *column, const ColumnDef *model);
/* Whether its collation tells all characters apart. */
bool own_column_compares_bytes(const ColumnDef *column);
/* Whether altered lacks characters that target has, or confuses some that target's bytes tell
 * apart. */
bool own_column_narrows_encoding(const ColumnDef *target, const ColumnDef *altered);
/* The source's column goes from old to altered. column, a copy of altered, gets the character set
 * and collation for a target that has its own. */
void own_column_join_encoding(ColumnDef *column, const ColumnDef *old, const ColumnDef *target);
/* Likewise the type, once column has its character set. own says that the target has its own. */
void own_column_join_type(ColumnDef *column, const ColumnDef *old, const ColumnDef *altered,
                          const ColumnDef *target, bool own);
/* Whether the source's change may alter values in a way that the target's own type does not. */
bool own_column_may_drift(const ColumnDef *old, const ColumnDef *altered, const ColumnDef *target);
