#include "lib/config/server.h"

#include "lib/config/sections.h"

static const char NO_PEERS[] = "masters embed no etcd, and share state only through the key etcd";
static const char NO_OPENAPI[] = "there is no OpenAPI server";
static const char NO_RATE_LIMIT[] = "calls are not rate-limited";

static const Key ACCESS_KEYS[] = {
    {"ssl-ca", .type = KEY_TEXT},
    {"ssl-cert", .type = KEY_TEXT},
    {"ssl-key", .type = KEY_TEXT},
    {"cert-allowed-cn", KEY_TEXT, .shape = SHAPE_LIST},
    {"allowed-users", KEY_TEXT, .shape = SHAPE_LIST},
    {"allowed-groups", KEY_TEXT, .shape = SHAPE_LIST},
    {"insecure", .type = KEY_BOOL},
    {0},
};

static const Key DAEMON_KEYS[] = {
    {"name", .type = KEY_TEXT},
    {"advertise-addr", .type = KEY_TEXT},
    {"log-level", KEY_CHOICE,
     .choices = CHOICES("debug", "info", "warn", "warning", "error", "fatal")},
    {"log-file", .type = KEY_TEXT},
    {"log-format", KEY_CHOICE, .choices = CHOICES("text", "json")},
    {"http-addr", .type = KEY_TEXT},
    {"log-rotate", KEY_TEXT, .no_effect = "the log is not rotated"},
    {"redact-info-log", KEY_BOOL, .refused = "errors in the log name the keys of rows"},
    {0},
};

static const Key DEPLOY_KEYS[] = {
    {"source-id", .type = KEY_TEXT},
    {"mysql-instance", .type = KEY_TEXT},
    {"dm-worker", KEY_TEXT, .required = true},
    {0},
};

static const Key EXPERIMENTAL_KEYS[] = {
    {"openapi", KEY_BOOL, .refused = NO_OPENAPI},
    {0},
};

static const Key MASTER_KEYS[] = {
    {"master-addr", .type = KEY_TEXT},
    {"http-show-values", .type = KEY_BOOL},
    {"data-dir", .type = KEY_TEXT},
    {"etcd", .type = KEY_TEXT},
    {"etcd-prefix", .type = KEY_TEXT},
    {"etcd-user", .type = KEY_TEXT},
    {"etcd-password-file", .type = KEY_TEXT},
    {"etcd-ssl-ca", .type = KEY_TEXT},
    {"etcd-ssl-cert", .type = KEY_TEXT},
    {"etcd-ssl-key", .type = KEY_TEXT},
    {"secret-key-path", .type = KEY_TEXT},
    {"rpc-timeout", KEY_DURATION, .no_effect = "each call to a worker has a limit of its own"},
    {"deploy", KEY_SECTION, SHAPE_LIST, .keys = DEPLOY_KEYS},
    {"rpc-rate-limit", KEY_TEXT, .no_effect = NO_RATE_LIMIT},
    {"rpc-rate-burst", KEY_NUMBER, .no_effect = NO_RATE_LIMIT},
    {"peer-urls", KEY_TEXT, .no_effect = NO_PEERS},
    {"advertise-peer-urls", KEY_TEXT, .no_effect = NO_PEERS},
    {"initial-cluster", KEY_TEXT, .no_effect = NO_PEERS},
    {"initial-cluster-state", KEY_TEXT, .no_effect = NO_PEERS},
    {"join", KEY_TEXT, .no_effect = NO_PEERS},
    {"max-txn-ops", KEY_NUMBER, .no_effect = NO_PEERS},
    {"max-request-bytes", KEY_NUMBER, .no_effect = NO_PEERS},
    {"auto-compaction-mode", KEY_TEXT, .no_effect = NO_PEERS},
    {"auto-compaction-retention", KEY_TEXT, .no_effect = NO_PEERS},
    {"quota-backend-bytes", KEY_NUMBER, .no_effect = NO_PEERS},
    {"openapi", KEY_BOOL, .refused = NO_OPENAPI},
    {"experimental", KEY_SECTION, .keys = EXPERIMENTAL_KEYS},
    {"v1-sources-path", KEY_TEXT, .refused = "start each worker with its 1.0 file instead"},
    {0},
};

