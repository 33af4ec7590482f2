/* A task's groups in the target's meta schema, a row for each record. Reading needs no lock. A
 * change is read, made and committed under the task's lock, on the connection that holds it, so it
 * is lost with the lock.
 *
 * Each change has a revision, which the head and the rows that it writes carry; a record that it
 * removes leaves a tombstone. So a reader fetches only what is new to it. A revision's upper half
 * is its era. Whoever removes rows without a trace begins another, and all readers load afresh. */
#pragma once
#include "meta/records/shard_records.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"
#include "shard/model/group.h"

/* All borrowed. meta may be that of any of the task's sources. */
typedef struct {
    const Meta *meta;
    Db *db;
} GroupStore;

/* An empty group if nothing is stored. */
Group *group_store_load(const GroupStore *store, const TableName *target, GError **error);
/* Brings *group up to date, which may replace it. After a failure it can only be freed. */
bool group_store_refresh(const GroupStore *store, Group **group, GError **error);
/* Adds what has changed to writes. They must commit together, or else the
 * group be dropped. */
void group_store_take_changes(const GroupStore *store, Group *group, MetaWrites *writes);
/* The same, in a transaction of its own. */
bool group_store_save(const GroupStore *store, Group *group, GError **error);

typedef enum {
    GROUPS_WITH_SHARDS,
    GROUPS_WITH_RANGES, /* every lock is among these */
    GROUPS_WITH_LOSSES,
} GroupChoice;
/* The targets, as TableName, that have such records of the source, or with NULL of any. */
GPtrArray *group_store_list(const GroupStore *store, GroupChoice choice, const char *source,
                            GError **error);

/* The tables, as TableName, that have a shard in that schema of the source. */
GPtrArray *group_store_list_fed(const GroupStore *store, const char *source, const char *schema,
                                GError **error);
/* Sets *found to whether a table of target_schema has any other shard, or rows that no shard has.
 */
bool group_store_find_others(const GroupStore *store, const char *source, const char *schema,
                             const char *target_schema, bool *found, GError **error);

/* Sets *listing, which lives in arena, or NULL. */
bool group_store_read_listing(const GroupStore *store, const char *source, Arena *arena,
                              Pb__ShardListing **listing, GError **error);
void group_store_write_listing(const GroupStore *store, const char *source,
                               const Pb__ShardListing *listing, MetaWrites *writes);

/* The IDs of the --sharding operators that locks have taken, as strings, newest first. */
GPtrArray *group_store_list_spent(const GroupStore *store, GError **error);
void group_store_write_spent(const GroupStore *store, const char *source, const char *operator_id,
                             MetaWrites *writes);
