/* What a change of a table does, whatever its spelling. */
#pragma once
#include "lib/sql/statement/statement.h"

/* For a part of ALTER TABLE, CREATE INDEX or DROP INDEX: appends to meanings, which owns them, a
 * UTF-8 string for each thing that it does. Two spellings of one change give the same strings,
 * and different changes never do. The table's own name is not in them, and other tables are routed.
 * A part that says only how, or sets AUTO_INCREMENT, adds none. The strings are stored, so later
 * releases must agree. */
void statement_part_add_meanings(const Statement *statement, unsigned index, const Router *router,
                                 GPtrArray *meanings);