static const Key WORKER_KEYS[] = {
    {"worker-addr", .type = KEY_TEXT},
    {"join", .type = KEY_TEXT},
    {"keepalive-ttl", .type = KEY_TEXT},
    {"relay-keepalive-ttl", KEY_NUMBER, .no_effect = "keepalive-ttl holds for every worker"},
    {"source-id", .type = KEY_TEXT},
    {"from", KEY_SECTION, .keys = DATABASE_KEYS},
    {0},
};

static const Key CTL_KEYS[] = {
    {"master-addr", .type = KEY_TEXT},
    {"rpc-timeout", .type = KEY_DURATION},
    {0},
};

/* The names are kept as the flag has them. */
static bool check_allowed_names(const Node *names, GError **error)
{
    for (unsigned i = 0; i < node_count(names); i++)
        if (!*node_at(names, i)->text || strchr(node_at(names, i)->text, ','))
            return node_fail(names, error, "a name may not be empty or hold a comma");
    return true;
}

static Document *read_checked(Slice text, const char *origin, const Key *const *tables,
                              GError **error)
{
    g_autoptr(Document) document = document_read_toml(text, origin, error);
    bool valid = document && keys_check(document, tables, error) &&
                 check_allowed_names(node_get(document->root, "cert-allowed-cn"), error) &&
                 check_allowed_names(node_get(document->root, "allowed-users"), error) &&
                 check_allowed_names(node_get(document->root, "allowed-groups"), error);
    return valid ? g_steal_pointer(&document) : NULL;
}

static const char *join_names(const Node *names)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (unsigned i = 0; i < node_count(names); i++)
        g_string_append_printf(joined, "%s%s", i > 0 ? "," : "", node_at(names, i)->text);
    return joined->len ? g_intern_string(joined->str) : NULL;
}

static AccessSettings read_access(const Node *root)
{
    return (AccessSettings){
        .ssl_ca = g_intern_string(node_text(root, "ssl-ca")),
        .ssl_cert = g_intern_string(node_text(root, "ssl-cert")),
        .ssl_key = g_intern_string(node_text(root, "ssl-key")),
        .allowed_names = join_names(node_get(root, "cert-allowed-cn")),
        .allowed_users = join_names(node_get(root, "allowed-users")),
        .allowed_groups = join_names(node_get(root, "allowed-groups")),
        .insecure = node_number(root, "insecure", false),
    };
}

static DaemonFile read_daemon(const Node *root)
{
    const char *level = node_text(root, "log-level");
    return (DaemonFile){
        .name = node_dup(root, "name"),
        .advertise_addr = node_dup(root, "advertise-addr"),
        .log_level = level ? g_ascii_strdown(level, -1) : NULL,
        .log_file = node_dup(root, "log-file"),
        .log_format = node_dup(root, "log-format"),
        .http_addr = node_dup(root, "http-addr"),
        .access = read_access(root),
    };
}

static void clear_daemon(DaemonFile *daemon)
{
    g_free(daemon->name);
    g_free(daemon->advertise_addr);
    g_free(daemon->log_level);
    g_free(daemon->log_file);
    g_free(daemon->log_format);
    g_free(daemon->http_addr);
}

static void free_deployment(void *data)
{
    Deployment *deployment = data;
    g_free(deployment->source_id);
    g_free(deployment->worker_addr);
    g_free(deployment);
}

