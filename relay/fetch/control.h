/* What an operator has a relay do. Callable from any thread. */
#pragma once
#include "lib/config/source.h"
#include "relay/store/duty.h"

/* Does no I/O, and does not wait. Setting the same duty again changes nothing. */
void relay_set_duty(Relay *relay, RelayDuty duty);
/* Waits until the relay does as its duty says, and has it try again if it has failed. Fails with
 * its error if it should fetch and cannot. */
bool relay_settle(Relay *relay, Cancel *cancel, GError **error);

/* Tells it what relay_source_end has just found. That bounds the lag. A dump from another server is
 * ended: after a failover the old one may stay up, and fall silent. Does no I/O. */
void relay_notice_end(Relay *relay, const BinlogPoint *end);
/* Two servers may share a UUID, as clones do and Galera nodes with one server_id. Fails with a
 * passing error if end is of such a twin, with that identity, of the server that was fetched from.
 * The dump is then ended, and the next compares their binlogs. Does no I/O. */
bool relay_check_identity(Relay *relay, const BinlogPoint *end, const char *identity,
                          GError **error);
/* Goes over to the server that is at the source's address now, also while paused. Sets *switched
 * unless it follows that one already. Needs enable-gtid. */
bool relay_switch_server(Relay *relay, Cancel *cancel, bool *switched, GError **error);
