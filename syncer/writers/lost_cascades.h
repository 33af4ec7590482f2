/* Before MySQL 9.6, the rows that a foreign key changes by cascade are not in the binlog. So a
 * parent's change may be applied only if the target cascades as the source does. The session's
 * thread uses a CascadeWatch; the rest is callable from any thread. */
#pragma once
#include "lib/config/task.h"
#include "meta/schema/writes.h"
#include "stream/events/query.h"
#include "stream/schema/schema_bootstrap.h"
#include "syncer/writers/registration.h"
#include "target/write/change.h"

#define LOST_CASCADES_ITEM "lost_cascade"

/* Sets *lost to the actions of key, one of a source's keys, that the target would not repeat: only
 * on_update and on_delete are set. There are none if the task does not take the child, or it is not
 * yet on the target. */
bool lost_cascade_find(const Rules *rules, const GArray *keys, const ForeignKey *key, Db *target,
                       ForeignKey *lost, GError **error);

/* Appends to writes a note of the source's cascading foreign keys. It stands in for them while the
 * source is down. */
bool lost_cascades_note_keys(const Registration *registration, Db *source, MetaWrites *writes,
                             GError **error);

/* It remembers the source's foreign keys, as some servers open every table to list them. */
typedef struct CascadeWatch CascadeWatch;
CascadeWatch *cascade_watch_new(const SyncerOptions *options);
void cascade_watch_free(CascadeWatch *watch);
/* Call it when either side's foreign keys may have changed without the other's. */
void cascade_watch_forget(CascadeWatch *watch);
/* Call it for each DDL statement. If that may give the source other keys, it forgets them, and
 * appends the removal of their note to closing. */
bool cascade_watch_follow(CascadeWatch *watch, const Registration *registration, const Query *query,
                          MetaWrites *closing, GError **error);
/* changes are those of one event of the source's table parent. Fails with ERROR_LOST_CASCADE, or
 * with the source's error if its keys are needed and not known. */
bool cascade_watch_check(CascadeWatch *watch, SchemaBootstrap *bootstrap,
                         const Registration *registration, const TableName *parent,
                         const Change *changes, unsigned count, GError **error);
