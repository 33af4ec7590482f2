/* Finds the held file in which a point lies. It asks the source nothing. */
#pragma once
#include "relay/store/state.h"

/* The sub-directory that a position was taken in, if this relay has it: that of its suffix,
 * provided that it is of the position's server. */
const RelaySubDir *lookup_home(Relay *relay, const BinlogPoint *point);
/* True if the server has reset its binlog since the sub-directory of that number. */
bool lookup_was_reset(Relay *relay, const char *server_uuid, uint32_t suffix);
/* The file that holds a position of that server, or NULL. home is as above, or NULL. */
const RelayFile *lookup_position(Relay *relay, const char *server_uuid, const RelaySubDir *home,
                                 const BinlogPos *pos);
/* Sets *file to dir's newest file before which lies nothing beyond gtids, or to NULL. If it fails,
 * *file is the one that it could not read. */
bool lookup_gtids(Relay *relay, const RelaySubDir *dir, const GtidSet *gtids,
                  const RelayFile **file, GError **error);
/* The same among all sub-directories from which a reader can reach the last. NULL also if gtids go
 * beyond the relay's. */
bool lookup_gtids_anywhere(Relay *relay, const GtidSet *gtids, const RelayFile **file,
                           GError **error);
