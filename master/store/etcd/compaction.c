#include "master/store/etcd/compaction.h"

#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "master/store/etcd/kv.h"

enum {
    /* History is kept for at least this long, as a read of several pages needs its revision. */
    PERIOD_MS = 10000,
    SHARED_PERIOD_MS = 10 * 60 * 1000, /* looking for others' keys costs a large etcd much */
};

struct EtcdCompactor {
    Election *election;
    Cancel *stop;
    pthread_t thread;

    /* The thread's. */
    int64_t seen;      /* etcd's revision a period ago, or 0 */
    int64_t compacted; /* the value of seen at the last compaction */
    bool shared;
};

static json_t *call(EtcdCompactor *compactor, const char *method, json_t *request, GError **error)
{
    return etcd_call(election_etcd(compactor->election), method, request,
                     (EtcdWait){.cancel = compactor->stop}, error);
}

/* False if etcd does not tell. A user who may read only the prefix has to assume that etcd is
 * shared. */
static bool check_shared(EtcdCompactor *compactor)
{
    g_autofree char *prefix = etcd_key(election_etcd(compactor->election), "%s", "");
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply =
        call(compactor, "kv/txn", kv_txn(NULL, kv_find_outside(prefix), NULL), &error);
    if (!reply && !error_is(error, ERROR_STORE))
        return false;
    bool shared = !reply || kv_pairs(reply, 0) || kv_pairs(reply, 1);
    if (shared && !compactor->shared)
        log_warn("etcd %s keys outside %s, so Sluice does not compact it; see that it runs with "
                 "--auto-compaction-retention",
                 reply ? "has" : "may have", prefix);
    compactor->shared = shared;
    return true;
}

/* Compaction stays one revision short, so that an operator can still compact up to the revision
 * that etcd shows. */
static void compact(EtcdCompactor *compactor)
{
    g_autoptr(GError) error = NULL;
    json_decref(call(compactor, "kv/compaction",
                     json_pack("{s:o}", "revision", kv_number_new(compactor->seen - 1)), &error));
    /* etcd refuses if somebody else has compacted further. */
    if (!error || error_is(error, ERROR_STORE))
        compactor->compacted = compactor->seen;
}

static void *keep_compacting(void *data)
{
    EtcdCompactor *compactor = data;
    Election *election = compactor->election;
    while (cancel_sleep(compactor->stop, compactor->shared ? SHARED_PERIOD_MS : PERIOD_MS, NULL)) {
        if (election_leads(election) && compactor->seen != compactor->compacted &&
            check_shared(compactor) && !compactor->shared)
            compact(compactor);
        compactor->seen = etcd_revision(election_etcd(election));
    }
    return NULL;
}

static void dispose(EtcdCompactor *compactor)
{
    cancel_free(compactor->stop);
    g_free(compactor);
}

EtcdCompactor *etcd_compactor_start(Election *election, GError **error)
{
    EtcdCompactor *compactor = g_new(EtcdCompactor, 1);
    *compactor = (EtcdCompactor){.election = election, .stop = cancel_new()};
    if (thread_start(&compactor->thread, keep_compacting, compactor, error))
        return compactor;
    dispose(compactor);
    return NULL;
}

void etcd_compactor_free(EtcdCompactor *compactor)
{
    if (!compactor)
        return;
    cancel_fire(compactor->stop);
    pthread_join(compactor->thread, NULL);
    dispose(compactor);
}
