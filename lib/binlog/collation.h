/* Names for the collation IDs that binlog events carry.
 * Results are static strings, or NULL for an unknown ID. Three-byte UTF-8 is "utf8mb3". */
#pragma once
#include <stdbool.h>

const char *collation_name(unsigned id, bool mariadb);
const char *collation_charset(unsigned id, bool mariadb);
