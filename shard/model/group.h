/* All shards of one target table, on all sources, and their schema changes.
 *
 * A round is one DDL that every shard must make; show-ddl-locks calls the next round to run a lock.
 * (A catch-up round is something else: see syncer/catchup/catchup.h.) The target's schema version
 * is the number of rounds that have run on it. A shard's version rises when its source reads its
 * DDL. A shard that is ahead of the target is parked: its rows stay in the relay, and a deferred
 * range records where. A shard with no open range flows: its rows are applied as read.
 *
 * Say t1 and t2 merge into t, all at version 0. t1 adds a column, which opens round 0 and parks t1
 * at version 1, while t2 flows. Once t2 has added it too, and no range is at version 0, the lock's
 * owner alters t. Then each source catches up its ranges at version 1, and both shards flow.
 *
 * A lineage identifies a shard across renames. A loss says that the target keeps rows which a
 * source has dropped. In optimistic mode, a shard's own change is a DDL that needs no round.
 *
 * Every change here is a pure step from one stored state to the next, so whoever holds the task's
 * lock may take it, and a crash loses nothing. One thread uses a Group; it owns its records. */
#pragma once
#include "lib/base/arena.h"
#include "lib/sql/table_name.h"
#include "proto/shard.pb-c.h"

typedef struct {
    Arena *arena;
    TableName target; /* a schema's name for the schemas that are routed to it */
    Pb__ShardHead *head;
    GPtrArray *rounds; /* Pb__ShardRound, by version and without a gap; old ones are dropped */
    GPtrArray *shards; /* Pb__Shard */
    GPtrArray *ranges; /* Pb__ShardDeferredRange, by ID */
    GPtrArray *losses; /* Pb__ShardLoss */
    GPtrArray *notes;  /* Pb__ShardNote */
    /* For group_ledger.h. */
    GHashTable *stored;
    uint64_t head_digest;
    /* For group_store.h. */
    uint64_t revision;
    unsigned tombstones;
    bool is_loaded; /* with a revision, so that it now reads only what is newer */
    size_t loaded_bytes;
} Group;

/* group.c */

Group *group_new(const TableName *target);
void group_free(Group *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Group, group_free)
/* Puts the records in order, chooses the owner and drops what nothing needs. Call it after loading
 * and before storing. */
void group_tidy(Group *group);

/* Whether rows of more than one table are in the target table, or were. */
bool group_is_merged(const Group *group);
/* Each is NULL if there is none. */
Pb__Shard *group_find_shard(const Group *group, const char *source, const TableName *name);
Pb__ShardRound *group_round(const Group *group, uint64_t version);
/* The round that is next to run. */
Pb__ShardRound *group_lock(const Group *group);
/* A shard's oldest range, and the one that is still open. */
Pb__ShardDeferredRange *group_first_range(const Group *group, uint64_t lineage);
Pb__ShardDeferredRange *group_open_range(const Group *group, uint64_t lineage);
/* The source's oldest range. */
Pb__ShardDeferredRange *group_oldest_range(const Group *group, const char *source);
/* The source's latest range that began with the lock's statement. */
Pb__ShardDeferredRange *group_last_arrival(const Group *group, const char *source);
/* Whether the lock has this shard's statement. */
bool group_has_arrived(const Group *group, const Pb__Shard *shard);

/* DM's form: TASK-`schema`.`table` */
char *group_lock_id(const char *task, const TableName *target);
/* A shard's name for people: SOURCE-`schema`.`table` */
char *group_shard_label(const char *source, const char *schema, const char *table);

/* group_events.c: what a source's stream reads. */

/* One DDL event, as it concerns one shard. All is borrowed. */
typedef struct {
    const char *source;
    const TableName *name;       /* after the event */
    const Pb__ShardPoint *start; /* as in a range, like the next two */
    const Pb__ShardPoint *mark;
    const char *position;
    const char *definition; /* after the event; NULL if it is not tracked */
    bool unconfirmed;
    const GArray *before; /* features; NULL if they are not known */
    const GArray *after;
    bool optimistic;
    int64_t now_ms; /* Unix time */
} ShardEvent;

/* A table that is there, though no DDL of it has been read. */
Pb__Shard *group_list(Group *group, const char *source, const TableName *name);
/* CREATE TABLE. model is the shard that it is LIKE, or NULL. */
void group_create(Group *group, const ShardEvent *event, const Pb__Shard *model);
/* DROP TABLE. With comes_back, the name stays listed. */
void group_drop(Group *group, Pb__Shard *shard, const ShardEvent *event, bool comes_back);
/* The target has rows that the source has let go. */
Pb__ShardLoss *group_note_loss(Group *group, const char *source);
/* The same, with a warning that stays. Beyond a limit, only a count and the latest of each kind are
 * kept. */
void group_warn(Group *group, const char *source, const char *kind, const char *warning);
/* The shard has a new name or definition, and the target has nothing to do. */
void group_redefine(Group *group, Pb__Shard *shard, const ShardEvent *event);

/* For binlog-schema update: replaces the definition (NULL to forget it) that the shard's next rows
 * are read with. True if those lie in a range that the source's stream has left. */
bool group_correct(Group *group, const char *source, const TableName *name, const char *definition);

/* The round that expects another statement of the shard than one with that meaning, or NULL. */
const Pb__ShardRound *group_find_conflict(const Group *group, const Pb__Shard *shard,
                                          const ShardEvent *event, const char *meaning);
/* A change that all shards must make, and that is in no conflict. Returns its round if that has
 * not begun. */
Pb__ShardRound *group_arrive(Group *group, Pb__Shard *shard, const ShardEvent *event,
                             const Pb__ShardChange *change);
/* The lock is about to be skipped, but only for the shards that have arrived. */
void group_skip_for_arrived(Group *group);
/* As group_arrive, on a table that is not merged, where it has run already. */
void group_note_change(Group *group, Pb__Shard *shard, const ShardEvent *event,
                       const char *meaning);
/* In optimistic mode, a change of the shard's own, which its later rows wait for. */
void group_queue(Group *group, Pb__Shard *shard, const ShardEvent *event,
                 const Pb__ShardChange *change);

/* Parks a shard that flows, between two transactions, though it is not ahead of the target. */
void group_hold(Group *group, const Pb__Shard *shard, const ShardEvent *event);

/* group_work.c: what a source does beside its stream, in this order of choice. */

bool group_can_catch_up(const Group *group, const char *source);
/* The ID of the source's catch-up, which is begun if rows can be caught up; else NULL. */
const char *group_take_catchup(Group *group, const char *source, const char *fresh_id);
/* The catch-up's ranges are in the target, the open ones as far as the main stream has read. */
void group_finish_catchup(Group *group, const char *catchup);
/* The range whose own change the source is running, or may run now; else NULL. */
Pb__ShardDeferredRange *group_next_own_change(const Group *group, const char *source);
void group_begin_own_change(Group *group, const Pb__ShardDeferredRange *range);
void group_finish_own_change(Group *group, Pb__ShardDeferredRange *range);
/* The lock, if the source owns it and it can run now. */
Pb__ShardRound *group_ready_round(const Group *group, const char *source);
/* The lock's statement has run on the target, or has been given up. */
void group_finish_round(Group *group);
/* Whether any of these has something for the source. */
bool group_has_work(const Group *group, const char *source);

/* For unlock-ddl-lock: the lock awaits no more shards. owner, if not NULL, is to run it, and must
 * have a shard that has arrived. With skip, nothing runs. ERROR_NOT_FOUND if there is no lock. */
bool group_release(Group *group, const char *owner, bool skip, GError **error);
