#include "relay/store/cursor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/large_buffer.h"
#include "relay/store/tail.h"

enum {
    BUFFER_SIZE = 1 << 20,
    KEPT_BEHIND = 256 << 10,
    FIRST_READ = 16 << 10,
};

struct RelayCursor {
    char *path;
    int descriptor;
    BinlogFormat format;
    uint64_t offset;
    uint8_t *buffer;
    size_t capacity;
    LargeBufferTurn turn;
    const Cancel *cancel;
    uint64_t base; /* the buffer holds the file from base to base + filled */
    size_t filled;
    size_t read_ahead; /* grows, so that a look at a file's first events stays cheap */
};

static bool report_damage(const RelayCursor *cursor, uint64_t offset, const char *cause,
                          GError **error)
{
    return error_set(error, ERROR_RELAY_CORRUPT, "%s is damaged at offset %" PRIu64 ": %s",
                     cursor->path, offset, cause);
}

static void resize(RelayCursor *cursor, size_t capacity)
{
    if (capacity != cursor->capacity)
        cursor->buffer = g_realloc(cursor->buffer, capacity);
    cursor->capacity = capacity;
    large_buffer_release(&cursor->turn, capacity);
}

/* Lets size bytes from the offset on fit in the buffer. */
static void make_room(RelayCursor *cursor, size_t size)
{
    uint64_t offset = cursor->offset;
    if (offset < cursor->base || offset > cursor->base + cursor->filled) {
        cursor->base = offset;
        cursor->filled = 0;
    }
    size_t behind = offset - cursor->base;
    if (behind + size <= cursor->capacity && cursor->capacity == BUFFER_SIZE)
        return;
    size_t dropped = behind - MIN(behind, KEPT_BEHIND);
    cursor->base += dropped;
    cursor->filled -= dropped;
    memmove(cursor->buffer, cursor->buffer + dropped, cursor->filled);
    resize(cursor, MAX(behind - dropped + size, BUFFER_SIZE));
}

static bool fill(RelayCursor *cursor, size_t size, uint64_t limit, GError **error)
{
    if (!large_buffer_reserve(&cursor->turn, size, cursor->cancel, error))
        return false;
    make_room(cursor, size);
    uint64_t needed = cursor->offset + size;
    uint64_t goal = MIN(MIN(needed + cursor->read_ahead, limit), cursor->base + cursor->capacity);
    cursor->read_ahead = MIN(cursor->read_ahead * 2, BUFFER_SIZE);
    for (uint64_t at = cursor->base + cursor->filled; at < needed;) {
        ssize_t got =
            pread(cursor->descriptor, cursor->buffer + cursor->filled, goal - at, (off_t)at);
        if (got < 0)
            return error_set_errno(error, "read %s", cursor->path);
        if (got == 0)
            return report_damage(cursor, at, "the file ends early", error);
        cursor->filled += (size_t)got;
        at += (size_t)got;
    }
    return true;
}

/* The size bytes at the offset, or NULL. */
static const uint8_t *peek(RelayCursor *cursor, size_t size, uint64_t limit, GError **error)
{
    uint64_t offset = cursor->offset;
    if (offset + size > limit) {
        report_damage(cursor, offset, "an event runs past the end", error);
        return NULL;
    }
    bool held = offset >= cursor->base && offset + size <= cursor->base + cursor->filled;
    if (!held && !fill(cursor, size, limit, error))
        return NULL;
    return cursor->buffer + (offset - cursor->base);
}

static bool check_magic(RelayCursor *cursor, GError **error)
{
    const uint8_t *magic = peek(cursor, BINLOG_FIRST_OFFSET, BINLOG_FIRST_OFFSET, error);
    return magic && (memcmp(magic, BINLOG_MAGIC, BINLOG_FIRST_OFFSET) == 0 ||
                     report_damage(cursor, 0, "it is not a binlog", error));
}

RelayCursor *cursor_open(const char *path, GError **error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error_set_errno(error, "open %s", path);
        return NULL;
    }
    g_autoptr(RelayCursor) cursor = g_new0(RelayCursor, 1);
    *cursor =
        (RelayCursor){.path = g_strdup(path), .descriptor = descriptor, .read_ahead = FIRST_READ};
    resize(cursor, BUFFER_SIZE);
    if (!check_magic(cursor, error))
        return NULL;
    cursor->offset = BINLOG_FIRST_OFFSET;
    return g_steal_pointer(&cursor);
}

void cursor_close(RelayCursor *cursor)
{
    if (!cursor)
        return;
    close(cursor->descriptor);
    g_free(cursor->buffer);
    large_buffer_release(&cursor->turn, 0);
    g_free(cursor->path);
    g_free(cursor);
}

void cursor_set_cancel(RelayCursor *cursor, const Cancel *cancel)
{
    cursor->cancel = cancel;
}

uint64_t cursor_offset(const RelayCursor *cursor)
{
    return cursor->offset;
}

void cursor_seek(RelayCursor *cursor, uint64_t offset)
{
    cursor->offset = offset;
}

static bool read_event(RelayCursor *cursor, uint64_t limit, bool verify, Event *event,
                       GError **error)
{
    uint64_t offset = cursor->offset;
    const uint8_t *header = peek(cursor, EVENT_HEADER_SIZE, limit, error);
    if (!header)
        return false;
    uint32_t size = event_size(header);
    const uint8_t *raw = peek(cursor, size, limit, error);
    if (!raw)
        return false;

    g_autoptr(GError) damage = NULL;
    if (!event_parse(slice_of(raw, size), &cursor->format, event, &damage) ||
        (verify && !event_verify_checksum(event, &damage)) ||
        !event_check_offset(event, offset, &damage))
        return report_damage(cursor, offset, damage->message, error);
    if ((offset == BINLOG_FIRST_OFFSET) != (event->type == EVENT_FORMAT_DESCRIPTION))
        return report_damage(cursor, offset, "the format description is out of place", error);
    cursor->offset += size;
    return true;
}

bool cursor_read(RelayCursor *cursor, uint64_t limit, Event *event, GError **error)
{
    return read_event(cursor, limit, false, event, error);
}

bool cursor_read_verified(RelayCursor *cursor, uint64_t limit, Event *event, GError **error)
{
    return read_event(cursor, limit, true, event, error);
}

void cursor_trim(RelayCursor *cursor)
{
    if (cursor->capacity > BUFFER_SIZE) {
        cursor->filled = 0;
        resize(cursor, BUFFER_SIZE);
    }
}
