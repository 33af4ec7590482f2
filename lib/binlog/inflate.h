/* The plain events inside a compressed one: MySQL's transaction payload, or MariaDB's compressed
 * query or rows event. Memory is that of one inner event, however large the transaction. One thread
 * uses an Inflater at a time. */
#pragma once
#include "lib/binlog/event.h"

bool event_is_compressed(const Event *event);

typedef struct Inflater Inflater;
Inflater *inflater_new(void);
void inflater_free(Inflater *inflater);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflater, inflater_free)

/* Drops what was left of the last one. The event's bytes must live until it has been read. */
bool inflater_start(Inflater *inflater, const Event *compressed, GError **error);
/* Sets *found, and *event until the next call. Inner events have no checksum. */
bool inflater_next(Inflater *inflater, Event *event, bool *found, GError **error);
