#include "relay/store/recover.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "relay/store/cursor.h"
#include "relay/store/writer.h"

/* Advances tail over events until limit or the first damage. Fails only if it cannot read. */
static bool scan(RelayCursor *cursor, uint64_t limit, Tail *tail, GError **error)
{
    g_autoptr(GError) stop = NULL;
    Event event;
    cursor_seek(cursor, tail->offset);
    while (tail->offset < limit && cursor_read_verified(cursor, limit, &event, &stop) &&
           tail_advance(tail, &event, &stop))
        continue;
    return !error_is(stop, ERROR_IO) || error_move(error, &stop);
}

static bool ends_at_mark(RelayCursor *cursor, const RelayMark *mark)
{
    Event event;
    cursor_seek(cursor, mark->anchor);
    while (cursor_offset(cursor) < mark->end)
        if (!cursor_read_verified(cursor, mark->end, &event, NULL))
            return false;
    return true;
}

/* tail starts at the beginning of the file, and stays there if nothing in it is good. */
static bool find_end(const char *path, uint64_t size, const RelayMark *durable, Tail *tail,
                     GError **error)
{
    g_autoptr(GError) damage = NULL;
    g_autoptr(RelayCursor) cursor = cursor_open(path, &damage);
    Event description;
    if (!cursor || !cursor_read_verified(cursor, size, &description, &damage))
        return !error_is(damage, ERROR_IO) || error_move(error, &damage);

    /* Without checksums, a page that a power loss never wrote looks like any row data. */
    uint64_t limit = description.format.checksums ? size : MIN(size, durable->end);
    if (size >= durable->end && ends_at_mark(cursor, durable))
        tail_start(tail, durable);
    return scan(cursor, limit, tail, error);
}

bool recover_file(const char *directory, RelayMeta *meta, GError **error)
{
    g_autofree char *path = g_build_filename(directory, meta->file, NULL);
    struct stat status;
    uint64_t size = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;

    /* The meta's GTIDs are not those of the file's start, which its own first events give. */
    RelayMark empty =
        relay_mark_of_new_file(meta->mark.end == BINLOG_FIRST_OFFSET ? meta->mark.gtids : NULL);
    g_auto(Tail) tail = {0};
    tail_start(&tail, &empty);
    if (size > BINLOG_FIRST_OFFSET && !find_end(path, size, &meta->mark, &tail, error))
        return false;
    if (tail.mark.end == size && size == meta->mark.end && size > BINLOG_FIRST_OFFSET)
        return true;

    if (tail.mark.end < MAX(size, meta->mark.end))
        log_warn("relay: cutting %s from %" PRIu64 " to %" PRIu64
                 " bytes; the rest is fetched again",
                 path, size, tail.mark.end);
    if (tail.mark.end == BINLOG_FIRST_OFFSET && !writer_create_file(directory, meta->file, error))
        return false;
    relay_mark_copy(&meta->mark, &tail.mark);
    g_autoptr(RelayWriter) writer = writer_open(directory, meta->file, &meta->mark, error);
    if (!writer || !writer_finish(writer, error))
        return false;
    /* The old meta leads to the same place, and only an open relay can purge to make room. */
    g_autoptr(GError) failure = NULL;
    return relay_meta_write(directory, meta->link, meta->file, &meta->mark, &failure) ||
           error_is(failure, ERROR_DISK_FULL) || error_move(error, &failure);
}
