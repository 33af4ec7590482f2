/* What one source shows of one group, as of one moment. It is made at every change and seldom read,
 * so names are formatted when it is read. It never changes. */
#pragma once
#include "lib/binlog/position.h"
#include "proto/status.pb-c.h"
#include "shard/model/group.h"

typedef struct GroupStatus GroupStatus;
/* NULL if there is nothing to show. */
GroupStatus *group_status_new(const Group *group, const char *task, const char *source);
void group_status_free(GroupStatus *shown);

bool group_status_is_parked(const GroupStatus *shown);
/* As shard_status_find_obstacle and shard_status_report. */
char *group_status_find_obstacle(const GroupStatus *shown, const BinlogPoint *end);
void group_status_report(const GroupStatus *shown, Arena *arena, Pb__SubTaskStatus *status);

/* A change's statements as DM lists them, as strings that are in change. */
GPtrArray *group_status_list_ddls(const Pb__ShardChange *change);
