#include "stream/events/point.h"

#include "lib/base/error.h"

bool point_reached(const BinlogPoint *point, const BinlogPoint *goal)
{
    if (!point->pos.file[0] || !goal->pos.file[0])
        return false;
    if (strcmp(point->server_uuid, goal->server_uuid) != 0)
        return point->gtids && goal->gtids && !gtid_set_is_empty(goal->gtids) &&
               gtid_set_covers(point->gtids, goal->gtids);
    /* Suffixes belong to one relay directory; the server's own order holds for any. */
    BinlogPos pos = point->pos;
    pos.suffix = 0;
    return binlog_pos_compare(&pos, &goal->pos) >= 0;
}

char *point_format(const BinlogPoint *point)
{
    g_autofree char *position = *point->pos.file ? binlog_pos_format(&point->pos) : g_strdup("");
    g_autofree char *gtids = point->gtids ? gtid_set_format(point->gtids) : g_strdup("");
    return g_strjoin("\n", position, point->server_uuid, gtids, NULL);
}

bool point_parse(const char *text, BinlogPoint *point, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 3);
    if (g_strv_length(lines) < 3)
        return error_set(error, ERROR_META_CORRUPT, "a stored binlog position is not whole");
    if (!*lines[0])
        return true;
    g_strlcpy(point->server_uuid, lines[1], sizeof point->server_uuid);
    point->gtids = gtid_set_parse(lines[2], error);
    return point->gtids && binlog_pos_parse(lines[0], &point->pos, error);
}
