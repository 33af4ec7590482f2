/* A worker's --relay-dir, and which part of it is which source's.
 * The first source that the worker ever serves has the directory itself, as in DM. Each other has
 * the sub-directory "source-ID". One thread uses it at a time. */
#pragma once
#include "lib/config/source.h"
#include "lib/daemon/assignment.h"

typedef struct RelayDir RelayDir;
/* Creates the directory if need be, and locks it against other workers. */
RelayDir *relay_dir_open(const char *path, GError **error);
void relay_dir_close(RelayDir *dir);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RelayDir, relay_dir_close)

/* That source's directory, which exists and is the same at every call, also after a restart. */
char *relay_dir_for_source(RelayDir *dir, const char *source_id, GError **error);
/* Before the relay in path opens. If it was last served under another generation, another worker
 * may have had the source since, so it is verified against the source, or else emptied. */
bool relay_dir_bind(const char *path, const SourceConfig *source, uint64_t generation,
                    GError **error);
/* Deletes the relays of sources that have been gone for a day. Only those that wanted has may be
 * open. Call it every few minutes, as it also notes which are in use. */
void relay_dir_sweep(RelayDir *dir, const Pb__Assignment *wanted);
