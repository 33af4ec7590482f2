/* A thread that, while this master leads, calls the workers whose heartbeats are overdue, and gives
 * the sources of lost ones to others. A wrong verdict costs a refetch and nothing else: the move
 * raises the source's generation, by which the target refuses the old worker. */
#pragma once
#include "master/api/api.h"

typedef struct Failover Failover;
/* master outlives it. If the store is one that this master can never read, the thread calls
 * on_dismissed and ends. */
Failover *failover_start(const Master *master, void (*on_dismissed)(void), GError **error);
/* Ends the thread and frees it. False, with the reason, if the master was dismissed. */
bool failover_finish(Failover *failover, GError **error);
