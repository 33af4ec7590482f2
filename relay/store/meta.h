/* A sub-directory's relay.meta: DM's three keys, in TOML, and three of our own. It is written after
 * the binlog is synced, so it never claims more than is durable. */
#pragma once
#include "relay/store/tail.h"

/* How a sub-directory stands to the one before it. */
typedef enum {
    LINK_GAP,   /* transactions may be missing between them; also for the first */
    LINK_GTID,  /* it holds all that its server has beyond the GTIDs of the one before */
    LINK_RESET, /* the same server, but its names and offsets now mean other events */
} RelayLink;

typedef struct {
    char file[BINLOG_NAME_SIZE];
    RelayMark mark;
    RelayLink link;
} RelayMeta;

void relay_meta_clear(RelayMeta *meta);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RelayMeta, relay_meta_clear)

bool relay_meta_exists(const char *directory);
/* Fills *meta, which is zeroed. */
bool relay_meta_read(const char *directory, RelayMeta *meta, GError **error);
bool relay_meta_write(const char *directory, RelayLink link, const char *file,
                      const RelayMark *mark, GError **error);
