/* A dump as the events of the source's files, each checked for its checksum and its place. One
 * thread uses a feed. Files are always dumped whole and by position. GTIDs only choose the first
 * file, so a relay file has no holes, and can serve any reader whatever GTIDs the one before it
 * had. */
#pragma once
#include "lib/binlog/event.h"
#include "relay/source/source.h"

typedef struct DumpFeed DumpFeed;

/* server_id is as for DbDumpRequest. offset is below 4 GiB. */
DumpFeed *feed_open(const SourceConfig *source, const char *server_uuid, uint32_t server_id,
                    const char *file, uint64_t offset, Cancel *cancel, GError **error);
void feed_close(DumpFeed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DumpFeed, feed_close)

typedef enum {
    FEED_FAILED,
    FEED_EVENT, /* a file's format description comes first, even if the dump starts past it */
    FEED_NEXT_FILE,
    FEED_DRAINED,   /* all that has arrived is read; the next call waits for more */
    FEED_HEARTBEAT, /* the source has been idle for a while */
} FeedStep;

/* With FEED_EVENT sets *event, until the next call. The end of the dump is a lost connection. */
FeedStep feed_next(DumpFeed *feed, Event *event, GError **error);
/* The next step that is FEED_EVENT, FEED_NEXT_FILE or FEED_FAILED. */
FeedStep feed_await(DumpFeed *feed, Event *event, GError **error);
/* The file that events now belong to. */
const char *feed_file(const DumpFeed *feed);
/* Where in it the next event begins. */
uint64_t feed_offset(const DumpFeed *feed);
/* db_server_identity of the server that sends it. */
const char *feed_identity(const DumpFeed *feed);
/* True if the last event was a rotation. */
bool feed_has_rotated(const DumpFeed *feed);

/* True if the source has answered that it cannot read its binlog there. */
bool feed_is_refusal(const GError *error);
/* Whether two format descriptions open the same file. A dump alters some of their fields. */
bool feed_same_description(const Event *a, const Event *b);

/* Asks the source for the file that holds the first transaction beyond gtids. Fails with
 * ERROR_RELAY_POSITION if one beyond them is purged, or they have some that it should have too. */
bool feed_locate(const SourceConfig *source, const BinlogInfo *binlog, const GtidSet *gtids,
                 Cancel *cancel, char file[BINLOG_NAME_SIZE], GError **error);
