#include "lib/catalog/engine.h"

#include <glib.h>

static bool is_one_of(const char *engine, const char *const *names)
{
    while (*names && g_ascii_strcasecmp(engine ? engine : "innodb", *names) != 0)
        names++;
    return *names != NULL;
}

bool engine_has_snapshots(const char *engine)
{
    return is_one_of(engine, (const char *[]){"innodb", "rocksdb", "tokudb", NULL});
}

/* NDB rolls back, but has only READ COMMITTED. */
bool engine_is_transactional(const char *engine)
{
    return engine_has_snapshots(engine) || is_one_of(engine, (const char *[]){"ndbcluster", NULL});
}

bool engine_holds_rows(const char *engine)
{
    return !is_one_of(engine,
                      (const char *[]){"mrg_myisam", "federated", "blackhole", "spider", NULL});
}
