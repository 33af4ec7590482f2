/* Reads the events of one relay file through a buffer. One thread uses a cursor. It never reads
 * past the limit that it is given, so the file may change beyond that. Damage is
 * ERROR_RELAY_CORRUPT. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/binlog/event.h"

typedef struct RelayCursor RelayCursor;

/* Starts before the format description, which must be read before any seek. */
RelayCursor *cursor_open(const char *path, GError **error);
void cursor_close(RelayCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RelayCursor, cursor_close)

/* A read of a large event waits for its turn; see lib/base/large_buffer.h. cancel ends that wait,
 * and outlives the cursor. */
void cursor_set_cancel(RelayCursor *cursor, const Cancel *cancel);

uint64_t cursor_offset(const RelayCursor *cursor);
/* The last 256 KiB before the offset can be read again without I/O. */
void cursor_seek(RelayCursor *cursor, uint64_t offset);
/* Sets *event until the next read or trim. The event must end by limit. */
bool cursor_read(RelayCursor *cursor, uint64_t limit, Event *event, GError **error);
/* The same, verifying the checksum. */
bool cursor_read_verified(RelayCursor *cursor, uint64_t limit, Event *event, GError **error);
/* Gives back the memory that a huge event took. */
void cursor_trim(RelayCursor *cursor);
