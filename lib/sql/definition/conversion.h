/* Which changes of a column's type give the same values on every server. A change that is not known
 * to do so is taken to differ. Pure. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* strict says that a strict session made the change, so every value was in range. NULL and defaults
 * are not judged. A character set that is unknown counts as unchanged. */
bool conversion_is_portable(const ColumnDef *old, const ColumnDef *altered, bool strict);
/* Whether the two have one type, size and character set, and the same members. */
bool column_types_equal(const ColumnDef *a, const ColumnDef *b);
