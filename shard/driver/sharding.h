/* A session's part in merging shards; shard/model/group.h has the model and its words.
 *
 * The session's thread takes every step, between two transactions or with a DDL's own commit. A
 * step holds the task's lock on the shard records, a named lock that is not a DDL lock. After any
 * failure the session is dropped, and with it that lock and all that was not committed. The files
 * of shard/driver/ share this header. */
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
    bool touched; /* edited in the present step */
    bool parked;  /* this source has deferred ranges in it */
    bool holds;   /* this source has the named lock of hold.h */
    SideJob *job;
    int64_t last_catchup_round_ms; /* how long it took; 0 before the first */
    int64_t waiting_since_ms;      /* for something that may settle by itself; else 0 */
} WatchedGroup;

struct Sharding {
    Merger *merger;
    Session *session;
    SyncContext *sync;
    GroupStore store;
    const char *source;
    bool optimistic;
    /* A secondary syncer has no place in the groups, so it only keeps clear of merged tables. */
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

/* Sets *opened, unless the task merges nothing or the session is a catch-up. */
bool sharding_open(Merger *merger, Session *session, Sharding **opened, GError **error);
/* Ends the jobs. With patient, a DDL may finish first, unless the run is aborted. */
void sharding_free(Sharding *sharding, bool patient);

/* The group as it is stored now. It lives until the next call for that target, or sharding_end. */
WatchedGroup *sharding_load_group(Sharding *sharding, const TableName *target, GError **error);
/* A step is: begin, edit some groups, commit what take_changes adds to writes, end. */
bool sharding_begin(Sharding *sharding, GError **error);
Group *sharding_edit(Sharding *sharding, const TableName *target, GError **error);
Group *sharding_begin_edit(Sharding *sharding, const TableName *target, GError **error);
void sharding_take_changes(Sharding *sharding, MetaWrites *writes);
bool sharding_end(Sharding *sharding, GError **error);
/* Does take_changes, the commit and end. base and writes are as for checkpoint_commit. */
bool sharding_commit(Sharding *sharding, const BinlogPoint *base, MetaWrites *writes,
                     GError **error);

/* Whether a target table has several shards. A new one may take a second to count. */
bool sharding_is_merged(Sharding *sharding, const TableName *target, bool *merged, GError **error);

/* The first rows of a table have been read, which discovery may have missed. */
bool sharding_meet(Sharding *sharding, const TableName *name, GError **error);

/* sharding_work.c: starts side jobs, and takes their results in. */

/* Call it between transactions. Cheap unless something is due. */
bool sharding_tend(Sharding *sharding, GError **error);
/* How long the session may sleep, at most. */
int64_t sharding_timeout_ms(const Sharding *sharding, int64_t at_most_ms);
/* Does all that waits for neither more of the stream nor another source. */
bool sharding_settle(Sharding *sharding, GError **error);

/* sharding_change.c */

/* Starts a round's DDL, or a shard's own change, if one is due. */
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
