/* Keeps a worker that has been replaced from writing to the target.
 *
 * Each transaction first updates its writer's progress row, WHERE epoch and sequence are as that
 * writer left them. Say worker A freezes, and B claims the subtask, which raises the epoch. When A
 * wakes, its UPDATE matches no row, so it never commits. The transaction also proves that the
 * target still has every commit that it acknowledged under the claim (see ownership.h).
 *
 * All connections of a claim reach the same run of the same server as its control connection. One
 * thread uses a Fence; the fences of one claim share the Ownership. */
#pragma once
#include "lib/db/identity.h"
#include "meta/progress/ownership.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"
#include "target/write/script.h"

/* One progress row, as its writer last committed it. The pointers are borrowed. */
typedef struct {
    const Meta *meta;
    Ownership *ownership;
    unsigned lane;
    uint64_t epoch;
    uint64_t sequence;
} Fence;

/* For another row of the same claim, which nobody has written yet. */
static inline Fence fence_for_lane(const Fence *fence, unsigned lane)
{
    return (Fence){fence->meta, fence->ownership, lane, fence->epoch, 0};
}

/* db becomes the control connection of that claim, and takes a named lock by which fence_connect
 * recognises its server. */
bool fence_mark_server(const Meta *meta, uint64_t epoch, Db *db, GError **error);
/* Connects to the control connection's server, several times if a balancer is in the way.
 * ERROR_TARGET_CHANGED if the address leads elsewhere, or that connection is gone. */
Db *fence_connect(const Fence *fence, DbConnector *connect, const DbConfig *target, Cancel *cancel,
                  GError **error);

#define PROGRESS_UNCHANGED "stamp=stamp"
/* Adds BEGIN and the fence. mark is assignments for the row. The rows may follow in the same
 * packet: if the fence is lost, the script fails and they are never committed. */
bool fence_begin(const Fence *fence, Script *script, const char *mark, GError **error);
/* Replaces the mark of the open transaction. */
void fence_set_mark(const Fence *fence, Script *script, const char *mark);
bool fence_commit(Fence *fence, Db *db, GError **error);
/* A transaction with the fence and writes, before rows that no rollback would undo. */
bool fence_pass(Fence *fence, Script *script, const MetaWrites *writes, GError **error);

/* A query that has a row only if the target holds that many commits of that claim. */
void fence_append_proof(GString *sql, const Meta *meta, uint64_t epoch, uint64_t commits);
/* For writes that rest on what another claim has committed: checkpoint_commit fails as fence_lost
 * does unless the target still has all of that. */
void fence_require_proof(const Meta *meta, const OwnershipState *claim, MetaWrites *writes);
/* Fails as fence_lost does if a later claim has taken the progress rows. db may be any connection
 * to the target. */
bool fence_check_epoch(const Fence *fence, Db *db, GError **error);
/* The same if the target lacks a commit of this claim. */
bool fence_prove(const Fence *fence, Db *db, GError **error);
/* For DDL, which commits by itself and so cannot follow the fence in one transaction. A proxy may
 * move an idle connection to a server that lacks commits, but not one with a transaction open. So
 * this opens one on db, for the DDL to end, and then asks control for the proof. */
bool fence_pin(const Fence *fence, Db *control, Db *db, GError **error);
