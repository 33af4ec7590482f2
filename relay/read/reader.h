/* Reads a relay's events in order, across files. One thread uses a reader, but any may call
 * relay_reader_wake. Each event's checksum is verified the first time that it is read, and a
 * damaged file is fetched again. No file is purged at or after an open reader. */
#pragma once
#include "lib/binlog/event.h"
#include "relay/relay.h"

typedef struct RelayReader RelayReader;

/* Starts at a transaction boundary, given by position, by GTID set or by both. Has the relay fetch
 * whatever it lacks from there on, retrying it if it had stopped, and waits until it has that
 * point. The position is used if it is of the server that the relay follows, or of no stated
 * server; otherwise the reader starts at the first transaction that is not in the set. Fails with
 * the relay's error if it cannot get there now, with ERROR_RELAY_POSITION if the point is purged,
 * past the source's end or inside a transaction, and with ERROR_RELAY_SOURCE_CHANGED if it is
 * another server's and there are no GTIDs. cancel outlives the reader. */
RelayReader *relay_reader_open(Relay *relay, const BinlogPoint *start, Cancel *cancel,
                               GError **error);
void relay_reader_close(RelayReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RelayReader, relay_reader_close)

/* The start, with all of its fields filled in. A GTID set that was not given is read from the file.
 */
const BinlogPoint *relay_reader_start(const RelayReader *reader);

/* Waits only for the repair of a file. Sets *found, and *event until the next call on the reader.
 * Every stored event is returned, format descriptions and rotations too, with one exception: a
 * transaction that is in the start's GTID set, or was read before the source changed servers, is
 * passed over, and only its last event comes, as a filler of type EVENT_IGNORABLE. */
bool relay_reader_next(RelayReader *reader, Event *event, bool *found, GError **error);
/* The end of the last event, in the file that holds it, with the true 64-bit offset. */
const BinlogPos *relay_reader_position(const RelayReader *reader);
/* The server that wrote that file. */
const char *relay_reader_server_uuid(const RelayReader *reader);
/* When the server began that file, by its clock: what tells it from one of its name after a reset.
 * Sets *created to 0 if the file has no event yet. */
bool relay_reader_file_created(const RelayReader *reader, uint32_t *created, GError **error);
/* Moves to an event boundary that it has already visited in the current file. Does no I/O when
 * that is still in its buffer, as the start of a small transaction just read always is. Of the
 * starts of fillers, only that of the last one counts as visited. */
void relay_reader_seek(RelayReader *reader, uint64_t offset);

/* Waits until there is an event to read, the time is up or relay_reader_wake is called. Fails if
 * cancelled, or if all is read and the relay has stopped for an error that is not transient. */
bool relay_reader_wait(RelayReader *reader, int64_t timeout_ms, GError **error);
void relay_reader_wake(RelayReader *reader);
