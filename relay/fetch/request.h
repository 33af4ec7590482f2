/* Gets the relay to hold the file in which a reader starts.
 *
 * A position with a suffix was taken from a relay, so it means what that relay held, and is served
 * from disk even while the source is away. Any other start means the source's binlog as it is now,
 * and waits until the relay is known to agree with that.
 *
 * A relay that can go no further, because its next file is purged or the source is not what it was,
 * starts a new sub-directory for a reader whose start the source does have. Readers of the old one
 * stop at its end. A request that fails changes nothing. */
#pragma once
#include "relay/store/state.h"

typedef struct {
    const RelayFile *file;
    bool by_position;
    /* By GTID: the source had this much of the file. 0 if the relay holds enough already. */
    uint64_t source_size;
} StartFile;

/* If it fails, found->file is NULL or the file that it could not read. */
bool request_start_file(const RelayClient *client, const BinlogPoint *start, StartFile *found,
                        GError **error);
