/* dm-master: keeps what the operator asked for, and has the workers do it. */
#include "lib/base/log.h"
#include "lib/daemon/daemon.h"
#include "lib/db/db.h"
#include "lib/rpc/client.h"
#include "master/backend.h"
#include "master/check/checks.h"
#include "master/heartbeat/deploy.h"
#include "master/heartbeat/failover.h"
#include "master/resync/resyncs.h"
#include "master/service/dm_clients.h"
#include "master/service/service.h"
#include "master/switchover/switches.h"
#include "master/web/web.h"

static const char SUMMARY[] = "keep Sluice's sources and tasks, and hand them to workers";
static const char EXAMPLE[] =
    "--master-addr 127.0.0.1:8261 --data-dir master --http-addr 127.0.0.1:8361";

static const Flag FLAGS[] = {
    {"master-addr", 0, "HOST:PORT", "where to listen (default 127.0.0.1:8261)"},
    {"advertise-addr", 0, "HOST:PORT", "where other masters and workers find it, if not there"},
    {"http-addr", 0, "HOST:PORT", "where to serve the web page, /metrics and /status"},
    {"http-show-values", 0, NULL, "show the values of rows on that page"},
    {"name", 0, "NAME", "what to call this master (default dm-master; with --etcd, its address)"},
    {"data-dir", 0, "DIRECTORY", "where to keep sources and tasks (default default.NAME)"},
    {"etcd", 0, "URL,..", "keep them in this etcd instead, which several masters may share"},
    {"etcd-prefix", 0, "TEXT", "what this cluster's keys start with (default /sluice)"},
    {"etcd-user", 0, "NAME", "the user to log in to etcd as"},
    {"etcd-password-file", 0, "FILE", "holds that user's password"},
    {"etcd-ssl-ca", 0, "FILE", "the authority of etcd's certificates (default: --ssl-ca)"},
    {"etcd-ssl-cert", 0, "FILE", "the certificate to show to etcd (default: --ssl-cert)"},
    {"etcd-ssl-key", 0, "FILE", "its private key"},
    {"secret-key-path", 0, "FILE", "64 hexadecimal digits: the key of the store and of exports"},
    {0},
};

static const char NO_PEERS[] = "masters embed no etcd, and share state only through --etcd";

static const ForeignFlag FOREIGN_FLAGS[] = {
    {{"join", 0, "HOST:PORT,..", NO_PEERS}, true},
    {{"initial-cluster", 0, "NAME=URL,..", NO_PEERS}, true},

    {{"openapi", 0, NULL, "there is no OpenAPI server"}, true},
    {{"v1-sources-path", 0, "DIRECTORY", "start each worker with its 1.0 file instead"}, true},
    {{"peer-urls", 0, "URL,..", NO_PEERS}, false},
    {{"advertise-peer-urls", 0, "URL,..", NO_PEERS}, false},
    {{"max-txn-ops", 0, "COUNT", NO_PEERS}, false},
    {{"max-request-bytes", 0, "BYTES", NO_PEERS}, false},
    {{"auto-compaction-mode", 0, "MODE", NO_PEERS}, false},
    {{"auto-compaction-retention", 0, "DURATION", NO_PEERS}, false},
    {{"quota-backend-bytes", 0, "BYTES", NO_PEERS}, false},
    {{0}, false},
};

static const char SAMPLE_CONFIG[] =
    "# dm-master --config FILE. Flags beat this file.\n"
    "name = \"dm-master\"\n"
    "master-addr = \"127.0.0.1:8261\"\n"
    "# http-addr = \"127.0.0.1:8361\" # the web page, /metrics and /status\n"
    "data-dir = \"default.dm-master\"\n"
    "# etcd = \"http://127.0.0.1:2379\" # in place of the embedded store\n"
    "log-level = \"info\"\n"
    "# log-file = \"dm-master.log\"\n"
    "# secret-key-path = \"secret.key\" # make it with: openssl rand -hex 32\n"
    "\n"
    "# Binds a source to a worker. A worker with a DM 1.0 file and no join needs it.\n"
    "# [[deploy]]\n"
    "# source-id = \"mysql-01\"\n"
    "# dm-worker = \"127.0.0.1:8262\"\n";

