/* A group as an entry of show-ddl-locks. No I/O. */
#pragma once
#include "lib/config/task.h"
#include "lib/sql/definition/table_def.h"
#include "master/store/cluster.h"
#include "shard/model/group.h"

/* All borrowed. */
typedef struct {
    const TaskConfig *task;
    const Cluster *cluster;
    bool by_source; /* sources are named by their IDs, not by their workers' addresses */
    int64_t now_ms; /* Unix time */
    Arena *arena;
} LockView;

/* The group's lock or, in optimistic mode, a shard's change that waits. NULL if it has neither. */
Pb__DDLLock *lock_entry_new(const LockView *view, const Group *group);
/* In optimistic mode, whether its shards differ in columns or keys. */
bool lock_entry_shards_differ(const Group *group);
/* For such a group. target, which may be NULL, decides which of two types is the union's. */
Pb__DDLLock *lock_entry_of_differences(const LockView *view, const Group *group,
                                       const TableDef *target);

/* The source on which a released lock now depends: one with older rows to apply, else the owner. */
const char *lock_entry_awaited_source(const Group *group);
