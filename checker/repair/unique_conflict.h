/* A target may hold a key unique that its sources do not, or under a collation that tells fewer
 * values apart. A repair that needs a value which another row rightly has would fail, and roll back
 * all other repairs. An example is source rows 'a' and 'A' under a case-insensitive key on the
 * target. */
#pragma once
#include "checker/row/verdict.h"
#include "checker/server/reader.h"

/* Sets *obstacle if the target has such a row. It asks a server only about the table's
 * stricter_keys, and only where the repair would write to one. */
bool unique_conflict_find(Readers *readers, const CheckTable *table, const Verdict *verdict,
                          char **obstacle, GError **error);
