/* A place in a binlog, between the master and a worker. Pure. */
#pragma once
#include "lib/base/arena.h"
#include "lib/binlog/position.h"
#include "proto/worker.pb-c.h"

Pb__BinlogEnd *point_to_message(Arena *arena, const BinlogPoint *point);
/* Fills *point, which is zeroed. An absent message leaves it so. */
bool point_from_message(const Pb__BinlogEnd *message, BinlogPoint *point, GError **error);
