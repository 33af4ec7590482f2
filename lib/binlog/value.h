/* The text of numbers and times in rows events. No allocation but the output.
 */
#pragma once
#include "lib/binlog/rows.h"

/* Appends a present cell of an integer, DECIMAL, FLOAT, DOUBLE, BIT, YEAR, ENUM, SET or temporal
 * column, unquoted, as text that the server reads back to the same bits. FLOAT is widened to
 * DOUBLE, and both carry an exponent, so that they are not read as DECIMAL. BIT, ENUM and SET are
 * unsigned numbers. TIMESTAMP is in UTC. DECIMAL and times have exactly `scale` fraction digits. */
bool value_append_text(GString *text, const MapColumn *column, bool is_unsigned, Slice value,
                       GError **error);
/* Appends the plain bytes of a cell of a COMPRESSED column. */
bool value_append_inflated(GString *bytes, Slice value, GError **error);
