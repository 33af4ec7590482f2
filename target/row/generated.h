/* Generated columns whose values the target stores. No I/O.
 *
 * No statement can give such a column a value, and the target may compute another one than the
 * source did: in another time zone, by another version's or family's rules, or from another
 * expression. So each writer compares the column with the source's value before it commits. */
#pragma once
#include "target/row/binding.h"

/* Appends a condition that finds the row which was just written, if its column at cell differs from
 * after's, which holds it. before is the old image of an update, or NULL. */
bool generated_append_differs(GString *sql, const Binding *binding, unsigned cell,
                              const Cell *before, const Cell *after, GError **error);

/* Both return false, with a hint that has the ALTER which makes the column plain. */

/* ERROR_VALUE_LOSS: a comparison has failed. */
bool generated_report_difference(const Binding *binding, const BoundColumn *column, GError **error);
/* ERROR_SCHEMA_MISMATCH: the column is plain on the source. */
bool generated_refuse_column(const Binding *binding, const BoundColumn *column, GError **error);
