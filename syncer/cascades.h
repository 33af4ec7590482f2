/* syncer/cascades.h: when the target's foreign keys may act on a change from a source that logs its
 * own cascades, as MySQL does from 9.6. Pure: no I/O and no clock.
 *
 * Such a source logs the children's changes first, with checks off, so the parent's cascade finds
 * nothing left to do in them. The checks stay on for it, as the target may have children of its
 * own. The exception is REPLACE: the source logs a delete and an insert of the parent, yet keeps
 * the children if the key stays. */
#pragma once
#include "stream/change.h"

/* Turns foreign_key_checks off for each such delete that an insert into its table follows in the
 * same statement, or may follow after the last of changes, which is an array of Change. */
void cascades_settle_checks(GArray *changes);
