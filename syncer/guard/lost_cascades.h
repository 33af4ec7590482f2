/* syncer/guard/lost_cascades.h: before MySQL 9.6, the rows that a foreign key changes by cascade
 * are not in the binlog. So a parent's change may be applied only if the target cascades as the
 * source does. The session's thread uses a CascadeWatch; the rest is callable from any thread. */
#pragma once
#include "lib/config/task.h"
#include "stream/change.h"
#include "stream/origins.h"

#define LOST_CASCADES_ITEM "lost_cascade"

/* Sets *lost to the actions of key, a source's, that the target would not repeat: only on_update
 * and on_delete are set. There are none if the task does not take the child, or it is not yet on
 * the target. */
bool lost_cascade_find(const Rules *rules, const ForeignKey *key, Db *target, ForeignKey *lost,
                       GError **error);

/* It remembers the source's foreign keys, as some servers open every table to list them. */
typedef struct CascadeWatch CascadeWatch;
CascadeWatch *cascade_watch_new(const TaskConfig *task, const Rules *rules);
void cascade_watch_free(CascadeWatch *watch);
/* Call it when either side's foreign keys may have changed without the other's. */
void cascade_watch_forget(CascadeWatch *watch);
/* changes are those of one event of the source's table parent. Fails with ERROR_LOST_CASCADE. */
bool cascade_watch_check(CascadeWatch *watch, Origins *origins, Db *target, const TableName *parent,
                         const Change *changes, unsigned count, GError **error);
