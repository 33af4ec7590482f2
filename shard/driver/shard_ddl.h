/* One DDL event of a task that merges shards. What concerns a merged table is taken out of its
 * plan, and becomes a step of that table's group. A table that is not merged keeps its DDL, and no
 * other source can join it meanwhile. The calls come in this order, and do nothing with NULL. */
#pragma once
#include "meta/schema/writes.h"
#include "shard/driver/sharding.h"

struct ShardDdl {
    Sharding *sharding;
    const Statement *statement;
    DdlPlan *plan;
    Arena *arena;
    GHashTable *targets; /* TableName to whether it is merged */
    GPtrArray *dropped;  /* TableName: the tables of a schema that is dropped */
    GHashTable
        *passed_over;       /* a set of TableName: shards and schemas whose rows the target keeps */
    GPtrArray *alterations; /* Alteration */
    bool was_tracked;       /* the table that CREATE TABLE names */
    bool locked;
};

/* Whether a table of the source shares its target, once every source has listed its tables. */
bool shard_ddl_is_merged(Sharding *sharding, const TableName *name, bool *merged, GError **error);
/* Sets *ddl, unless there is no merging to consider, and has plan ask it about each part. */
bool shard_ddl_open(Sharding *sharding, const Statement *statement, DdlPlan *plan, ShardDdl **ddl,
                    GError **error);
void shard_ddl_free(ShardDdl *ddl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShardDdl, shard_ddl_free)

/* The plan is complete, and the tracker has not followed yet. Clears *op if it now waits with the
 * change, or has been used up. */
bool shard_ddl_divert(ShardDdl *ddl, Operator **op, GError **error);
/* The plan has run. Takes the lock, and adds to writes, which commit with the event. */
bool shard_ddl_close(void *ddl, MetaWrites *writes, GError **error);
/* Those writes have committed. Releases the lock. */
bool shard_ddl_end(ShardDdl *ddl, GError **error);

/* The statements of the event that alter one table. */
typedef struct {
    TableName name;
    TableName target;
    bool merged;
    GPtrArray *steps; /* DdlStep; borrowed, until the plan is changed */
    Pb__ShardChange *change;
    const Operator *op; /* it is for this change alone */
    bool overruled;     /* an operator has the event, so the shard is only redefined */
    char *before;       /* the shard's definition; empty if it is not tracked */
    bool own;           /* in optimistic mode, it needs no round */
} Alteration;

/* shard_alter.c */
bool shard_alter_divert(ShardDdl *ddl, Operator **op, GError **error);
/* Takes the step for the event, in which the shard's name and definition are filled in. */
bool shard_alter_close(ShardDdl *ddl, const Alteration *alteration, Pb__Shard *shard,
                       const ShardEvent *event, GError **error);
/* shard_members.c: under the lock, moves shards into, out of and on in their groups. */
bool shard_members_follow(ShardDdl *ddl, GError **error);
/* Sets *target, which is zeroed, and *merged. False if the event does not concern that table. */
bool shard_ddl_find(const ShardDdl *ddl, const TableName *name, TableName *target, bool *merged);
