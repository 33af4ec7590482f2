/* One dump, appended to the relay's last file and the files after it. */
#pragma once
#include "relay/source/source.h"
#include "relay/store/state.h"

/* For the fetcher, with the BinlogInfo of the last file's server. First proves that the source's
 * binlog still holds what the relay does, and fails with ERROR_RELAY_SOURCE_CHANGED if not. Then
 * runs until something fails, leaving all that is published durable if the disk allows. Sets
 * *thrived once it has published or heard a heartbeat. */
void follow_source(Relay *relay, const BinlogInfo *binlog, uint32_t server_id, bool *thrived,
                   GError **error);
