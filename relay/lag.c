/* relay_lag_seconds. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "relay/store/catalog.h"
#include "relay/store/disk.h"
#include "relay/store/lookup.h"

/* An event starts with it. 0 if it cannot be read. */
static int64_t read_timestamp(const RelayFile *file, uint64_t offset)
{
    g_auto(Descriptor) descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    uint8_t field[4];
    if (descriptor < 0 || pread(descriptor, field, sizeof field, (off_t)offset) != sizeof field)
        return 0;
    return (int64_t)slice_little_endian(slice_of(field, sizeof field));
}

/* Moves to the next event or, if the relay has none, back into its last transaction. */
static const RelayFile *find_witness(Relay *relay, const RelayFile *file, uint64_t *offset)
{
    LOCK_SCOPE(&relay->mutex);
    if (*offset < file->size)
        return file;
    const RelayFile *next = catalog_next_locked(relay, file);
    *offset = next ? BINLOG_FIRST_OFFSET : relay->mark.anchor;
    return next ? next : file;
}

uint64_t relay_lag_seconds(Relay *relay, const BinlogPoint *applied, int64_t source_now_ms)
{
    const RelaySubDir *home = lookup_home(relay, applied);
    const RelayFile *file = home ? catalog_find(relay, home, applied->pos.file) : NULL;
    if (!file)
        return 0;
    uint64_t offset = applied->pos.offset;
    file = find_witness(relay, file, &offset);
    int64_t timestamp = read_timestamp(file, offset);
    int64_t now_ms = clock_now_ms();
    /* Timestamps are rounded down, so the middle of that second is the best guess. */
    int64_t age_ms = timestamp ? source_now_ms - (timestamp * 1000 + 500) : 0;
    LOCK_SCOPE(&relay->mutex);
    age_ms = now_ms - timeline_bound(&relay->timeline, &applied->pos, now_ms - age_ms);
    return (uint64_t)MAX(age_ms, 0) / 1000;
}
