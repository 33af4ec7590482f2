/* Drops etcd's history, which by default grows until etcd is full and refuses every write. A
 * compaction covers all of etcd, and would break the watches and reads of its other users. So the
 * leader compacts only an etcd that has no key outside this cluster's prefix. It has a thread of
 * its own. */
#pragma once
#include "master/store/etcd/election.h"

typedef struct EtcdCompactor EtcdCompactor;
/* election outlives it. */
EtcdCompactor *etcd_compactor_start(Election *election, GError **error);
void etcd_compactor_free(EtcdCompactor *compactor);
