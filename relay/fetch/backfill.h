/* Fetches files older than the relay's, beside the running dump.
 * They gather in a directory of their own and move in newest first, so that a crash or a failure
 * at any moment leaves the relay's files without a hole. */
#pragma once
#include "relay/store/state.h"

/* For the holder of the relay's turn (relay/store/state.h): adds the source's files from name up to
 * dir's first. */
bool backfill_from(const RelayClient *client, const RelaySubDir *dir, const char *name,
                   GError **error);
/* Removes what an interrupted back-fill has left. */
bool backfill_discard(const Relay *relay, GError **error);
