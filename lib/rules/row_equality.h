/* MySQL's parser takes (a, b) = (1, 2) apart into a = 1 AND b = 2, and then reads each constant by
 * the type of its column. MariaDB compares the rows, and does not. Pure. */
#pragma once
#include <glib.h>

/* The operators that MySQL takes apart, as phrases. */
#define ROW_EQUALITIES "=|<=>|<>|!="

/* A condition with each such comparison spelled as MySQL reads it. NULL if it cannot be lexed. */
char *row_equalities_spread(const char *text, GError **error);
