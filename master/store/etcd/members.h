/* The masters that share an etcd, as of one moment. Under "masters/":
 *   known/NAME    each master that has ever joined, until offline-member
 *   alive/NAME    while its lease lasts
 *   evicted/NAME  likewise, after operate-leader evict
 *   leader        under the leader's lease */
#pragma once
#include "lib/base/arena.h"
#include "master/store/etcd/client.h"
#include "proto/store.pb-c.h"

#define MASTERS_PREFIX "masters/"
#define MASTERS_KNOWN MASTERS_PREFIX "known/"
#define MASTERS_ALIVE MASTERS_PREFIX "alive/"
#define MASTERS_EVICTED MASTERS_PREFIX "evicted/"
#define MASTERS_LEADER MASTERS_PREFIX "leader"

enum {
    MASTERS_FORMAT = 1,
};

typedef struct {
    const Pb__MasterRecord *record;
    uint64_t id;   /* etcd's revision when it first joined */
    int64_t lease; /* 0 unless it is alive */
    bool evicted;
} MasterMember;

typedef struct {
    Arena *arena;
    GPtrArray *members;         /* MasterMember, by name */
    const MasterMember *leader; /* NULL if there is none */
} MasterList;

MasterList *master_list_read(Etcd *etcd, EtcdWait wait, GError **error);
/* For a master with the embedded store, which is alone and leads. */
MasterList *master_list_of_one(const char *name, const char *address);
void master_list_free(MasterList *masters);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MasterList, master_list_free)

/* NULL if there is none. */
MasterMember *master_list_find(const MasterList *masters, const char *name);
/* Whether a master other than this one is alive and not evicted. */
bool master_list_has_other_candidate(const MasterList *masters, const char *name);

/* Changes by the operator. Each may be repeated. */

/* The leader steps down, and stands again only if no other master can. */
bool masters_evict(Etcd *etcd, const MasterMember *leader, GError **error);
bool masters_cancel_evictions(Etcd *etcd, GError **error);
/* Does nothing if that master is alive. */
bool masters_forget(Etcd *etcd, const char *name, GError **error);
