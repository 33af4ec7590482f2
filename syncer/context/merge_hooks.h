/* The calls by which a syncer lets shard/ merge tables. syncer/ never includes shard/;
 * shard/driver/merger.c fills this table, and the three types below are opaque here.
 *
 * For example, a shard's ALTER TABLE goes to ddl_divert, which takes it out of the plan, and to
 * ddl_close, which parks the shard. Later calls of tend run the ALTER on the merged table once all
 * shards have made it, and then catch up the parked rows.
 *
 * The session's thread makes the calls, except where they say otherwise. */
#pragma once
#include "syncer/ddl/ddl_plan.h"
#include "syncer/operator/operator.h"
#include "syncer/state/options.h"

typedef struct Session Session;
typedef struct Merger Merger;     /* for one syncer */
typedef struct Sharding Sharding; /* for one session; there is none if the task merges nothing */
typedef struct ShardDdl ShardDdl; /* for one DDL event */

typedef struct MergeHooks {
    /* Any thread may call these five. */
    Merger *(*new_merger)(const SyncerOptions *options);
    void (*free_merger)(Merger *merger);
    /* Whether rows for that target table, or with NULL for any, are being held back. */
    bool (*is_parked)(Merger *merger, const TableName *target);
    void (*forget)(Merger *merger); /* the target has gone back */
    /* For binlog-schema update. Sets *behind if the shard is parked before the tracker's position.
     */
    bool (*redefine)(Merger *merger, const Meta *meta, Db *db, const TableName *table,
                     const char *text, bool *behind, GError **error);

    /* At resume-task. Returns whether the last failure was a merged table's, in which case
     * overwrite is for that table's next job. */
    bool (*resume)(Merger *merger, bool overwrite);
    void (*note_other_failure)(Merger *merger);

    /* Sets *sharding, or leaves it NULL. */
    bool (*open)(Merger *merger, Session *session, Sharding **sharding, GError **error);
    /* These four do nothing with NULL. With patient, a shard DDL may finish first. */
    void (*close)(Sharding *sharding, bool patient);
    bool (*tend)(Sharding *sharding, GError **error); /* between two transactions */
    int64_t (*limit_sleep_ms)(const Sharding *sharding, int64_t wanted_ms);
    bool (*settle)(Sharding *sharding, GError **error); /* before the session stops at a limit */

    /* The first rows of a source's table have been read. */
    bool (*meet_table)(Sharding *sharding, const TableName *name, GError **error);
    /* Whether a target table has several shards. A new one may take a second to count. */
    bool (*is_merged)(Sharding *sharding, const TableName *target, bool *merged, GError **error);
    /* The same for a source's table, once every source has listed its tables. */
    bool (*is_shard)(Sharding *sharding, const TableName *name, bool *merged, GError **error);

    /* A DDL event, in this order: see shard/driver/shard_ddl.h. The first may leave *ddl NULL, and
     * the others then do nothing. */
    bool (*ddl_open)(Sharding *sharding, const Statement *statement, DdlPlan *plan, ShardDdl **ddl,
                     GError **error);
    bool (*ddl_divert)(ShardDdl *ddl, Operator **op, GError **error);
    bool (*ddl_close)(void *ddl, MetaWrites *closing, GError **error);
    bool (*ddl_end)(ShardDdl *ddl, GError **error);
    void (*ddl_free)(ShardDdl *ddl);
} MergeHooks;
