/* Compares the generated columns of copied rows with the source's,
 * as target/row/generated.h requires. Each digest that the source gave for a row must be found on
 * the target, which may have other rows too. The target looks rows up by their keys, a thousand at
 * a time. A table with no key is read whole, so its digests are gathered for much longer. One
 * thread uses a GeneratedCheck. */
#pragma once
#include "target/load/row_format.h"

typedef struct GeneratedCheck GeneratedCheck;
GeneratedCheck *generated_check_new(void);
void generated_check_free(GeneratedCheck *check);

/* The format's binding compares. The rows between two runs are of one table. */
bool generated_check_add(GeneratedCheck *check, const RowFormat *format, const Slice *row,
                         GError **error);
bool generated_check_is_empty(const GeneratedCheck *check);
bool generated_check_is_full(const GeneratedCheck *check);
/* db has written the rows, and is at the binding's offset. Empties the check. ERROR_VALUE_LOSS if a
 * value differs. */
bool generated_check_run(GeneratedCheck *check, const RowFormat *format, Db *db, GError **error);
