#include "relay/fetch/feed.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/db/dump.h"
#include "lib/db/identity.h"
#include "relay/source/names.h"
#include "relay/store/tail.h"

enum {
    TYPE_AT = 4,
    LOG_POS_AT = 13,
    FLAGS_AT = 17,
    CREATED_AT = EVENT_HEADER_SIZE + 52,
    CREATED_SIZE = 4,
    CANNOT_READ_BINLOG = 1236,
};

struct DumpFeed {
    Db *db;
    char *identity;
    DbDump *dump;
    BinlogFormat format;
    char file[BINLOG_NAME_SIZE]; /* empty until the source names it, in a dump by GTID */
    uint64_t offset;
    bool rotated;
};

static DumpFeed *feed_start(const SourceConfig *source, const char *server_uuid,
                            const DbDumpRequest *request, Cancel *cancel, GError **error)
{
    g_autoptr(DumpFeed) feed = g_new0(DumpFeed, 1);
    g_strlcpy(feed->file, request->file ? request->file : "", sizeof feed->file);
    feed->offset = request->offset;
    feed->db = source_connect(source, server_uuid, cancel, error);
    feed->identity = feed->db ? db_server_identity(feed->db, error) : NULL;
    feed->dump = feed->identity ? db_dump_start(feed->db, request, error) : NULL;
    return feed->dump ? g_steal_pointer(&feed) : NULL;
}

DumpFeed *feed_open(const SourceConfig *source, const char *server_uuid, uint32_t server_id,
                    const char *file, uint64_t offset, Cancel *cancel, GError **error)
{
    DbDumpRequest request = {.server_id = server_id, .file = file, .offset = (uint32_t)offset};
    return feed_start(source, server_uuid, &request, cancel, error);
}

void feed_close(DumpFeed *feed)
{
    if (!feed)
        return;
    db_dump_free(feed->dump);
    db_close(feed->db);
    g_free(feed->identity);
    g_free(feed);
}

const char *feed_identity(const DumpFeed *feed)
{
    return feed->identity;
}

const char *feed_file(const DumpFeed *feed)
{
    return feed->file;
}

uint64_t feed_offset(const DumpFeed *feed)
{
    return feed->offset;
}

bool feed_has_rotated(const DumpFeed *feed)
{
    return feed->rotated;
}

/* An artificial rotation names the file that follows. No format description covers it, and servers
 * differ on whether it has a checksum, so it has one if one matches. */
static bool read_announcement(Slice raw, char file[BINLOG_NAME_SIZE], GError **error)
{
    BinlogFormat format = {.checksums = true};
    Event event;
    if (!event_parse(raw, &format, &event, NULL) || !event_verify_checksum(&event, NULL)) {
        format.checksums = false;
        if (!event_parse(raw, &format, &event, error))
            return false;
    }
    RotateEvent rotate;
    return event_decode_rotate(&event, &rotate, error) &&
           binlog_name_read(rotate.file, file, error);
}

static bool read_stored_event(DumpFeed *feed, Slice raw, Event *event, GError **error)
{
    if (!event_parse(raw, &feed->format, event, error))
        return false;
    if (event->type == EVENT_FORMAT_DESCRIPTION && feed->offset > BINLOG_FIRST_OFFSET)
        return true;
    if (!event_verify_checksum(event, error) || !event_check_offset(event, feed->offset, error))
        return false;
    feed->offset += raw.size;
    feed->rotated = event->type == EVENT_ROTATE;
    return true;
}

