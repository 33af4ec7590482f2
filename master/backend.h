/* Opens the store that the master's flags name: etcd, or else the embedded one.
 */
#pragma once
#include "lib/config/flags/flags.h"
#include "master/store/etcd/compaction.h"
#include "master/store/store.h"

typedef struct {
    Store *store;
    StoreKey *key;
    /* NULL with the embedded store. The election is not started. */
    Etcd *etcd;
    Election *election;
    EtcdCompactor *compactor;
    Store *view; /* what a follower can read */
} Backend;

/* Fills *backend, which is zeroed. Does not call etcd. */
bool backend_open(Backend *backend, const Flags *flags, GError **error);
void backend_close(Backend *backend);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Backend, backend_close)
