/* The queries that compare generated columns with the binlog's values, as target/row/generated.h
 * requires. The script's thread calls it. */
#pragma once
#include "target/write/script.h"

/* changes is an array of Change: those that the last statement has written to one table, in order.
 * Only their bindings and images are read. culprit, which may be NULL, is named by a failure. */
bool generated_check_write(Script *script, const GArray *changes, const Change *culprit,
                           GError **error);
