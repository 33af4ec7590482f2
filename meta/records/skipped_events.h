/* The changes to rows that operators have skipped or replaced, kept on the target so that a check
 * can tell why those rows differ. Only the start of a long run is kept. */
#pragma once
#include "lib/binlog/position.h"
#include "meta/records/kept.h"

/* Adds to writes what keeps an event of the transaction at position, if
 * it is worth keeping. The table maps must be offered too. *kept counts within the transaction. */
void skipped_events_keep(const Meta *meta, const BinlogPos *position, const Event *event,
                         uint64_t *kept, MetaWrites *writes);

typedef bool (*SkippedEventVisitor)(void *data, const char *position, const Event *event,
                                    GError **error);
/* Visits the events of the latest transactions, oldest first. */
bool skipped_events_read(const Meta *meta, Db *db, SkippedEventVisitor visit, void *data,
                         GError **error);
