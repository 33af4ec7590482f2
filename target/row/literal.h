/* One cell of the binlog as an SQL expression that stores exactly its value. */
#pragma once
#include "lib/fit/value_sql.h"
#include "target/row/binding.h"

/* An absent cell gives DEFAULT, and a JSON diff an expression on the column itself.
 * ERROR_VALUE_LOSS if the target's column would alter the value. */
bool literal_append(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                    GError **error);
/* The same, only to store the value and not to find it: fit_float_limit may respell it. */
bool literal_append_to_store(GString *sql, const Binding *binding, unsigned cell, const Cell *row,
                             GError **error);

/* Appends " AND ..": the text column has the very bytes of literal, whatever its collation. */
void literal_append_same_bytes(GString *sql, const BoundColumn *column, const GString *literal);

/* For values that come as text, in the forms of fit_obstacle. Most columns need nothing done. */
static inline bool literal_needs_preparing(const BoundColumn *column)
{
    return column->fit != FIT_ALWAYS || column->shifted;
}

/* ERROR_VALUE_LOSS if the value does not fit. Sets *respelt, which is NULL, if other text in ASCII
 * must be written. */
bool literal_prepare(const Binding *binding, const BoundColumn *column, Slice value,
                     const char *charset, char **respelt, GError **error);
/* The same check for NULL. */
bool literal_check_null(const BoundColumn *column, GError **error);
/* The same for the JSON expression that sql has from start on. */
bool literal_check_json(const Binding *binding, const BoundColumn *column, const GString *sql,
                        size_t start, GError **error);
/* A statement that puts a session at a binding's utc_offset. */
char *literal_zone_sql(int utc_offset);
