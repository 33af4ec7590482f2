#include "master/store/etcd/store.h"

#include <stdatomic.h>

#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "master/store/etcd/cache.h"
#include "master/store/etcd/kv.h"

enum {
    /* By default etcd allows 128 operations along any path through nested transactions. */
    GROUP_SIZE = 64,
    MAX_CHANGES = (GROUP_SIZE - 1) * GROUP_SIZE,
    FIRST_PAGE_SIZE = 4096,
};

typedef struct {
    Store base;
    Election *election; /* NULL for a view */
    Etcd *etcd;
    atomic_int page_size;
    Cache *cache;
    /* Each write leaves a receipt, by which a repeat of it learns that the first got through. One
     * runs at a time, so no other replaces the receipt meanwhile. */
    pthread_mutex_t writing;
} EtcdStore;

static char *data_key(const EtcdStore *store, const char *key)
{
    return etcd_key(store->etcd, "data/%s", key);
}

static json_t *transact(const EtcdStore *store, json_t *request, GError **error)
{
    return etcd_call(store->etcd, "kv/txn", request, (EtcdWait){.timeout_ms = ETCD_TIMEOUT_MS},
                     error);
}

/* Some releases' gateways pass no reply above 4 MiB, and a page is limited only by its count. */
static json_t *read_page(EtcdStore *store, const char *start, const char *after, int64_t revision,
                         GError **error)
{
    for (;;) {
        json_t *leads = store->election ? election_condition(store->election, error) : NULL;
        if (store->election && !leads)
            return NULL;
        int size = store->page_size;
        json_t *get = kv_get_page(start, after, size, revision);
        g_autoptr(GError) failure = NULL;
        g_autoptr(json_t) reply =
            transact(store, kv_txn(KV_LIST(leads), KV_LIST(get), NULL), &failure);
        if (kv_succeeded(reply))
            return g_steal_pointer(&reply);
        if (reply) {
            election_deposed(store->election, error);
            return NULL;
        }
        if (!error_is(failure, ERROR_RPC) || size == 1) {
            error_move(error, &failure);
            return NULL;
        }
        store->page_size = size / 2;
    }
}

static GArray *read_prefix(Store *base, const char *prefix, Arena *arena, GError **error)
{
    EtcdStore *store = (EtcdStore *)base;
    g_autofree char *start = data_key(store, prefix);
    g_autoptr(GArray) entries = ARRAY_OF(StoreEntry);
    const char *last = NULL;
    int64_t revision = 0;
    for (bool more = true; more;) {
        g_autoptr(json_t) reply = read_page(store, start, last, revision, error);
        if (!reply)
            return NULL;
        const json_t *pairs = kv_pairs(reply, 0);
        for (size_t i = 0; i < json_array_size(pairs); i++) {
            StoreEntry entry = kv_entry(json_array_get(pairs, i), arena);
            last = entry.key;
            entry.key += strlen(start) - strlen(prefix);
            g_array_append_val(entries, entry);
        }
        if (!revision)
            revision = kv_number(json_object_get(reply, "header"), "revision");
        more = kv_has_more(reply, 0);
    }
    return g_steal_pointer(&entries);
}

static GArray *read_as_leader(Store *base, const char *prefix, Arena *arena, GError **error)
{
    EtcdStore *store = (EtcdStore *)base;
    uint64_t term = election_term(store->election);
    uint64_t version = 0;
    GArray *kept = cache_read(store->cache, term, prefix, arena, &version);
    if (kept)
        return kept;
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(GArray) all = read_prefix(base, "", scratch, error);
    if (!all)
        return NULL;
    cache_fill(store->cache, term, version, all);
    return cache_select(all, prefix, arena);
}

static json_t *group_changes(const EtcdStore *store, const GArray *changes)
{
    json_t *groups = json_array();
    json_t *group = NULL;
    for (guint i = 0; i < changes->len; i++) {
        if (i % GROUP_SIZE == 0) {
            group = json_array();
            json_array_append_new(groups,
                                  json_pack("{s:o}", "request_txn", kv_txn(NULL, group, NULL)));
        }
        StoreEntry change = g_array_index(changes, StoreEntry, i);
        g_autofree char *key = data_key(store, change.key);
        json_array_append_new(group,
                              change.value.data ? kv_put(key, change.value, 0) : kv_delete(key));
    }
    return groups;
}

static bool judge_refusal(const EtcdStore *store, const json_t *reply, const char *receipt,
                          const char *expected_key, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Slice last = kv_entry(json_array_get(kv_pairs(reply, 0), 0), arena).value;
    if (slice_equal(last, slice_of_string(receipt)))
        return true;
    const json_t *lead = json_array_get(kv_pairs(reply, 1), 0);
    if (!election_holds(store->election, kv_number(lead, "lease")))
        return election_deposed(store->election, error);
    return error_set(error, ERROR_STORE_CONFLICT, "%s has changed", expected_key);
}

static bool compare_and_write(Store *base, StoreEntry expected, const GArray *changes,
                              GError **error)
{
    EtcdStore *store = (EtcdStore *)base;
    if (changes->len > MAX_CHANGES)
        return error_set(error, ERROR_STORE, "a change of %u records is above the limit of %d",
                         changes->len, MAX_CHANGES);
    LOCK_SCOPE(&store->writing);
    json_t *leads = election_condition(store->election, error);
    if (!leads)
        return false;
    g_autofree char *receipt = g_uuid_string_random();
    g_autofree char *receipt_key = etcd_key(store->etcd, "receipt");
    g_autofree char *leader_key = etcd_key(store->etcd, MASTERS_LEADER);
    g_autofree char *expected_key = data_key(store, expected.key);
    cache_begin_write(store->cache);
    json_t *operations = group_changes(store, changes);
    json_array_append_new(operations, kv_put(receipt_key, slice_of_string(receipt), 0));
    g_autoptr(json_t) reply =
        transact(store,
                 kv_txn(KV_LIST(leads, kv_holds(expected_key, expected.value)), operations,
                        KV_LIST(kv_get(receipt_key), kv_get(leader_key))),
                 error);
    if (!reply && error && error_is(*error, ERROR_RPC_UNAVAILABLE))
        error_set_hint(error, "the change may still take effect: check once etcd is back");
    bool made =
        reply && (kv_succeeded(reply) || judge_refusal(store, reply, receipt, expected.key, error));
    if (made)
        cache_end_write(store->cache);
    return made;
}

static void free_store(Store *base)
{
    EtcdStore *store = (EtcdStore *)base;
    pthread_mutex_destroy(&store->writing);
    cache_free(store->cache);
    g_free(store);
}

static Store *new_store(const StoreClass *class, Etcd *etcd, Election *election)
{
    EtcdStore *store = g_new0(EtcdStore, 1);
    store->base.class = class;
    store->election = election;
    store->etcd = etcd;
    store->page_size = FIRST_PAGE_SIZE;
    store->cache = cache_new();
    pthread_mutex_init(&store->writing, NULL);
    return &store->base;
}

Store *store_etcd_new(Election *election)
{
    static const StoreClass CLASS = {read_as_leader, compare_and_write, free_store};
    return new_store(&CLASS, election_etcd(election), election);
}

Store *store_etcd_view(Etcd *etcd)
{
    static const StoreClass CLASS = {.read = read_prefix, .free = free_store};
    return new_store(&CLASS, etcd, NULL);
}
