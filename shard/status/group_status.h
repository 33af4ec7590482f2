/* shard/status/group_status.h: what one source shows of one group, as of one moment. It is made at
 * every change and seldom read, so names are formatted when it is read. It never changes. */
#pragma once
#include "lib/binlog/position.h"
#include "proto/status.pb-c.h"
#include "shard/model/group.h"

typedef struct Notice Notice;
/* NULL if there is nothing to show. */
Notice *notice_new(const Group *group, const char *task, const char *source);
void notice_free(Notice *notice);

bool notice_is_parked(const Notice *notice);
/* As bulletin_find_obstacle and bulletin_report. */
char *notice_find_obstacle(const Notice *notice, const BinlogPoint *end);
void notice_report(const Notice *notice, Arena *arena, Pb__SubTaskStatus *status);

/* A change's statements as DM lists them, as strings that are in change. */
GPtrArray *notice_list_ddls(const Pb__ShardChange *change);
