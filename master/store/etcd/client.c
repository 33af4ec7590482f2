#include "master/store/etcd/client.h"

#include <curl/curl.h>
#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/base/shell_word.h"
#include "lib/rpc/access.h"
#include "master/store/etcd/kv.h"

enum {
    ATTEMPT_MS = 2000, /* a frozen endpoint must leave time to renew a lease at the next */
    ROUND_PAUSE_MS = 200,
    MAX_REPLY_BYTES = 256 << 20,
    MAX_IDLE_HANDLES = 8,
};

/* gRPC's status codes, which the gateway passes on. */
enum {
    STATUS_CANCELLED = 1,
    STATUS_UNKNOWN = 2,
    STATUS_DEADLINE = 4,
    STATUS_NOT_FOUND = 5,
    STATUS_UNAVAILABLE = 14,
    STATUS_UNAUTHENTICATED = 16,
};

struct Etcd {
    GStringChunk *strings;
    EtcdOptions options;
    GPtrArray *endpoints;
    atomic_uint preferred;
    _Atomic int64_t revision;

    pthread_mutex_t mutex;
    char *token;     /* NULL before a login */
    GPtrArray *idle; /* CURL handles, which keep their connections open */
};

static bool add_endpoint(Etcd *etcd, const char *text, GError **error)
{
    if (strchr(text, '@')) {
        error_report(error, ERROR_ARGUMENT, "--etcd takes no user or password in a URL");
        return error_set_hint(error, "give --etcd-user and --etcd-password-file");
    }
    const char *implied = etcd->options.ssl_ca ? "https://" : "http://";
    g_autofree char *url = g_strconcat(strstr(text, "://") ? "" : implied, text, NULL);
    if (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri) || g_uri_get_port(uri) <= 0 || *g_uri_get_path(uri) ||
        strpbrk(url, "?# "))
        return error_set(error, ERROR_ARGUMENT,
                         "--etcd: '%s' is not http://HOST:PORT or https://HOST:PORT", text);
    if (etcd->options.password && g_str_equal(scheme, "http") && !access_is_insecure() &&
        !access_is_loopback(url + strlen("http://"))) {
        error_report(error, ERROR_INSECURE,
                     "--etcd: the password of --etcd-user would go to %s in clear text", url);
        return error_set_hint(error, "use https://, with --etcd-ssl-ca. With --insecure, anyone on "
                                     "the network can read the password");
    }
    g_ptr_array_add(etcd->endpoints, g_string_chunk_insert(etcd->strings, url));
    return true;
}

Etcd *etcd_new(const EtcdOptions *options, GError **error)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    g_autoptr(Etcd) etcd = g_new0(Etcd, 1);
    etcd->strings = g_string_chunk_new(256);
    etcd->endpoints = g_ptr_array_new();
    etcd->idle = g_ptr_array_new_with_free_func(curl_easy_cleanup);
    pthread_mutex_init(&etcd->mutex, NULL);
    EtcdOptions *own = &etcd->options;
    *own = *options;
    const char **texts[] = {&own->endpoints, &own->prefix,   &own->user,   &own->password,
                            &own->ssl_ca,    &own->ssl_cert, &own->ssl_key};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = *texts[i] ? g_string_chunk_insert(etcd->strings, *texts[i]) : NULL;

    g_autofree char *list = g_strdup(options->endpoints);
    for (char *rest = list; rest;) {
        char *item = strsep(&rest, ",");
        if (!add_endpoint(etcd, g_strstrip(item), error))
            return NULL;
    }
    return g_steal_pointer(&etcd);
}

void etcd_free(Etcd *etcd)
{
    if (!etcd)
        return;
    g_ptr_array_unref(etcd->idle);
    g_ptr_array_unref(etcd->endpoints);
    g_string_chunk_free(etcd->strings);
    pthread_mutex_destroy(&etcd->mutex);
    g_free(etcd->token);
    g_free(etcd);
    curl_global_cleanup();
}

char *etcd_key(const Etcd *etcd, const char *format, ...)
{
    GString *key = g_string_new(etcd->options.prefix);
    if (!g_str_has_suffix(key->str, "/"))
        g_string_append_c(key, '/');
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(key, format, arguments);
    va_end(arguments);
    return g_string_free(key, false);
}

static size_t collect(char *bytes, size_t size, size_t count, void *data)
{
    GString *body = data;
    if (body->len + size * count > MAX_REPLY_BYTES)
        return 0;
    g_string_append_len(body, bytes, (gssize)(size * count));
    return size * count;
}

