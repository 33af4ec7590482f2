/* A relay that a worker has kept from an earlier time with the source, which may since have been
 * reset or replaced. No open relay has the directory during these calls. */
#pragma once
#include "relay/relay.h"

/* Empties the relay unless the source's binlog goes on from its end, or is purged past it. Fails,
 * and leaves it, if the source cannot be asked. */
bool leftover_verify(const SourceConfig *source, const char *directory, GError **error);
bool leftover_delete(const char *directory, GError **error);
