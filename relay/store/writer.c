#include "relay/store/writer.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "relay/store/disk.h"

enum {
    BUFFER_SIZE = 256 << 10
};

struct RelayWriter {
    char *path;
    int descriptor;
    Tail tail;
    uint64_t written;
    size_t buffered;
    uint8_t buffer[BUFFER_SIZE];
};

bool writer_create_file(const char *directory, const char *name, GError **error)
{
    return disk_replace(directory, name, slice_of(BINLOG_MAGIC, BINLOG_FIRST_OFFSET), error);
}

static bool cut_to_mark(RelayWriter *writer, GError **error)
{
    writer->written = writer->tail.mark.end;
    return ftruncate(writer->descriptor, (off_t)writer->written) == 0 ||
           error_set_errno(error, "truncate %s", writer->path);
}

RelayWriter *writer_open(const char *directory, const char *name, const RelayMark *mark,
                         GError **error)
{
    g_autoptr(RelayWriter) writer = g_new0(RelayWriter, 1);
    writer->path = g_build_filename(directory, name, NULL);
    writer->descriptor = open(writer->path, O_WRONLY | O_CLOEXEC);
    if (writer->descriptor < 0) {
        error_set_errno(error, "open %s", writer->path);
        return NULL;
    }
    tail_start(&writer->tail, mark);
    return cut_to_mark(writer, error) ? g_steal_pointer(&writer) : NULL;
}

void writer_close(RelayWriter *writer)
{
    if (!writer)
        return;
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    tail_clear(&writer->tail);
    g_free(writer->path);
    g_free(writer);
}

const RelayMark *writer_mark(const RelayWriter *writer)
{
    return &writer->tail.mark;
}

bool writer_has_room(const RelayWriter *writer, const Event *event)
{
    return event->raw.size <= BUFFER_SIZE - writer->buffered;
}

static bool write_out(RelayWriter *writer, Slice bytes, GError **error)
{
    if (!disk_write(writer->descriptor, writer->path, bytes, writer->written, error))
        return false;
    writer->written += bytes.size;
    fault_point("relay-written");
    return true;
}

bool writer_flush(RelayWriter *writer, GError **error)
{
    if (writer->buffered == 0)
        return true;
    if (!write_out(writer, slice_of(writer->buffer, writer->buffered), error))
        return false;
    writer->buffered = 0;
    return true;
}

bool writer_append(RelayWriter *writer, const Event *event, GError **error)
{
    if (!writer_has_room(writer, event) && !writer_flush(writer, error))
        return false;
    if (writer_has_room(writer, event)) {
        memcpy(writer->buffer + writer->buffered, event->raw.data, event->raw.size);
        writer->buffered += event->raw.size;
    } else if (!write_out(writer, event->raw, error)) {
        return false;
    }
    return tail_advance(&writer->tail, event, error);
}

bool writer_sync(RelayWriter *writer, GError **error)
{
    return writer_flush(writer, error) &&
           (fdatasync(writer->descriptor) == 0 || error_set_errno(error, "sync %s", writer->path));
}

bool writer_finish(RelayWriter *writer, GError **error)
{
    return writer_flush(writer, error) && cut_to_mark(writer, error) && writer_sync(writer, error);
}