static bool read_deployments(const Node *list, GPtrArray *deployments, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < node_count(list); i++) {
        const Node *entry = node_at(list, i);
        const Node *newer = node_get(entry, "source-id");
        const Node *older = node_get(entry, "mysql-instance");
        const Node *id = newer ? newer : older;
        if (!id)
            return node_fail(entry, error, "source-id: is missing");
        if (newer && older)
            node_warn(older, "no effect: source-id is given");
        if (!identifier_check(id, MAX_SOURCE_ID_LENGTH, error))
            return false;
        if (!g_hash_table_add(seen, (char *)id->text))
            return node_fail(id, error, "\"%s\" is listed twice", id->text);
        Deployment *deployment = g_new(Deployment, 1);
        *deployment = (Deployment){g_strdup(id->text), node_dup(entry, "dm-worker")};
        g_ptr_array_add(deployments, deployment);
    }
    return true;
}

/* Masters that expect each other would each run alone, on a store of its own. */
static bool check_peers(const Node *root, GError **error)
{
    const Node *cluster = node_get(root, "initial-cluster");
    const Node *peers = cluster && strchr(cluster->text, ',') ? cluster : node_get(root, "join");
    return !peers || node_get(root, "etcd") ||
           node_fail(peers, error, "not supported: %s", NO_PEERS);
}

MasterFile *master_file_parse(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) document =
        read_checked(text, origin, KEY_TABLES(MASTER_KEYS, DAEMON_KEYS, ACCESS_KEYS), error);
    if (!document)
        return NULL;
    const Node *root = document->root;
    g_autoptr(MasterFile) master = g_new(MasterFile, 1);
    *master = (MasterFile){
        .daemon = read_daemon(root),
        .master_addr = node_dup(root, "master-addr"),
        .http_show_values = node_number(root, "http-show-values", false),
        .data_dir = node_dup(root, "data-dir"),
        .etcd = node_dup(root, "etcd"),
        .etcd_prefix = node_dup(root, "etcd-prefix"),
        .etcd_user = node_dup(root, "etcd-user"),
        .etcd_password_file = node_dup(root, "etcd-password-file"),
        .etcd_ssl_ca = node_dup(root, "etcd-ssl-ca"),
        .etcd_ssl_cert = node_dup(root, "etcd-ssl-cert"),
        .etcd_ssl_key = node_dup(root, "etcd-ssl-key"),
        .secret_key_path = node_dup(root, "secret-key-path"),
        .deployments = g_ptr_array_new_with_free_func(free_deployment),
        .warnings = g_ptr_array_ref(document->warnings),
    };
    if (!check_peers(root, error) ||
        !read_deployments(node_get(root, "deploy"), master->deployments, error))
        return NULL;
    return g_steal_pointer(&master);
}

void master_file_free(MasterFile *master)
{
    if (!master)
        return;
    clear_daemon(&master->daemon);
    g_free(master->master_addr);

    g_free(master->data_dir);
    g_free(master->etcd);
    g_free(master->etcd_prefix);
    g_free(master->etcd_user);
    g_free(master->etcd_password_file);
    g_free(master->etcd_ssl_ca);
    g_free(master->etcd_ssl_cert);
    g_free(master->etcd_ssl_key);
    g_free(master->secret_key_path);
    g_ptr_array_unref(master->deployments);
    g_ptr_array_unref(master->warnings);
    g_free(master);
}

/* Whether a key of 1.0's worker file describes its source. relay-dir stays the worker's. */
static bool is_source_key(const char *name)
{
    if (g_str_equal(name, "source-id") || g_str_equal(name, "from"))
        return true;
    return keys_find(KEY_TABLES(SOURCE_KEYS), name) && !g_str_equal(name, "relay-dir");
}

/* The copies keep their lines, so that errors point into the worker's file. */
static bool copy_source_keys(const Node *root, Node *source, GError **error)
{
    for (unsigned i = 0; i < node_count(root); i++) {
        const Node *node = node_at(root, i);
        if (!node_is_absent(node) && is_source_key(node->key) &&
            !node_add_copy(source, node->key, node->line, node, error))
            return false;
    }
    return true;
}

