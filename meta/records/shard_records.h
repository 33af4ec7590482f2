/* The records of a task's merged tables, which all of its sources share. shard/ gives them their
 * meaning. meta may be that of any source. One thread uses a connection. */
#pragma once
#include "lib/sql/table_name.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* The task's lock for changing the records. It waits for the holder, and kills a holder that has
 * been idle for long. */
bool shard_records_lock(const Meta *meta, Db *db, GError **error);
bool shard_records_unlock(const Meta *meta, Db *db, GError **error);

#define SHARD_KIND_HEAD "head"
enum {
    SHARD_ERA_SHIFT = 32 /* a revision's upper half is its era */
};

/* Borrowed. The first four fields are its key. */
typedef struct {
    const TableName *target;
    const char *source;
    const char *kind;
    const char *name;
    uint64_t revision;
    Slice bytes;
} ShardRecord;

void shard_records_put(const Meta *meta, const ShardRecord *record, MetaWrites *writes);
/* Makes every reader load the task's records afresh. */
void shard_records_begin_era(const Meta *meta, MetaWrites *writes);

/* The calls below act on the records that match a pattern. Its NULL fields match anything, and
 * its bytes match the start of a record's. */
void shard_records_delete(const Meta *meta, const ShardRecord *pattern, MetaWrites *writes);
typedef bool (*ShardRecordVisitor)(void *data, const ShardRecord *record, GError **error);
/* If the pattern has a revision, it visits only the later records of that era, in order. With
 * latest, it visits at most so many, the newest first. */
bool shard_records_read(const Meta *meta, Db *db, const ShardRecord *pattern, unsigned latest,
                        ShardRecordVisitor visit, void *data, GError **error);
/* TableName: the targets of those records, in order. */
GPtrArray *shard_records_list_targets(const Meta *meta, Db *db, const ShardRecord *pattern,
                                      GError **error);
/* Sets *found if a table in that schema of the target has a shard, a deferred range or a loss that
 * does not match. */
bool shard_records_find_others(const Meta *meta, Db *db, const ShardRecord *pattern,
                               const char *target_schema, bool *found, GError **error);
