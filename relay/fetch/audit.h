/* Proves that the source's binlog still holds what the relay does.
 * A reset gives the same names another format description, and a tail lost in a crash gives the
 * same offsets other events, so those two are compared: a file's first event and its last ones. */
#pragma once
#include "relay/fetch/feed.h"
#include "relay/store/state.h"

/* Reads the file's format description from feed. These fail with ERROR_RELAY_SOURCE_CHANGED if the
 * source differs. */
bool audit_description(DumpFeed *feed, const RelayFile *file, uint64_t size, GError **error);
/* Reads a feed that was opened at the mark's anchor, up to the mark's end. */
bool audit_tail(DumpFeed *feed, const RelayFile *file, const RelayMark *mark, GError **error);
/* Reports such a difference. Returns false. */
bool audit_report(const RelayFile *file, const char *difference, GError **error);

/* Audits the last file on a dump of its own: true if the source answers, and not as it should.
 * A running dump can outlive a reset, and wait in silence at the old file's end. */
bool audit_raises_doubt(Relay *relay, Cancel *cancel);
