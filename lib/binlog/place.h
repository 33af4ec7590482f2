/* Where pause-task --at stops. Pure. */
#pragma once
#include "lib/binlog/position.h"

/* Takes FILE:POS, a GTID or a GTID set. Fills *place, which is zeroed, as for SyncerRun.until. */
bool place_parse(const char *text, BinlogPoint *place, GError **error);
