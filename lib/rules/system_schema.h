/* The schemas that are never replicated, whatever the rules say. */
#pragma once
#include <stdbool.h>

bool schema_is_system(const char *schema);
