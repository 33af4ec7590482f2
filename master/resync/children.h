/* Resyncs along the target's cascading foreign keys.
 *
 * The binlog does not show cascades, so the target repeats them from its own rows. While a parent
 * has wrong rows, its children may therefore go wrong too, and they are compared after it. */
#pragma once
#include "master/resync/round.h"

/* cascades holds ForeignKey in both. */

/* The resyncs that need not wait for a parent's resync. The list borrows them. Never empty. */
GPtrArray *children_put_off(const GPtrArray *resyncs, const GArray *cascades);
/* Resync, with strings in arena: the requests that follow the end of this resync. */
GArray *children_list(const ResyncRound *round, const GArray *cascades, const Resync *resync,
                      bool repaired, Arena *arena, GError **error);
