/* The place in a source's binlog that goes with a time. */
#pragma once
#include "relay/relay.h"

/* Fills *start, which is zeroed, with the start of the first transaction committed at or after that
 * Unix time, or with the binlog's end if there is none yet. ERROR_RELAY_POSITION if the time is
 * still to come, or if files that may hold later transactions are purged. */
bool start_time_find(const SourceConfig *source, Relay *relay, int64_t time, Cancel *cancel,
                     BinlogPoint *start, GError **error);
