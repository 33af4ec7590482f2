#include "shard/model/point.h"

#include "lib/rpc/message.h"

Pb__ShardPoint *shard_point_new(Arena *arena, const BinlogPoint *point)
{
    Pb__ShardPoint *stored = message_new(arena, &pb__shard_point__descriptor);
    g_autofree char *name = binlog_pos_name(&point->pos);
    stored->name = message_string(arena, name);
    stored->offset = point->pos.offset;
    stored->server_uuid = message_string(arena, point->server_uuid);
    if (point->gtids) {
        g_autofree char *gtids = gtid_set_format(point->gtids);
        stored->gtid_case = PB__SHARD_POINT__GTID_GTIDS;
        stored->gtids = message_string(arena, gtids);
    }
    return stored;
}

bool shard_point_read(const Pb__ShardPoint *stored, BinlogPoint *point, GError **error)
{
    binlog_point_copy(point, &(BinlogPoint){0});
    if (!binlog_pos_set_name(&point->pos, stored->name, error))
        return false;
    point->pos.offset = stored->offset;
    g_strlcpy(point->server_uuid, stored->server_uuid, sizeof point->server_uuid);
    if (stored->gtid_case != PB__SHARD_POINT__GTID_GTIDS)
        return true;
    point->gtids = gtid_set_parse(stored->gtids, error);
    return point->gtids != NULL;
}
