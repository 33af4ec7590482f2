/* Fetches a damaged file again. The new copy gathers in a directory of its own, is checked against
 * what is still known of the old one, and then takes its name. */
#pragma once
#include "relay/store/state.h"

/* Whether an error from reading a relay file is one that a new copy would cure. */
bool repair_applies_to(const GError *error);
/* For the fetcher, or whoever has parked it. If it fails, the error tells of the damage too, and is
 * ERROR_RELAY_CORRUPT unless trying again may help. */
bool repair_file(Relay *relay, const RelayFile *file, const GError *damage, Cancel *cancel,
                 GError **error);
/* For a reader that has met damage in that edition of the file: does the same, unless the file has
 * been replaced since. */
bool repair_for_reader(const RelayClient *client, const RelayFile *file, unsigned edition,
                       const GError *damage, GError **error);
/* Removes what an interrupted repair has left. */
bool repair_discard(const Relay *relay, GError **error);
