/* What two unequal values show of how they came to differ. No I/O. */
#pragma once
#include "checker/row/table.h"

/* NULL if they show nothing. Neither is SQL NULL. */
char *cause_of_values(const CheckColumn *column, Slice expected, Slice actual);
