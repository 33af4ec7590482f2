/* Has the product find its connections as it does on TiDB, by rows and not by named locks. The rest
 * of such a target stays MySQL. */
#include "lib/db/abilities.h"
#include "tests/sim/seams/wrap.h"
#include "tests/sim/server/server.h"

REPLACES(server_can);
bool __wrap_server_can(const DbServer *server, Ability ability)
{
    if (server->version == CLUSTER_VERSION &&
        (ability == IS_CLUSTER || ability == HAS_LOCAL_NAMED_LOCKS || ability == DDL_BLOCKS_OTHERS))
        return ability == IS_CLUSTER;
    return __real_server_can(server, ability);
}
