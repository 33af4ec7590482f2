/* Going on with another server of the source's replication group. */
#pragma once
#include "lib/db/replica_status.h"
#include "relay/source/source.h"
#include "relay/store/state.h"

/* Fails with ERROR_RELAY_SOURCE_CHANGED if no other server's GTIDs hold on binlog's server. */
bool succession_check_gtids_shared(const BinlogInfo *binlog, GError **error);
/* Whether binlog's server can take over after gtids, which came from another. A server that is only
 * behind fails with a transient error; one that has diverged does so for a while, and then with
 * ERROR_RELAY_SOURCE_CHANGED. */
bool succession_check(Relay *relay, const BinlogInfo *binlog, const GtidSet *gtids, Cancel *cancel,
                      GError **error);
/* Starts a sub-directory for binlog's server, which is not that of the relay's last file. For
 * the fetcher, or whoever has parked it. */
bool succession_follow(Relay *relay, const BinlogInfo *binlog, Cancel *cancel, GError **error);

/* Sets *promoted: whether the server that ends at end has taken over from the primary of its
 * channel, so that the channel is only left over. That is so if the relay once read that primary,
 * the channel is stopped, and the server is writable and has since logged writes of its own. */
bool succession_is_promoted(Relay *relay, const BinlogPoint *end, const ReplicaStatus *status,
                            const ReplicaChannel *channel, bool *promoted, GError **error);
