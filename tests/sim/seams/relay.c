/* The relay. What the product holds as a Relay is the source's Binlog, so it never lags. */
#include "lib/base/error.h"
#include "relay/read/reader.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/seams/wrap.h"
#include "tests/sim/server/binlog.h"

struct RelayReader {
    const Binlog *binlog;
    Cancel *cancel;
    BinlogPoint start;
    BinlogPos position;
    bool woken;
};

static BinlogPoint point_at(const Binlog *binlog, uint64_t offset)
{
    const char *gtids = binlog_gtids_before(binlog, offset);
    if (!gtids)
        fail("the relay is asked for offset %" G_GUINT64_FORMAT ", where no transaction starts",
             offset);
    BinlogPoint point = {.pos = {1, BINLOG_FILE, offset}, .gtids = gtid_set_parse(gtids, NULL)};
    g_strlcpy(point.server_uuid, binlog->server->uuid, sizeof point.server_uuid);
    return point;
}

REPLACES(relay_status);
void __wrap_relay_status(Relay *relay, RelayStatus *status)
{
    const Binlog *binlog = (Binlog *)relay;
    status->sub_dir = g_strconcat(binlog->server->uuid, ".000001", NULL);
    status->end = point_at(binlog, binlog->size);
}

static void wake_readers(void *reader)
{
    fiber_wake(((RelayReader *)reader)->binlog);
}

REPLACES(relay_reader_open);
RelayReader *__wrap_relay_reader_open(Relay *relay, const BinlogPoint *start, Cancel *cancel,
                                      GError **error)
{
    if (!cancel_check(cancel, error))
        return NULL;
    RelayReader *reader = g_new0(RelayReader, 1);
    reader->binlog = (Binlog *)relay;
    reader->cancel = cancel;
    reader->start = point_at(reader->binlog, start->pos.offset);
    reader->position = reader->start.pos;
    cancel_watch(cancel, wake_readers, reader);
    return reader;
}

REPLACES(relay_reader_close);
void __wrap_relay_reader_close(RelayReader *reader)
{
    if (!reader)
        return;
    cancel_unwatch(reader->cancel, reader);
    binlog_point_clear(&reader->start);
    g_free(reader);
}

REPLACES(relay_reader_start);
const BinlogPoint *__wrap_relay_reader_start(const RelayReader *reader)
{
    return &reader->start;
}

REPLACES(relay_reader_position);
const BinlogPos *__wrap_relay_reader_position(const RelayReader *reader)
{
    return &reader->position;
}

REPLACES(relay_reader_server_uuid);
const char *__wrap_relay_reader_server_uuid(const RelayReader *reader)
{
    return reader->binlog->server->uuid;
}

REPLACES(relay_reader_file_created);
bool __wrap_relay_reader_file_created(G_GNUC_UNUSED const RelayReader *reader, uint32_t *created,
                                      G_GNUC_UNUSED GError **error)
{
    *created = BINLOG_CREATED;
    return true;
}

REPLACES(relay_reader_seek);
void __wrap_relay_reader_seek(RelayReader *reader, uint64_t offset)
{
    reader->position.offset = offset;
}

REPLACES(relay_reader_next);
bool __wrap_relay_reader_next(RelayReader *reader, Event *event, bool *found, GError **error)
{
    *found = reader->position.offset < reader->binlog->size;
    if (!*found)
        return true;
    const uint8_t *start = reader->binlog->bytes + reader->position.offset;
    reader->position.offset += event_size(start);
    return event_parse(slice_of(start, event_size(start)), &(BinlogFormat){.server_version = 80400},
                       event, error);
}

REPLACES(relay_reader_wait);
bool __wrap_relay_reader_wait(RelayReader *reader, int64_t timeout_ms, GError **error)
{
    int64_t deadline_us = fiber_now_us() + timeout_ms * MILLISECOND;
    while (!cancel_fired(reader->cancel) && reader->position.offset == reader->binlog->size &&
           !reader->woken && fiber_wait(reader->binlog, deadline_us))
        continue;
    reader->woken = false;
    return cancel_check(reader->cancel, error);
}

REPLACES(relay_reader_wake);
void __wrap_relay_reader_wake(RelayReader *reader)
{
    reader->woken = true;
    wake_readers(reader);
}
