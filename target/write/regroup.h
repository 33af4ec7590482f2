/* Brings changes on the ordered path together, so that they share statements. Pure: no I/O and no
 * clock.
 *
 * Two kinds of change can move: an insert, and an update of columns that are in no index. Neither
 * frees a key's value nor cascades, since both ends of a foreign key are indexed. Within a run of
 * them the inserts go first, parents before children, and each table's keep their order, as do its
 * updates. Every other change stays where it is, and nothing passes it. */
#pragma once
#include "target/write/change.h"

/* Whether it is such an update. A multi-row upsert then does the same. */
bool regroup_is_plain_update(const Change *change);
/* changes are pointers into one array of Change, in its order. */
void regroup(GPtrArray *changes);
