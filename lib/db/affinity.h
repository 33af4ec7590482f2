/* Keeps all connections of a DbConfig on one server, where its address balances over several. The
 * first chooses: a server that is no replica, if it meets one. The others follow as long as the
 * address leads there at all, and then choose anew, as after a failover. Callable from any thread.
 */
#pragma once
#include "lib/db/db.h"

typedef struct DbAffinity DbAffinity;
DbAffinity *db_affinity_new(void);
void db_affinity_free(DbAffinity *affinity);

/* What db_connect does for a config that has an affinity. */
Db *db_affinity_connect(const DbConfig *config, Cancel *cancel, GError **error);
/* Has the config's later connections follow db. Does nothing if it has no affinity. */
bool db_affinity_adopt(const DbConfig *config, Db *db, GError **error);
