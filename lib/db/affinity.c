#include "lib/db/affinity.h"

#include "lib/base/lock.h"
#include "lib/db/connection.h"
#include "lib/db/identity.h"
#include "lib/db/replica_status.h"

enum {
    CANDIDATES = 6
};

/* The best first. */
typedef enum {
    RANK_PRIMARY,
    RANK_WRITABLE_REPLICA, /* also one of several primaries */
    RANK_REPLICA,
} Rank;

struct DbAffinity {
    pthread_mutex_t mutex;
    char *identity; /* NULL before the first connection */
};

DbAffinity *db_affinity_new(void)
{
    DbAffinity *affinity = g_new0(DbAffinity, 1);
    pthread_mutex_init(&affinity->mutex, NULL);
    return affinity;
}

void db_affinity_free(DbAffinity *affinity)
{
    pthread_mutex_destroy(&affinity->mutex);
    g_free(affinity->identity);
    g_free(affinity);
}

static char *copy_identity(DbAffinity *affinity)
{
    LOCK_SCOPE(&affinity->mutex);
    return g_strdup(affinity->identity);
}

/* False if another thread has chosen another server since the identity was `before`. */
static bool settle_on(DbAffinity *affinity, const char *before, const char *chosen)
{
    LOCK_SCOPE(&affinity->mutex);
    if (g_strcmp0(affinity->identity, before) != 0)
        return g_str_equal(affinity->identity, chosen);
    g_free(affinity->identity);
    affinity->identity = g_strdup(chosen);
    return true;
}

/* Text that sorts the better server first. Identities break ties, so that programs which choose
 * apart from each other mostly agree. */
static char *rank_server(Db *db, Rank *rank, GError **error)
{
    g_autofree char *identity = db_server_identity(db, error);
    g_autoptr(ReplicaStatus) status = identity ? replica_status_read(db, error) : NULL;
    if (!status)
        return NULL;
    bool replica = status->channels->len > 0 || status->unseen || status->galera_nodes > 1;
    *rank = !replica ? RANK_PRIMARY : status->read_only ? RANK_REPLICA : RANK_WRITABLE_REPLICA;
    return g_strdup_printf("%d %s", *rank, identity);
}

static Db *choose(const DbConfig *config, Cancel *cancel, GError **error)
{
    g_autoptr(Db) best = NULL;
    g_autofree char *best_order = NULL;
    Rank rank = RANK_REPLICA;
    for (unsigned i = 0; i < CANDIDATES && rank != RANK_PRIMARY; i++) {
        /* One will do, even if the account is allowed no second connection. */
        GError **failure = best ? NULL : error;
        g_autoptr(Db) db = db_connect_anywhere(config, cancel, failure);
        g_autofree char *order = db ? rank_server(db, &rank, failure) : NULL;
        if (!order)
            break;
        if (!best || strcmp(order, best_order) < 0) {
            db_close(best);
            g_free(best_order);
            best = g_steal_pointer(&db);
            best_order = g_steal_pointer(&order);
        }
    }
    return g_steal_pointer(&best);
}

Db *db_affinity_connect(const DbConfig *config, Cancel *cancel, GError **error)
{
    for (;;) {
        g_autofree char *identity = copy_identity(config->affinity);
        if (identity) {
            bool found = false;
            Db *db = db_connect_seeking(config, db_has_identity, identity, &found, cancel, error);
            if (!db || found)
                return db;
            db_close(db);
        }
        g_autoptr(Db) chosen = choose(config, cancel, error);
        if (!chosen || settle_on(config->affinity, identity, chosen->identity))
            return g_steal_pointer(&chosen);
    }
}

bool db_affinity_adopt(const DbConfig *config, Db *db, GError **error)
{
    if (!config->affinity)
        return true;
    char *identity = db_server_identity(db, error);
    if (!identity)
        return false;
    LOCK_SCOPE(&config->affinity->mutex);
    g_free(config->affinity->identity);
    config->affinity->identity = identity;
    return true;
}
