/* target/row/literal.h: one cell as an SQL expression that stores exactly its value. */
#pragma once
#include "target/row/binding.h"

/* An absent cell gives DEFAULT, and a JSON diff an expression on the column itself.
 * ERROR_VALUE_LOSS if the target's column would alter the value. */
bool literal_append(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                    GError **error);
/* The same for a statement that stores the value, where the other also serves to find it. */
bool literal_append_to_store(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                             GError **error);

/* For values that come as text, in the forms of fit_obstacle. Most columns need nothing done. */
static inline bool literal_needs_preparing(const BoundColumn *column)
{
    return column->fit != FIT_ALWAYS || column->shifted;
}

/* Makes that check. Sets *respelt, which is NULL, if other text in ASCII must be written. */
bool literal_prepare(const Binding *binding, const BoundColumn *column, Slice value,
                     const char *charset, char **respelt, GError **error);
/* The same check for NULL. */
bool literal_check_null(const BoundColumn *column, GError **error);
/* A statement that puts a session at a binding's utc_offset. */
char *literal_zone_sql(int utc_offset);