static CURL *borrow_handle(Etcd *etcd)
{
    LOCK_SCOPE(&etcd->mutex);
    if (etcd->idle->len > 0)
        return g_ptr_array_steal_index(etcd->idle, etcd->idle->len - 1);
    CURL *handle = curl_easy_init();
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    /* Over HTTP/2, etcd's port may take the call for gRPC. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, etcd->options.ssl_cert);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, etcd->options.ssl_key);
    if (etcd->options.ssl_ca) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, etcd->options.ssl_ca);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    return handle;
}

static void return_handle(Etcd *etcd, CURL *handle)
{
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    LOCK_SCOPE(&etcd->mutex);
    if (etcd->idle->len < MAX_IDLE_HANDLES)
        g_ptr_array_add(etcd->idle, handle);
    else
        curl_easy_cleanup(handle);
}

static struct curl_slist *make_headers(Etcd *etcd)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    LOCK_SCOPE(&etcd->mutex);
    if (!etcd->token)
        return headers;
    g_autofree char *line = g_strconcat("Authorization: ", etcd->token, NULL);
    return curl_slist_append(headers, line);
}

/* One request to one endpoint. */
typedef struct {
    const char *endpoint;
    int64_t timeout_ms;
    bool answered;    /* by etcd, so that another endpoint would say the same */
    bool needs_login; /* or a newer one */
} EtcdRequest;

static json_t *read_reply(EtcdRequest *attempt, const GString *body, GError **error)
{
    g_autoptr(json_t) reply = json_loadb(body->str, body->len, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *result = json_object_get(reply, "result"); /* of a streaming method */
    if (json_object_get(result ? result : reply, "header"))
        return json_incref(result ? result : reply);

    const json_t *inner = json_object_get(reply, "error");
    const json_t *failure = json_is_object(inner) ? inner : reply;
    const char *text = json_string_value(json_object_get(failure, "message"));
    const json_t *code = json_object_get(failure, "code");
    json_int_t status = json_integer_value(code ? code : json_object_get(failure, "grpc_code"));
    if (!text) {
        error_report(error, ERROR_STORE, "not an answer of etcd's v3 gateway: %.200s",
                     g_strchomp(body->str));
        error_set_hint(error,
                       "check the URL and its scheme, and that etcd has enable-grpc-gateway");
        return NULL;
    }
    attempt->needs_login = status == STATUS_UNAUTHENTICATED || strstr(text, "user name is empty") ||
                           strstr(text, "revision of auth store is old") ||
                           strstr(text, "revision in header is old");
    bool transient = status == STATUS_CANCELLED || status == STATUS_UNKNOWN ||
                     status == STATUS_DEADLINE || status == STATUS_UNAVAILABLE;
    attempt->answered = !transient;
    ErrorCode refusal = status == STATUS_NOT_FOUND ? ERROR_NOT_FOUND : ERROR_STORE;
    if (strstr(text, "too large") || strstr(text, "larger than max"))
        refusal = ERROR_RPC;
    if (strstr(text, "database space exceeded"))
        refusal = ERROR_DISK_FULL;
    error_report(error, transient ? ERROR_RPC_UNAVAILABLE : refusal, "%s", text);
    if (refusal == ERROR_RPC)
        error_set_hint(error, "raise etcd's --max-request-bytes");
    return NULL;
}

static json_t *post(Etcd *etcd, EtcdRequest *attempt, const char *method, const json_t *request,
                    GError **error)
{
    g_autofree char *url = g_strconcat(attempt->endpoint, "/v3/", method, NULL);
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    g_autoptr(GString) body = g_string_new(NULL);
    char detail[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = make_headers(etcd);
    CURL *handle = borrow_handle(etcd);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, text);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)attempt->timeout_ms);
    CURLcode outcome = curl_easy_perform(handle);
    return_handle(etcd, handle);
    curl_slist_free_all(headers);

    attempt->answered = attempt->needs_login = false;
    if (outcome == CURLE_OK)
        return read_reply(attempt, body, error);
    bool certificate = outcome == CURLE_PEER_FAILED_VERIFICATION ||
                       outcome == CURLE_SSL_CERTPROBLEM || outcome == CURLE_SSL_CACERT_BADFILE;
    error_report(error, certificate ? ERROR_STORE : ERROR_RPC_UNAVAILABLE, "%s",
                 *detail ? detail : curl_easy_strerror(outcome));
    if (certificate)
        error_set_hint(error, "check --etcd-ssl-ca, --etcd-ssl-cert and --etcd-ssl-key");
    return NULL;
}

static void set_token(Etcd *etcd, const char *token)
{
    LOCK_SCOPE(&etcd->mutex);
    g_free(etcd->token);
    etcd->token = g_strdup(token);
}

static bool log_in(Etcd *etcd, EtcdRequest *attempt, GError **error)
{
    const EtcdOptions *options = &etcd->options;
    if (!options->user) {
        error_report(error, ERROR_STORE, "it asks for a login");
        return error_set_hint(error, "give --etcd-user and --etcd-password-file");
    }
    set_token(etcd, NULL); /* etcd refuses even a login that carries a spent token */
    g_autoptr(json_t) request = json_pack("{s:o, s:o}", "name", json_text(options->user),
                                          "password", json_text(options->password));
    g_autoptr(json_t) reply = post(etcd, attempt, "auth/authenticate", request, error);
    if (reply)
        set_token(etcd, json_string_value(json_object_get(reply, "token")));
    return reply != NULL;
}

