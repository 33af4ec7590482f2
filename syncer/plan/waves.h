/* Lets tables that are linked by foreign keys be spread over lanes. Pure.
 *
 * Most changes to such tables depend only on rows that their values name: their own, and their
 * parents. These go in the first wave, which is spread and compacted like any other rows. A
 * parent's delete also reaches rows that the binlog does not name. So its transaction goes in the
 * second wave, with every later one that depends on it. That wave runs in source order on one lane,
 * once the first has committed.
 *
 * A later transaction may thus pass a delete. If it needs a key's value that the delete's cascade
 * would have freed, the target refuses it as a duplicate, and the batch is applied again in order.
 */
#pragma once
#include "syncer/plan/grouping.h"
#include "syncer/plan/key_hash.h"

/* For each transaction, whether it is in the second wave. The caller frees the array. NULL if the
 * batch has no linked tables, or would gain little. */
bool *waves_split(const Batch *batch, KeyHasher *hasher);
/* Joins each transaction of the first wave with those that change its rows' parents. It may need
 * their rows, and would else wait for their locks. */
void waves_join_families(const Batch *batch, const bool *is_late, KeyHasher *hasher,
                         Grouping *grouping);