/* Sets *step unless the event is the dump's own chatter. */
static bool interpret(DumpFeed *feed, Slice raw, Event *event, FeedStep *step, GError **error)
{
    if (raw.size < EVENT_HEADER_SIZE)
        return error_set(error, ERROR_BINLOG_CORRUPT, "an event has only %zu bytes", raw.size);
    uint8_t type = raw.data[TYPE_AT];
    if (type == EVENT_HEARTBEAT || type == EVENT_HEARTBEAT_V2) {
        *step = FEED_HEARTBEAT;
    } else if (type == EVENT_ROTATE && (raw.data[FLAGS_AT] & EVENT_FLAG_ARTIFICIAL)) {
        char file[BINLOG_NAME_SIZE];
        if (!read_announcement(raw, file, error))
            return false;
        if (!g_str_equal(file, feed->file) || feed->format.server_version != 0) {
            g_strlcpy(feed->file, file, sizeof feed->file);
            feed->offset = BINLOG_FIRST_OFFSET;
            *step = FEED_NEXT_FILE;
        }
    } else if (type != EVENT_MARIADB_START_ENCRYPTION ||
               slice_little_endian(slice_of(raw.data + LOG_POS_AT, 4)) != 0) {
        *step = FEED_EVENT;
        return read_stored_event(feed, raw, event, error);
    }
    return true;
}

FeedStep feed_next(DumpFeed *feed, Event *event, GError **error)
{
    FeedStep step = FEED_FAILED;
    while (step == FEED_FAILED) {
        Slice raw;
        switch (db_dump_next(feed->dump, &raw, error)) {
        case DB_DUMP_FAILED:
            if (error && error_is(*error, ERROR_DB_REFUSED) && !feed_is_refusal(*error))
                error_set_hint(error, RELAY_HINT_PRIVILEGES);
            return FEED_FAILED;
        case DB_DUMP_END:
            error_report(error, ERROR_DB_CONNECTION, "the source has ended the binlog dump");
            return FEED_FAILED;
        case DB_DUMP_DRAINED:
            return FEED_DRAINED;
        case DB_DUMP_EVENT:
            if (!interpret(feed, raw, event, &step, error)) {
                g_prefix_error(error, "the source's %s at offset %" PRIu64 ": ", feed->file,
                               feed->offset);
                return FEED_FAILED;
            }
        }
    }
    return step;
}

FeedStep feed_await(DumpFeed *feed, Event *event, GError **error)
{
    FeedStep step = FEED_DRAINED;
    while (step == FEED_DRAINED || step == FEED_HEARTBEAT)
        step = feed_next(feed, event, error);
    return step;
}

bool feed_same_description(const Event *a, const Event *b)
{
    const size_t rest_at = CREATED_AT + CREATED_SIZE;
    const uint8_t *first = a->raw.data;
    const uint8_t *second = b->raw.data;
    size_t size = a->raw.size;
    return size == b->raw.size && size >= rest_at + EVENT_CHECKSUM_SIZE &&
           memcmp(first, second, LOG_POS_AT) == 0 &&
           memcmp(first + EVENT_HEADER_SIZE, second + EVENT_HEADER_SIZE,
                  CREATED_AT - EVENT_HEADER_SIZE) == 0 &&
           memcmp(first + rest_at, second + rest_at, size - rest_at - EVENT_CHECKSUM_SIZE) == 0;
}

bool feed_is_refusal(const GError *error)
{
    return error_server_code(error) == CANNOT_READ_BINLOG;
}

bool feed_locate(const SourceConfig *source, const BinlogInfo *binlog, const GtidSet *gtids,
                 Cancel *cancel, char file[BINLOG_NAME_SIZE], GError **error)
{
    if (!source_check_gtid_form(binlog->mariadb, gtids, error))
        return false;
    g_autofree char *text = gtid_set_format(gtids);
    g_autoptr(GBytes) encoded = binlog->mariadb ? NULL : gtid_set_encode(gtids);
    DbDumpRequest request = {
        .offset = BINLOG_FIRST_OFFSET,
        .gtids = encoded ? slice_of(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded))
                         : slice_of_string(text),
    };
    g_autoptr(DumpFeed) feed = feed_start(source, binlog->end.server_uuid, &request, cancel, error);
    if (!feed)
        return false;

    g_autoptr(GError) failure = NULL;
    Event event;
    if (feed_await(feed, &event, &failure) != FEED_FAILED)
        return binlog_name_read(slice_of_string(feed->file), file, error);
    if (!feed_is_refusal(failure))
        return error_move(error, &failure);
    error_report(error, ERROR_RELAY_POSITION, "the source cannot go on from GTID set \"%s\": %s",
                 text, failure->message);
    return error_set_hint(error, RELAY_HINT_START_OVER);
}
