/* shard/driver/sharding.h: a session's part in merging shards; see group.h for the model.
 * The session's thread takes every step, between two transactions or with a DDL's own commit. After
 * any failure the session is dropped, and with it the lock and all that was not committed.
 * This header is shared by the files that make up that part. */
#pragma once
#include "lib/base/clock.h"
#include "meta/schema/writes.h"
#include "shard/driver/merger.h"
#include "shard/job/side_job.h"
#include "shard/model/group_store.h"
#include "shard/model/optimistic.h"
#include "syncer/session/session.h"

/* One target table, as this session last saw it. */
typedef struct {
    Group *group;
    bool touched; /* under the present hold of the lock */
    bool parked;  /* this source has stretches in it */
    bool holds;   /* it has the lock of hold.h */
    SideJob *job;
    int64_t last_catchup_round_ms; /* how long the pass's last leg took; 0 before the first */
    int64_t waiting_since_ms;      /* for something that may settle by itself; else 0 */
} WatchedGroup;

struct Sharding {
    Merger *merger;
    Session *session;
    SyncContext *sync;
    GroupStore store;
    const char *source;
    bool optimistic;
    /* A second syncer has no place in the groups, so it only keeps clear of merged tables. */
    bool guest;
    GHashTable *watches; /* TableName to WatchedGroup: all that are parked, and a few more */
    GHashTable *parked;  /* a set of TableName: the shards whose rows are passed over */
    GHashTable *merged;  /* TableName to an int64_t: until when it counts as not merged, or 0 */
    BinlogPoint listed;  /* a listed shard that is dropped before here will be made again */
    bool heeds;          /* another source may hold a table */
    int64_t heed_at_ms;
    atomic_bool news;
    int64_t poll_at_ms;
    Backoff polling;
};

/* sharding.c */

/* Sets *opened, unless the task merges nothing or the session is a catch-up pass. */
bool sharding_open(Merger *merger, Session *session, Sharding **opened, GError **error);
/* Ends the jobs. With patient, a DDL may finish first, unless the run is aborted. */
void sharding_free(Sharding *sharding, bool patient);

/* The group as it is stored now. It lives until the next call for that target, or sharding_end. */
WatchedGroup *sharding_load_group(Sharding *sharding, const TableName *target, GError **error);
/* A step is: begin, edit some groups, commit what take_changes adds to statements, end. */
bool sharding_begin(Sharding *sharding, GError **error);
Group *sharding_edit(Sharding *sharding, const TableName *target, GError **error);
void sharding_take_changes(Sharding *sharding, MetaWrites *writes);
bool sharding_end(Sharding *sharding, GError **error);
/* The last three of these. base and statements are as for checkpoint_commit. */
bool sharding_commit(Sharding *sharding, const BinlogPoint *base, MetaWrites *writes,
                     GError **error);

/* Whether a target table has several shards. A new one may take a second to count. */
bool sharding_is_merged(Sharding *sharding, const TableName *target, bool *merged, GError **error);

/* The first rows of a table have been read, which the survey may have missed. */
bool sharding_meet(Sharding *sharding, const TableName *name, GError **error);

/* sharding_work.c: starts side jobs, and takes their results in. */

/* Call it between transactions. Cheap unless something is due. */
bool sharding_tend(Sharding *sharding, GError **error);
/* How long the session may sleep, at most. */
int64_t sharding_timeout_ms(const Sharding *sharding, int64_t at_most_ms);
/* Does all that waits for neither more of the stream nor another source. */
bool sharding_settle(Sharding *sharding, GError **error);

/* sharding_change.c */

/* Starts the DDL of a lock or of a shard's own, if one is due. */
bool sharding_start_change(Sharding *sharding, WatchedGroup *watch, GError **error);
/* The job, which ran such a DDL, is over. */
bool sharding_end_change(Sharding *sharding, const SideJob *job, GError **error);
SideContext sharding_side_context(Sharding *sharding, const TableName *target);
/* Makes the target's failure the session's. position may be NULL. Returns false. */
bool sharding_fail(Sharding *sharding, const TableName *target, const char *position,
                   const char *sql, GError **error);
/* Sets *idle, and accepts the shard's own change, if the target as it is has nothing to do for it.
 * A conflict is no error here: it is met again once the shard is parked, where the master sees it.
 */
bool sharding_accept_if_idle(Sharding *sharding, Group *group, Pb__ShardChange *change,
                             OwnChange own, bool *idle, GError **error);
