#include "lib/rpc/credentials.h"

#include <grpc/grpc_security.h>
#include <grpc/support/alloc.h>

#include "lib/base/certificate.h"
#include "lib/base/error.h"
#include "lib/rpc/access.h"

grpc_server_credentials *credentials_for_server(void)
{
    const AccessTls *tls = access_tls();
    if (!tls)
        return grpc_insecure_server_credentials_create();
    grpc_ssl_pem_key_cert_pair own = {tls->key, tls->certificate};
    return grpc_ssl_server_credentials_create_ex(
        tls->authority, &own, 1, GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, NULL);
}

/* gRPC has checked the chain and the host by now. Returns 0 to go on. */
static int check_server_name(const char *host, const char *pem, void *allowed_names)
{
    g_autoptr(X509) certificate = certificate_read(pem);
    g_autofree char *name = certificate ? certificate_common_name(certificate) : g_strdup("");
    if (access_admits(allowed_names, name))
        return 0;
    wire_warn("the certificate of %s is for \"%s\", which is not in cert-allowed-cn", host, name);
    return 1;
}

grpc_channel_credentials *credentials_for_channel(void)
{
    const AccessTls *tls = access_tls();
    if (!tls)
        return grpc_insecure_credentials_create();
    grpc_ssl_pem_key_cert_pair own = {tls->key, tls->certificate};
    grpc_ssl_verify_peer_options check = {tls->allowed_names ? check_server_name : NULL,
                                          (char *)tls->allowed_names, NULL};
    return grpc_ssl_credentials_create_ex(tls->authority, &own, &check, NULL);
}

static const char *certificate_name(grpc_call *call, Arena *arena)
{
    grpc_auth_context *context = grpc_call_auth_context(call);
    grpc_auth_property_iterator names =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_CN_PROPERTY_NAME);
    const grpc_auth_property *first = grpc_auth_property_iterator_next(&names);
    /* A NUL inside the name must not shorten it to an allowed one. */
    g_autofree char *name =
        first ? g_utf8_make_valid(first->value, (gssize)first->value_length) : NULL;
    grpc_auth_context_release(context);
    return message_string(arena, name);
}

static const char *check_certificate(grpc_call *call, const char *peer, Arena *arena,
                                     GError **error)
{
    const char *name = certificate_name(call, arena);
    if (access_admits(access_tls()->allowed_names, name))
        return message_printf(arena, "\"%s\" at %s", name, peer);
    error_report(error, ERROR_INSECURE,
                 "the caller's certificate is for \"%s\", which is not in cert-allowed-cn", name);
    wire_warn("refused a call: %s", (*error)->message);
    return NULL;
}

/* gRPC names only the caller's end, as ipv4:127.0.0.1:50000 or ipv6:%5B::1%5D:50000. */
static const char *check_user(const char *peer, const char *address, int port, Arena *arena,
                              GError **error)
{
    g_autofree char *unescaped = g_uri_unescape_string(peer, NULL);
    const char *colon = unescaped ? strchr(unescaped, ':') : NULL;
    TcpEnd caller = {0};
    TcpEnd server = {0};
    if (!colon || !tcp_end_parse(colon + 1, &caller)) {
        error_report(error, ERROR_INSECURE, "the caller's address is not known");
        return NULL;
    }
    /* A server on localhost listens on both families. */
    if (!tcp_end_parse(address, &server))
        tcp_end_parse(IN6_IS_ADDR_V4MAPPED(&caller.address) ? "127.0.0.1:0" : "[::1]:0", &server);
    server.port = (uint16_t)port;
    g_autofree char *user = NULL;
    if (access_check_caller(&caller, &server, &user, error))
        return message_printf(arena, "user %s at %s", user, unescaped);
    if (user) /* else it has only hung up */
        wire_warn("refused a call: %s", (*error)->message);
    return NULL;
}

const char *credentials_check_caller(grpc_call *call, const char *address, int port, Arena *arena,
                                     GError **error)
{
    char *borrowed = grpc_call_get_peer(call);
    const char *peer = message_string(arena, borrowed);
    gpr_free(borrowed);
    if (access_tls())
        return check_certificate(call, peer, arena, error);
    return access_checks_callers() ? check_user(peer, address, port, arena, error) : peer;
}
