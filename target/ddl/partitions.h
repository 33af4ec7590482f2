/* Whether a partition holds the same rows on the source and the target. Pure. */
#pragma once
#include "lib/db/abilities.h"
#include "lib/sql/definition/table_def.h"

/* Whether a server other than the source's may put a row into another partition. text is the
 * target's SHOW CREATE TABLE, and def is read from it. */
bool partitions_may_differ(const char *text, const TableDef *def, const DbServer *target);
