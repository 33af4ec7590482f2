/* The pieces of statements that write and find rows. No I/O. */
#pragma once
#include "target/row/binding.h"

/* The sql_mode under which rows are written: strict, yet open to all that a source can hold. */
#define ROW_SQL_MODE_LENIENT "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"
#define ROW_SQL_MODE "STRICT_ALL_TABLES," ROW_SQL_MODE_LENIENT

/* (1,'a'), in the order of the binding's column list. The untouched cells get a stand-in, which
 * only an upsert with the same set keeps out of the table, and only if the row is there. */
bool row_sql_append_values(GString *sql, const Binding *binding, const Cell *row, CellSet untouched,
                           GError **error);
/* "(`a`,`b`) SELECT 1,'a' FROM DUAL", of what the image holds. Where a NOT NULL column is generated
 * as NULL, a lenient session takes this, but refuses VALUES with one row. */
bool row_sql_append_columns_and_select(GString *sql, const Binding *binding, const Cell *row,
                                       GError **error);
/* `a`=1,`b`='a' for every column that the image holds. */
bool row_sql_append_assignments(GString *sql, const Binding *binding, const Cell *row,
                                GError **error);
/* " ON DUPLICATE KEY UPDATE ...", which fails rather than change a row of another identity.
 * row is the statement's first, and its only one if the binding upserts singly. Returns how many
 * times it calls VALUES(). */
unsigned row_sql_append_upsert_tail(GString *sql, const Binding *binding, const Cell *row,
                                    CellSet untouched);
/* "SELECT 1,'a' ...", which gives the values of row, a full image, unless a match for sought finds
 * a row. With in_all_keys that row must also have sought's values in the other unique keys. */
bool row_sql_append_select_if_absent(GString *sql, const Binding *binding, const Cell *row,
                                     const Cell *sought, bool in_all_keys, GError **error);
/* The row's values as a SELECT FROM DUAL. */
bool row_sql_append_select(GString *sql, const Binding *binding, const Cell *row, GError **error);

/* Whether `=` or IN with a literal finds each value of a key's column. */
static inline bool row_sql_equals_finds(const ColumnDef *column)
{
    return column->type != COLUMN_SET && !column->has_float_scale;
}

/* Whether the image holds its identity, so that a match finds at most one row. */
bool row_sql_has_identity(const Binding *binding, const Cell *row);
/* A condition on the identity; failing that, on the exact bytes of all that the image holds. */
bool row_sql_append_match(GString *sql, const Binding *binding, const Cell *row, GError **error);
/* A condition on those exact bytes, whether or not the image has its identity. */
bool row_sql_append_whole_row_match(GString *sql, const Binding *binding, const Cell *row,
                                    GError **error);
/* A condition on the exact value of one cell, which the image holds. */
bool row_sql_append_exact_match(GString *sql, const Binding *binding, unsigned cell,
                                const Cell *row, GError **error);
/* The row's identity or else its values, cut short, for a message. */
char *row_sql_describe(const Binding *binding, const Cell *row);
