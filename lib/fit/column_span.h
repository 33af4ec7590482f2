/* Which columns can hold the values of which. No I/O. */
#pragma once
#include "lib/fit/fit.h"

/* A collation that is not known counts as any server's default. */
bool span_has_same_collation(const ColumnDef *a, const ColumnDef *b);
/* Whether a row may be written without the column. */
bool span_is_optional(const ColumnDef *column);
/* The same as fit_holds_all, and wide takes NULL and may be left out wherever narrow does. */
bool span_holds(const ColumnDef *wide, const ColumnDef *narrow);
/* Whether a change of type leaves every value, and the way that values compare, as it was. */
bool span_keeps_values(const ColumnDef *before, const ColumnDef *after);
/* Changes column as little as it takes to hold other too. False if no type can. */
bool span_widen(ColumnDef *column, const ColumnDef *other);