static const GPtrArray *configure(Flags *flags, Slice text, void *data, GError **error)
{
    MasterFile *file = master_file_parse(text, flags_value(flags, "config", ""), error);
    *(MasterFile **)data = file;
    if (!file)
        return NULL;
    daemon_apply_file(flags, &file->daemon);
    flags_set_default(flags, "master-addr", file->master_addr);
    flags_set_default(flags, "data-dir", file->data_dir);
    flags_set_default(flags, "secret-key-path", file->secret_key_path);
    flags_set_default(flags, "etcd", file->etcd);
    flags_set_default(flags, "etcd-prefix", file->etcd_prefix);
    flags_set_default(flags, "etcd-user", file->etcd_user);
    flags_set_default(flags, "etcd-password-file", file->etcd_password_file);
    flags_set_default(flags, "etcd-ssl-ca", file->etcd_ssl_ca);
    flags_set_default(flags, "etcd-ssl-cert", file->etcd_ssl_cert);
    flags_set_default(flags, "etcd-ssl-key", file->etcd_ssl_key);
    flags_set_default(flags, "http-show-values", file->http_show_values ? "true" : NULL);
    flags_set_default(flags, "master-addr", "127.0.0.1:8261");
    if (!*flags_value(flags, "etcd", ""))
        flags_set_default(flags, "name", "dm-master");
    g_autofree char *directory =
        g_strconcat("default.", flags_value(flags, "name", "dm-master"), NULL);
    flags_set_default(flags, "data-dir", directory);
    return file->warnings;
}

/* The master's address is known only once it listens. */
static bool take_part(Master *master, const Flags *flags, const char *bound, GError **error)
{
    const char *advertised = flags_value(flags, "advertise-addr", "");
    const char *name = flags_value(flags, "name", "");
    master->address = g_intern_string(*advertised ? advertised : bound);
    master->name = *name ? name : master->address;
    g_autoptr(RpcClient) reachable =
        rpc_client_new(master->address, &pb__master__descriptor, error);
    return reachable && (!master->election || election_start(master->election, master->name,
                                                             master->address, daemon_quit, error));
}

static bool run(Master *master, const Flags *flags, GError **error)
{
    const char *address = flags_value(flags, "master-addr", NULL);
    RpcService service = api_service(master);
    g_autoptr(Throttles) throttles = master->throttles = throttles_new(master->store);
    g_autoptr(Resyncs) resyncs = master->resyncs = resyncs_new(master->store, throttles);
    g_autoptr(Checks) checks = master->checks = checks_start(master, error);
    g_autoptr(Switches) switches = master->switches = checks ? switches_start(master, error) : NULL;
    g_autoptr(RpcServer) server = switches ? rpc_server_listen(address, &service, error) : NULL;
    g_autofree char *bound = server ? daemon_address(address, server) : NULL;
    if (!server || !take_part(master, flags, bound, error))
        return false;
    rpc_server_set_filter(server, dm_clients_filter);
    rpc_server_serve(server);
    const char *http_address = flags_value(flags, "http-addr", "");
    g_autoptr(Web) web = NULL;
    if (*http_address &&
        !(web = web_start(master, http_address, flags_has(flags, "http-show-values"), error)))
        return false;
    g_autoptr(Visits) visits = visits_start(master, error);
    Failover *failover = visits ? failover_start(master, daemon_quit, error) : NULL;
    if (!failover)
        return false;
    log_info("%s is listening on %s", master->name, bound);
    daemon_wait();
    return failover_finish(failover, error);
}

static bool serve(const Flags *flags, const char *settings, void *data, GError **error)
{
    const MasterFile *file = *(MasterFile **)data;
    db_library_init();
    g_auto(Backend) backend = {0};
    if (!backend_open(&backend, flags, error))
        return false;
    g_autoptr(Liveness) liveness = liveness_new();
    Master master = {.store = backend.store,
                     .election = backend.election,
                     .view = backend.view,
                     .liveness = liveness,
                     .settings = settings,
                     .key = store_key_for_passwords(backend.key),
                     .deployments = file->deployments};
    return run(&master, flags, error) &&
           (!backend.election || election_finish(backend.election, error));
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    g_autoptr(MasterFile) file = NULL;
    return daemon_main(&(Daemon){"dm-master", SUMMARY, EXAMPLE, FLAGS, FOREIGN_FLAGS, SAMPLE_CONFIG,
                                 configure, serve, &file},
                       argv);
}