static bool read_own_source(const Node *root, WorkerFile *worker, GError **error)
{
    g_autoptr(Document) document = document_new(root->document->origin, 0, 0, error);
    Node *top = node_add(document, NULL, NULL, 1, NODE_MAP, (Slice){0}, error);
    if (!top || !copy_source_keys(root, top, error))
        return false;
    if (node_count(top) == 0)
        return true;

    /* 1.0's relay is always on. */
    Node *relay =
        node_add(document, top, "enable-relay", 1, NODE_SCALAR, slice_of_string("true"), error);
    if (!relay)
        return false;
    relay->style = SCALAR_PLAIN;
    /* The warnings that both readings give are listed once. */
    g_ptr_array_unref(document->warnings);
    document->warnings = g_ptr_array_ref(worker->warnings);
    g_autoptr(SourceConfig) source = source_config_of(document, NULL, error);
    if (!source)
        return false;
    worker->source_id = g_strdup(source->source_id);
    worker->source_text = node_format_yaml(top, error);
    return worker->source_text != NULL;
}

WorkerFile *worker_file_parse(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) document = read_checked(
        text, origin, KEY_TABLES(WORKER_KEYS, SOURCE_KEYS, DAEMON_KEYS, ACCESS_KEYS), error);
    if (!document)
        return NULL;
    const Node *root = document->root;
    g_autoptr(WorkerFile) worker = g_new(WorkerFile, 1);
    *worker = (WorkerFile){
        .daemon = read_daemon(root),
        .worker_addr = node_dup(root, "worker-addr"),
        .join = node_dup(root, "join"),
        .relay_dir = node_dup(root, "relay-dir"),
        .keepalive_ttl = node_dup(root, "keepalive-ttl"),
        .warnings = g_ptr_array_ref(document->warnings),
    };
    return read_own_source(root, worker, error) ? g_steal_pointer(&worker) : NULL;
}

bool worker_file_override(WorkerFile *worker, const char *section_name, const char *key,
                          const char *value, const char *origin, GError **error)
{
    g_autoptr(Document) document =
        document_read_yaml(slice_of_string(worker->source_text), origin, error);
    if (!document)
        return false;
    Node *section = node_find(document->root, section_name);
    if (!section)
        section = node_add(document, document->root, section_name, 1, NODE_MAP, (Slice){0}, error);
    Node *node = node_find(section, key);
    if (section && !node)
        node = node_add(document, section, key, 1, NODE_SCALAR, slice_of_string(value), error);
    if (!node)
        return false;
    node_set_text(node, value);
    g_autoptr(SourceConfig) source = source_config_of(document, NULL, error);
    char *text = source ? node_format_yaml(document->root, error) : NULL;
    if (!text)
        return false;
    g_free(worker->source_text);
    worker->source_text = text;
    return true;
}

void worker_file_free(WorkerFile *worker)
{
    if (!worker)
        return;
    clear_daemon(&worker->daemon);
    g_free(worker->worker_addr);
    g_free(worker->join);
    g_free(worker->relay_dir);
    g_free(worker->keepalive_ttl);
    g_free(worker->source_id);
    g_free(worker->source_text);
    g_ptr_array_unref(worker->warnings);
    g_free(worker);
}

CtlFile *ctl_file_parse(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) document =
        read_checked(text, origin, KEY_TABLES(CTL_KEYS, ACCESS_KEYS), error);
    if (!document)
        return NULL;
    CtlFile *ctl = g_new(CtlFile, 1);
    *ctl = (CtlFile){
        .master_addr = node_dup(document->root, "master-addr"),
        .rpc_timeout_ms = node_number(document->root, "rpc-timeout", 0),
        .access = read_access(document->root),
        .warnings = g_ptr_array_ref(document->warnings),
    };
    return ctl;
}

void ctl_file_free(CtlFile *ctl)
{
    if (!ctl)
        return;
    g_free(ctl->master_addr);
    g_ptr_array_unref(ctl->warnings);
    g_free(ctl);
}
