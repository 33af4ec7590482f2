/* The connections of a cluster (IS_CLUSTER), on whichever of its nodes they are.
 *
 * An ID alone may come to mean another client after a node restarts. So a connection is named by a
 * token, "ID HOST:PORT", which adds the address that the node sees it come from. Without PROCESS,
 * an account finds only its own connections. One thread uses a Db. */
#pragma once
#include "lib/db/db.h"

typedef enum {
    PEER_GONE,
    PEER_IDLE,
    PEER_WORKING,
} PeerState;

/* db's own token, which db owns. */
const char *db_cluster_token(Db *db, GError **error);
/* Text that is no token names a connection that is gone. */
bool db_cluster_find(Db *db, const char *token, PeerState *state, GError **error);
/* Asks for the end of that connection, if it is there; with patient, only if it is idle. *state is
 * how it was found. */
bool db_cluster_end(Db *db, const char *token, bool patient, PeerState *state, GError **error);

/* Pure. Sets *host to a part of token. */
bool db_cluster_parse_token(const char *token, uint64_t *id, const char **host);
