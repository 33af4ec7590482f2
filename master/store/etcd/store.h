/* The Store in etcd, under "data/". A write fails with ERROR_NOT_LEADER unless this master leads at
 * the moment when etcd carries it out. So does a read, which is served from memory while the lease
 * is known to last. */
#pragma once
#include "master/store/etcd/election.h"
#include "master/store/store.h"

/* election outlives it. */
Store *store_etcd_new(Election *election);
/* The same store, which any master may read, and none write. etcd outlives it. */
Store *store_etcd_view(Etcd *etcd);
