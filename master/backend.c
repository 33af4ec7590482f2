#include "master/backend.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/rpc/text_file.h"
#include "master/store/cluster.h"
#include "master/store/etcd/store.h"

static const char *given(const Flags *flags, const char *name)
{
    const char *value = flags_value(flags, name, "");
    return *value ? value : NULL;
}

static bool check_pair(const Flags *flags, const char *first, const char *second, GError **error)
{
    return !given(flags, first) == !given(flags, second) ||
           error_set(error, ERROR_ARGUMENT, "--%s and --%s go together", first, second);
}

static Etcd *open_etcd(const Flags *flags, GError **error)
{
    if (!check_pair(flags, "etcd-user", "etcd-password-file", error) ||
        !check_pair(flags, "etcd-ssl-cert", "etcd-ssl-key", error))
        return NULL;
    g_auto(GStrv) list = flags_list(flags, "etcd");
    g_autofree char *endpoints = g_strjoinv(",", list);
    /* As in DM, one set of files may serve for the API and for etcd. */
    bool own_tls = given(flags, "etcd-ssl-ca") || given(flags, "etcd-ssl-cert");
    EtcdOptions options = {
        .endpoints = endpoints,
        .prefix = given(flags, "etcd-prefix") ? given(flags, "etcd-prefix") : "/sluice",
        .user = given(flags, "etcd-user"),
        .ssl_ca = given(flags, own_tls ? "etcd-ssl-ca" : "ssl-ca"),
        .ssl_cert = given(flags, own_tls ? "etcd-ssl-cert" : "ssl-cert"),
        .ssl_key = given(flags, own_tls ? "etcd-ssl-key" : "ssl-key"),
    };
    g_autoptr(Arena) arena = arena_new();
    if (options.user)
        options.password = file_read_password(arena, given(flags, "etcd-password-file"), error);
    return !options.user || options.password ? etcd_new(&options, error) : NULL;
}

static bool open_shared(Backend *backend, const Flags *flags, GError **error)
{
    backend->etcd = open_etcd(flags, error);
    if (!backend->etcd)
        return false;
    backend->election = election_new(backend->etcd);
    backend->store = store_etcd_new(backend->election);
    backend->view = store_etcd_view(backend->etcd);
    backend->store->key = backend->view->key = backend->key;
    g_autofree char *embedded = store_sqlite_path(flags_value(flags, "data-dir", NULL));
    if (g_file_test(embedded, G_FILE_TEST_EXISTS))
        log_warn("with --etcd, %s is not read; config export and config import move what it holds",
                 embedded);
    backend->compactor = etcd_compactor_start(backend->election, error);
    return backend->compactor != NULL;
}

static bool open_embedded(Backend *backend, const Flags *flags, GError **error)
{
    static const char *const ETCD_FLAGS[] = {"etcd-prefix", "etcd-user",     "etcd-password-file",
                                             "etcd-ssl-ca", "etcd-ssl-cert", "etcd-ssl-key"};
    for (size_t i = 0; i < G_N_ELEMENTS(ETCD_FLAGS); i++)
        if (given(flags, ETCD_FLAGS[i]))
            return error_set(error, ERROR_ARGUMENT, "--%s needs --etcd", ETCD_FLAGS[i]);
    backend->store = store_sqlite_open(flags_value(flags, "data-dir", NULL), error);
    if (!backend->store)
        return false;
    backend->store->key = backend->key;
    /* A store that cannot be read is better refused now than at every call. */
    g_autoptr(Cluster) cluster = cluster_load(backend->store, error);
    return cluster != NULL;
}

bool backend_open(Backend *backend, const Flags *flags, GError **error)
{
    bool shared = given(flags, "etcd");
    backend->key = store_key_open(flags_value(flags, "secret-key-path", ""),
                                  flags_value(flags, "data-dir", NULL), shared, error);
    return backend->key && (shared ? open_shared : open_embedded)(backend, flags, error);
}

void backend_close(Backend *backend)
{
    etcd_compactor_free(backend->compactor);
    store_free(backend->store);
    store_free(backend->view);
    election_free(backend->election);
    etcd_free(backend->etcd);
    store_key_free(backend->key);
}