static json_t *post_logged_in(Etcd *etcd, EtcdRequest *attempt, const char *method,
                              const json_t *request, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_t *reply = post(etcd, attempt, method, request, &failure);
    if (attempt->needs_login)
        return log_in(etcd, attempt, error) ? post(etcd, attempt, method, request, error) : NULL;
    if (!reply)
        error_move(error, &failure);
    return reply;
}

/* Tries each endpoint once, from the one that answered last. */
static json_t *try_endpoints(Etcd *etcd, const char *method, const json_t *request,
                             int64_t timeout_ms, Cancel *cancel, GError **error)
{
    g_autoptr(GError) kept = NULL; /* an outage comes first, as it may end */
    guint first = etcd->preferred;
    for (guint i = 0; i < etcd->endpoints->len; i++) {
        if (!cancel_check(cancel, error))
            return NULL;
        guint index = (first + i) % etcd->endpoints->len;
        EtcdRequest attempt = {.endpoint = etcd->endpoints->pdata[index], .timeout_ms = timeout_ms};
        g_autoptr(GError) failure = NULL;
        json_t *reply = post_logged_in(etcd, &attempt, method, request, &failure);
        if (reply) {
            etcd->preferred = index;
            int64_t revision = kv_number(json_object_get(reply, "header"), "revision");
            if (revision)
                etcd->revision = revision;
            return reply;
        }
        g_prefix_error(&failure, "etcd at %s: ", attempt.endpoint);
        if (attempt.answered || !error_is(kept, ERROR_RPC_UNAVAILABLE)) {
            g_clear_error(&kept);
            kept = g_steal_pointer(&failure);
        }
        if (attempt.answered)
            break;
    }
    if (error_is(kept, ERROR_RPC_UNAVAILABLE))
        error_set_hint(&kept,
                       "check that most of etcd's members are running; tasks go on meanwhile");
    error_move(error, &kept);
    return NULL;
}

int64_t etcd_revision(Etcd *etcd)
{
    return etcd->revision;
}

static void append_flag(GString *command, const char *name, const char *value)
{
    g_autofree char *word = value ? shell_word(value) : NULL;
    if (word)
        g_string_append_printf(command, " --%s %s", name, word);
}

/* Compacting and defragmenting affect all who use this etcd, so that is left to its operator. */
static void explain_full(Etcd *etcd, Cancel *cancel, GError **error)
{
    /* A full etcd refuses even transactions that only read, but serves a plain range. */
    g_autofree char *key = etcd_key(etcd, "receipt");
    g_autoptr(json_t) get = kv_get(key);
    json_decref(try_endpoints(etcd, "kv/range", json_object_get(get, "request_range"), ATTEMPT_MS,
                              cancel, NULL));

    const EtcdOptions *options = &etcd->options;
    g_autoptr(GString) etcdctl = g_string_new("etcdctl");
    append_flag(etcdctl, "endpoints", etcd->endpoints->pdata[etcd->preferred]);
    append_flag(etcdctl, "cacert", options->ssl_ca);
    append_flag(etcdctl, "cert", options->ssl_cert);
    append_flag(etcdctl, "key", options->ssl_key);
    append_flag(etcdctl, "user", options->user ? "root" : NULL);
    error_set_hint(error,
                   "etcd is full and has raised its NOSPACE alarm; tasks go on meanwhile. Run it "
                   "with --auto-compaction-retention 1, or with a larger --quota-backend-bytes. To "
                   "free space now, which drops the history of all its users:\n"
                   "%s compact --physical %" G_GINT64_FORMAT "\n"
                   "%s defrag --cluster --command-timeout 5m\n"
                   "%s alarm disarm",
                   etcdctl->str, etcd_revision(etcd), etcdctl->str, etcdctl->str);
}

json_t *etcd_call(Etcd *etcd, const char *method, json_t *request, EtcdWait wait, GError **error)
{
    g_autoptr(json_t) owned = request;
    for (int64_t timeout_ms = ATTEMPT_MS, deadline_ms = 0;;) {
        g_autoptr(GError) failure = NULL;
        json_t *reply = try_endpoints(etcd, method, owned, timeout_ms, wait.cancel, &failure);
        if (reply)
            return reply;
        /* While etcd's leader is frozen, the others wait for it, so one round can be long. */
        deadline_ms = deadline_ms ? deadline_ms : clock_now_ms() + wait.timeout_ms;
        if (error_is(failure, ERROR_DISK_FULL))
            explain_full(etcd, wait.cancel, &failure);
        if (!error_is(failure, ERROR_RPC_UNAVAILABLE) || clock_now_ms() >= deadline_ms ||
            !cancel_sleep(wait.cancel, ROUND_PAUSE_MS, NULL)) {
            error_move(error, &failure);
            return NULL;
        }
        /* It may just be slow, but a frozen endpoint must not take the others' time. */
        timeout_ms = MAX(ATTEMPT_MS, (deadline_ms - clock_now_ms()) / etcd->endpoints->len);
    }
}
