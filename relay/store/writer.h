/* Appends events to one relay file through a buffer. One thread uses a writer. */
#pragma once
#include "relay/store/tail.h"

typedef struct RelayWriter RelayWriter;

/* Makes a durable file without events, replacing any of that name. */
bool writer_create_file(const char *directory, const char *name, GError **error);

/* Cuts the file back to mark, and goes on from there. */
RelayWriter *writer_open(const char *directory, const char *name, const RelayMark *mark,
                         GError **error);
/* Drops what is not flushed. */
void writer_close(RelayWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RelayWriter, writer_close)

/* Of all that was appended. The file holds it after a flush. */
const RelayMark *writer_mark(const RelayWriter *writer);
/* False if appending the event would flush. */
bool writer_has_room(const RelayWriter *writer, const Event *event);
bool writer_append(RelayWriter *writer, const Event *event, GError **error);
bool writer_flush(RelayWriter *writer, GError **error);
/* Flushes, and makes the file durable. */
bool writer_sync(RelayWriter *writer, GError **error);
/* Syncs, leaving out a transaction that has not ended. Nothing is appended afterwards. */
bool writer_finish(RelayWriter *writer, GError **error);
