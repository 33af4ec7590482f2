#include "lib/rpc/http.h"

#include <errno.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "lib/base/certificate.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/rpc/access.h"
#include "lib/rpc/wire.h"

enum {
    MAX_CONNECTIONS = 128,
    IDLE_SECONDS = 20,
};

static const char *const HEADERS[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
};

struct HttpServer {
    struct MHD_Daemon *core;
    HttpHandler handle;
    void *data;
    Cancel *stopping;
    bool checks_host;
};

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static bool names_loopback(const char *host)
{
    if (!host)
        return false;
    bool has_port = strchr(host, ':') && !g_str_has_suffix(host, "]");
    g_autofree char *address = g_strconcat(host, has_port ? "" : ":80", NULL);
    return access_is_loopback(address);
}

/* libmicrohttpd asks for a certificate, but neither requires nor checks it. */
static bool has_admitted_certificate(struct MHD_Connection *connection)
{
    gnutls_session_t session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned faults = 0;
    unsigned count = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
    if (!chain || gnutls_certificate_verify_peers(session, &purpose, 1, &faults) != 0 || faults)
        return false;
    const unsigned char *bytes = chain->data;
    g_autoptr(X509) certificate = d2i_X509(NULL, &bytes, chain->size);
    g_autofree char *name = certificate ? certificate_common_name(certificate) : NULL;
    return name && access_admits(access_tls()->allowed_names, name);
}

static unsigned refuse(HttpCall *call, unsigned status, const char *cause)
{
    call->type = "text/plain; charset=utf-8";
    g_string_printf(call->body, "%s\n", cause);
    return status;
}

static unsigned serve(const HttpServer *server, const char *method, HttpCall *call)
{
    if (access_tls() && !has_admitted_certificate(call->connection))
        return refuse(call, MHD_HTTP_FORBIDDEN,
                      "this needs a client certificate that ssl-ca and cert-allowed-cn admit");
    const char *host = MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, "Host");
    if (server->checks_host && !names_loopback(host))
        return refuse(call, MHD_HTTP_FORBIDDEN, "call this server 127.0.0.1 or localhost");
    if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
        return refuse(call, MHD_HTTP_METHOD_NOT_ALLOWED, "this is read-only: use dmctl");
    g_autoptr(GError) error = NULL;
    if (server->handle(call, server->data, &error))
        return MHD_HTTP_OK;
    if (error_is(error, ERROR_INSECURE))
        return refuse(call, MHD_HTTP_FORBIDDEN, error->message);
    bool unknown = error_is(error, ERROR_NOT_FOUND);
    return refuse(call, unknown ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE,
                  error->message);
}

static enum MHD_Result answer(void *data, struct MHD_Connection *connection, const char *path,
                              const char *method, G_GNUC_UNUSED const char *version,
                              G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                              void **seen)
{
    /* A reply to the first call, which has only the headers, would close the connection. */
    if (!*seen && g_str_equal(method, "GET")) {
        *seen = connection;
        return MHD_YES;
    }
    const HttpServer *server = data;
    g_autoptr(GString) body = g_string_new(NULL);
    HttpCall call = {path, server->stopping, NULL, body, connection};
    unsigned status = serve(server, method, &call);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", call.type);
    for (size_t i = 0; i < G_N_ELEMENTS(HEADERS); i++)
        MHD_add_response_header(response, HEADERS[i][0], HEADERS[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static int report_no_socket(const char *address, const char *cause, GError **error)
{
    error_report(error, ERROR_RPC, "cannot listen on %s: %s", address, cause);
    error_set_hint(error, "check that the address is this machine's and the port is free");
    return -1;
}

static int open_socket(const char *address, GError **error)
{
    const char *colon = strrchr(address, ':');
    g_autofree char *host = g_strndup(address, (size_t)(colon - address));
    /* localhost is not looked up, as in access_is_loopback. */
    const char *name = g_ascii_strcasecmp(host, "localhost") == 0
                           ? "127.0.0.1"
                           : g_strstrip(g_strdelimit(host, "[]", ' '));
    g_autoptr(AddressList) found = NULL;
    int cause = getaddrinfo(name, colon + 1, &(AddressList){.ai_socktype = SOCK_STREAM}, &found);
    if (cause != 0)
        return report_no_socket(address, gai_strerror(cause), error);
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, MAX_CONNECTIONS) == 0)
        return fd;
    report_no_socket(address, g_strerror(errno), error);
    if (fd >= 0)
        close(fd);
    return -1;
}

static struct MHD_Daemon *start_core(HttpServer *server, int fd)
{
    const AccessTls *tls = access_tls();
    struct MHD_OptionItem tls_options[] = {
        {tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls ? tls->key : NULL},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificate : NULL},
        {MHD_OPTION_HTTPS_MEM_TRUST, 0, tls ? tls->authority : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, fd,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_ARRAY,
                            tls_options, MHD_OPTION_END);
}

HttpServer *http_server_start(const char *address, HttpHandler handle, void *data, GError **error)
{
    g_autofree char *local = wire_address(address, "0.0.0.0", error);
    int fd =
        local && access_check_address(local, "listen on", error) ? open_socket(local, error) : -1;
    if (fd < 0)
        return NULL;
    if (!access_tls() && !access_is_loopback(local))
        log_warn("insecure: anyone who can reach %s can see the tasks and their errors", local);
    g_autoptr(HttpServer) server = g_new(HttpServer, 1);
    *server = (HttpServer){.handle = handle,
                           .data = data,
                           .stopping = cancel_new(),
                           .checks_host = !access_tls() && access_is_loopback(local)};
    server->core = start_core(server, fd);
    if (!server->core) {
        error_report(error, ERROR_RPC, "cannot start the HTTP server on %s", local);
        return NULL;
    }
    *strrchr(local, ':') = '\0';
    log_info("serving %s://%s:%u/", access_tls() ? "https" : "http", local,
             MHD_get_daemon_info(server->core, MHD_DAEMON_INFO_BIND_PORT)->port);
    return g_steal_pointer(&server);
}

void http_server_free(HttpServer *server)
{
    if (!server)
        return;
    cancel_fire(server->stopping);
    if (server->core)
        MHD_stop_daemon(server->core);
    cancel_free(server->stopping);
    g_free(server);
}

bool http_check_user(const HttpCall *call, GError **error)
{
    if (!access_checks_callers())
        return true;
    int fd =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    TcpEnd server;
    TcpEnd caller;
    g_autofree char *user = NULL;
    if (!tcp_ends_of_socket(fd, &server, &caller))
        return error_set(error, ERROR_INSECURE, "the caller's address is not known");
    return access_check_caller(&caller, &server, &user, error);
}

const char *http_parameter(const HttpCall *call, const char *name)
{
    const char *value = MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

bool http_reply_json(HttpCall *call, json_t *value)
{
    if (!value)
        return false;
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    call->type = "application/json";
    g_string_append_printf(call->body, "%s\n", text);
    return true;
}

bool http_report_no_such_page(GError **error)
{
    return error_set(error, ERROR_NOT_FOUND, "there is no such page");
}
