/* How the target's foreign keys act on the changes of one statement. Pure: no I/O and no clock.
 *
 * A source that logs its own cascades, as MySQL does from 9.6, logs the children's changes first,
 * with checks off, so the parent's cascade finds nothing left to do in them. The checks stay on for
 * it, as the target may have children of its own. The exception is REPLACE: the source logs a
 * delete and an insert of the parent, yet keeps the children if the key stays.
 *
 * Any source may log the delete of a child that the cascade has already taken, when one DELETE
 * names both tables. That row must be on the target before the parent's delete, and not after it.
 */
#pragma once
#include "target/write/change.h"

/* Turns foreign_key_checks off for each delete with logged cascades that an insert into its table
 * follows in the same statement, or may follow after the last of changes, which is an array of
 * Change. */
void cascades_settle_checks(GArray *changes);

/* changes holds pointers to Change. Returns the end of the changes after the one at index during
 * which rows of tables linked by foreign keys can only disappear, within one statement. */
guint cascades_find_end(const GPtrArray *changes, guint index);
/* Whether it is a delete whose row an earlier cascade of its statement may have taken. */
bool cascades_may_take(const Change *change);
/* Whether it is a delete whose row has no key, and may since have been changed by SET NULL. */
bool cascades_may_disguise(const Change *change);
