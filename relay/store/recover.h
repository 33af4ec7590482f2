/* Finds how much of the newest relay file can be trusted after a crash. */
#pragma once
#include "relay/store/meta.h"

/* Cuts the meta's file after its last whole, undamaged transaction, and moves the meta there, in
 * memory and on disk. Reads from the meta's anchor on, unless the file is damaged before the meta's
 * position or missing. What is cut is fetched again. */
bool recover_file(const char *directory, RelayMeta *meta, GError **error);
