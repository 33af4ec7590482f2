#include "syncer/apply/connection_budget.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fair_share.h"
#include "lib/base/lock.h"

enum {
    WORKER_PART = 4,
    SPARED_PART = 5,
    REFUSAL_MS = 10000,
    UNLIMITED = 1 << 20,
};

struct ConnectionBudget {
    FairShare share;
    unsigned ceiling;
    int64_t ceiling_until_ms;
};

/* A FairPool for each address that this process has had as a target. */
static FairPool *pool_of(const DbConfig *target)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *pools;
    LOCK_SCOPE(&mutex);
    if (!pools)
        pools = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *address = g_strdup_printf("%s:%u", target->host, target->port);
    FairPool *pool = g_hash_table_lookup(pools, address);
    if (!pool) {
        pool = g_new0(FairPool, 1);
        pthread_mutex_init(&pool->mutex, NULL);
        g_hash_table_insert(pools, g_steal_pointer(&address), pool);
    }
    return pool;
}

ConnectionBudget *connection_budget_new(const DbConfig *target)
{
    ConnectionBudget *budget = g_new0(ConnectionBudget, 1);
    budget->share.pool = pool_of(target);
    return budget;
}

void connection_budget_free(ConnectionBudget *budget)
{
    if (budget)
        fair_share_reduce(&budget->share, 0);
    g_free(budget);
}

static uint64_t read_limit(const DbResult *row, unsigned column)
{
    uint64_t limit = db_result_number(row, column);
    return limit ? limit : UNLIMITED;
}

static bool read_capacity(FairPool *pool, Db *db, size_t *capacity, GError **error)
{
    g_autoptr(GPtrArray) results = db_query_all(
        db, error, "SELECT @@max_connections, %s; SHOW GLOBAL STATUS LIKE 'Threads_connected'",
        db_can(db, HAS_USER_CONNECTION_LIMIT) ? "@@max_user_connections" : "0");
    if (!results)
        return false;
    DbResult *limits = results->pdata[0];
    DbResult *status = results->pdata[results->len - 1];
    db_result_next(limits);
    uint64_t server = read_limit(limits, 0);
    uint64_t connected = db_result_next(status) ? db_result_number(status, 1) : 0;
    uint64_t others = connected - MIN(connected, fair_pool_held(pool));
    uint64_t usable = server - server / SPARED_PART;
    *capacity = MIN(MIN(server, read_limit(limits, 1)) / WORKER_PART, usable - MIN(usable, others));
    return true;
}

bool connection_budget_renew(ConnectionBudget *budget, Db *db, unsigned *extra, GError **error)
{
    size_t capacity = 0;
    if (!read_capacity(budget->share.pool, db, &capacity, error))
        return false;
    if (clock_now_ms() < budget->ceiling_until_ms)
        *extra = MIN(*extra, budget->ceiling);
    *extra = (unsigned)fair_share_renew(&budget->share, capacity, *extra, SIZE_MAX);
    return true;
}

void connection_budget_reduce(ConnectionBudget *budget, unsigned extra)
{
    fair_share_reduce(&budget->share, extra);
}

void connection_budget_note_refusal(ConnectionBudget *budget, unsigned extra)
{
    budget->ceiling = extra;
    budget->ceiling_until_ms = clock_now_ms() + REFUSAL_MS;
}

bool connection_is_refused_as_too_many(const GError *error)
{
    static const unsigned TOO_MANY[] = {1040, 1203, 1226, 0};
    return error_has_server_code(error, TOO_MANY);
}
