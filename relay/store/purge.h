/* Deletes a relay's oldest files. It never deletes the newest, nor one at or after an open reader
 * or a stated need. Callable from any thread. */
#pragma once
#include "lib/config/source.h"
#include "relay/store/duty.h"

/* The relay is kept from point on; all of it, if the point is zeroed or is not in the relay. */
typedef struct {
    BinlogPoint point;
    char *reason; /* as "task test needs it" */
} RelayNeed;

/* An empty array of RelayNeed, which owns their fields. */
GArray *relay_needs_new(void);

/* Zeroed for all that is not needed. */
typedef struct {
    const char *before_file; /* only files before this one, which must be in the relay */
    const char *sub_dir;     /* that file's, by name or number; NULL for the newest */
    int64_t written_before;  /* only files last written before this Unix time */
    /* The oldest file that is needed counts as written now. That keeps it and all after it for a
     * while once the need has passed, also across restarts. */
    bool renews_needed;
} PurgeScope;

typedef struct {
    unsigned files;
    uint64_t bytes;
    char *kept; /* the first file in scope that had to stay, and why; NULL if none had to */
} PurgeOutcome;

/* Fills *outcome, which is zeroed. */
bool relay_purge(Relay *relay, const PurgeScope *scope, const GArray *needs, Cancel *cancel,
                 PurgeOutcome *outcome, GError **error);
void purge_outcome_clear(PurgeOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PurgeOutcome, purge_outcome_clear)

/* What its file system has left for it. */
bool relay_free_bytes(const Relay *relay, uint64_t *bytes, GError **error);
