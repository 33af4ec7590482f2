/* The order of points, which may be of different servers of one group. */
#pragma once
#include "lib/binlog/position.h"

/* Whether all that comes before goal also comes before point. False if either is zeroed. */
bool point_reached(const BinlogPoint *point, const BinlogPoint *goal);

/* Three lines, which are stored: the position, the server's UUID and the GTIDs. */
char *point_format(const BinlogPoint *point);
/* Fills *point, which is zeroed. */
bool point_parse(const char *text, BinlogPoint *point, GError **error);
