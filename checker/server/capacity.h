/* Whether a target's column can hold a value exactly. No I/O. */
#pragma once
#include "checker/server/dialect.h"

/* Why it cannot, as in "it is too long"; NULL if it can. The field has a definition. */
const char *capacity_obstacle(const Field *field, Slice value);
