/* Points of the binlog as a group's records hold them. */
#pragma once
#include "lib/base/arena.h"
#include "lib/binlog/position.h"
#include "proto/shard.pb-c.h"

Pb__ShardPoint *shard_point_new(Arena *arena, const BinlogPoint *point);
/* Replaces *point, which is zeroed or holds a point. */
bool shard_point_read(const Pb__ShardPoint *stored, BinlogPoint *point, GError **error);
