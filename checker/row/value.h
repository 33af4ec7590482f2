/* Single values in the form in which they are compared. No I/O. */
#pragma once
#include "checker/row/table.h"
#include "lib/base/arena.h"
#include "lib/fit/fit.h"

/* A wire value, which is not NULL, in its column's form. def is where it was read from, or NULL for
 * an expression. Text that does not fit the form stays as it is. The result is in arena or wire. */
Slice value_from_wire(const CheckColumn *column, const ColumnDef *def, Slice wire, Arena *arena);

/* Decimal text with no exponent and no needless zeros; NULL data if text is no number. */
Slice value_plain_number(Slice text, bool signed_zero, Arena *arena);
/* The shortest such text that reads back as this DOUBLE. */
Slice value_of_double(double number, Arena *arena);
/* Whether it is decimal text with no exponent. */
bool value_is_number(Slice value);
double value_as_double(Slice number);
/* How many digits follow the point of a number or a time. */
size_t value_fraction_digits(Slice value);
/* Whether it consists of what dates and times are written with. */
bool value_is_moment(Slice value);
/* NULL if it is no day of the calendar. */
GDateTime *value_as_date_time(Slice value);
/* Takes the next label off a SET's. */
Slice value_next_label(Slice *labels);

static inline bool value_is_marked(Slice value)
{
    return value.data && value.size > 0 && value.data[0] == (uint8_t)VALUE_MARK[0];
}

static inline bool value_has_typed_strings(const CheckColumn *column, Slice value)
{
    return column->typed && value.data && value.size > 0 && value.data[value.size - 1] == ' ';
}

/* As in "007". */
static inline bool value_has_leading_zero(Slice value)
{
    return value.size > 1 && value.data[0] == '0' && g_ascii_isdigit(value.data[1]);
}
