/* This master's place among those that share an etcd.
 * A thread renews its lease and takes the lead when nobody has it. What a master believes decides
 * only who serves a call: etcd checks election_condition with each write, so a leader that
 * was frozen or cut off changes nothing. Callable from any thread. */
#pragma once
#include "master/store/etcd/members.h"

enum {
    ELECTION_LEASE_SECONDS = 4,
};

typedef struct Election Election;
/* etcd outlives it. */
Election *election_new(Etcd *etcd);
/* Joins, in the background. If etcd turns this master away before it has ever joined, or another
 * has its name, the thread calls on_dismissed and ends. */
bool election_start(Election *election, const char *name, const char *address,
                    void (*on_dismissed)(void), GError **error);
/* Gives up the lease, so that another leads at once. False, with the reason, if it was dismissed.
 */
bool election_finish(Election *election, GError **error);
void election_free(Election *election);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Election, election_free)

/* Counts this master's terms as the leader. 0 unless it led when etcd last answered, and that was
 * less than a lease ago. No I/O. */
uint64_t election_term(Election *election);
static inline bool election_leads(Election *election)
{
    return election_term(election) != 0;
}
/* A condition that holds only while this master leads. NULL, with ERROR_NOT_LEADER, if it is known
 * not to. */
json_t *election_condition(Election *election, GError **error);
/* Reports ERROR_NOT_LEADER after that condition has failed. Returns false. */
bool election_deposed(Election *election, GError **error);

Etcd *election_etcd(const Election *election);
/* Asks etcd, once. If there is no leader, the thread stands for it without delay; while etcd
 * is too full for that, this fails with ERROR_DISK_FULL. */
MasterList *election_masters(Election *election, GError **error);
/* Whether that lease is this process's. */
bool election_holds(Election *election, int64_t lease);
/* How long ago etcd last answered. */
int64_t election_silence_ms(Election *election);
/* The addresses of the live masters as last seen, as "LEADER,OTHER,..". g_free it. */
char *election_addresses(Election *election);

/* Fires cancel once the thread sees that this lease is over. A master that has only given up
 * the lead still answers the calls that it has. */
void election_watch(Election *election, int64_t lease, Cancel *cancel);
void election_unwatch(Election *election, Cancel *cancel);
