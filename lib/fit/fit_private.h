/* The parts of fit_obstacle. source may be NULL, and text is UTF-8. */
#pragma once
#include "lib/fit/fit.h"

#define FIT_OUT_OF_RANGE "it is out of range"
#define FIT_ROUNDED "it would be rounded"

/* fit_number.c */
const char *fit_number_obstacle(const ColumnDef *source, const ColumnDef *target, Slice text);
/* The most characters that a server needs to print a FLOAT or DOUBLE with all of its digits. */
size_t fit_float_width(Slice text);

/* fit_json.c */
const char *fit_json_obstacle(Slice text);
