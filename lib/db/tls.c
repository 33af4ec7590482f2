#include "lib/db/tls.h"

#include <sys/socket.h>

#include "lib/base/certificate.h"
#include "lib/base/error.h"

/* OpenSSL's announcement carries no argument of the caller's. */
static _Thread_local TlsWatch *thread_watch;

static bool check_chain(const SSL *session, GError **error)
{
    long result = SSL_get_verify_result(session);
    return result == X509_V_OK ||
           error_set(error, ERROR_DB_ACCESS, "ssl-ca does not vouch for the server: %s",
                     X509_verify_cert_error_string(result));
}

static bool is_listed(GPtrArray *list, const char *text)
{
    return g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL);
}

static bool check_names(X509 *certificate, const DbConfig *config, GError **error)
{
    g_autofree char *name = certificate_common_name(certificate);
    if (config->cert_allowed_cn && !is_listed(config->cert_allowed_cn, name))
        return error_set(error, ERROR_DB_ACCESS,
                         "the server's certificate is for \"%s\", which is not in cert-allowed-cn",
                         name);
    if (db_tls_mode(config) != DB_TLS_VERIFY_IDENTITY ||
        certificate_names_host(certificate, config->host))
        return true;
    error_report(error, ERROR_DB_ACCESS,
                 "the server's certificate, for \"%s\", does not name the host %s", name,
                 config->host);
    return error_set_hint(error, "call the server by a name in its certificate; or set "
                                 "security.mode to VERIFY_CA, and list the certificate's common "
                                 "name in cert-allowed-cn if ssl-ca signs for other servers too");
}

static bool check_pin(const X509 *certificate, GPtrArray *pins, GError **error)
{
    g_autofree char *fingerprint = certificate_fingerprint(certificate);
    if (is_listed(pins, fingerprint))
        return true;
    error_report(error, ERROR_DB_ACCESS,
                 "the server's certificate has the fingerprint %s, which is not in "
                 "cert-fingerprints",
                 fingerprint);
    return error_set_hint(error, "if the server or its certificate was replaced on purpose, add "
                                 "that fingerprint to the list, and run operate-source update or "
                                 "update-task");
}

static bool check_certificate(const SSL *session, const DbConfig *config, GError **error)
{
    if (db_tls_mode(config) < DB_TLS_VERIFY_CA)
        return true;
    X509 *certificate = SSL_get0_peer_certificate(session);
    if (!certificate)
        return error_set(error, ERROR_DB_ACCESS, "the server shows no certificate");
    return (!config->ssl_ca || check_chain(session, error)) &&
           (!config->cert_fingerprints ||
            check_pin(certificate, config->cert_fingerprints, error)) &&
           check_names(certificate, config, error);
}

static void note_certificate(const SSL *session, const char *host, DbCertificate *fetched)
{
    X509 *certificate = SSL_get0_peer_certificate(session);
    if (!certificate)
        return;
    g_autofree char *fingerprint = certificate_fingerprint(certificate);
    g_strlcpy(fetched->fingerprint, fingerprint, sizeof fetched->fingerprint);
    fetched->is_public = certificate_names_host(certificate, host) &&
                         certificate_is_vouched_for(certificate, SSL_get_peer_cert_chain(session),
                                                    db_public_authorities());
}

static void on_progress(const SSL *session, int where, G_GNUC_UNUSED int value)
{
    TlsWatch *watch = thread_watch;
    if (!watch || watch->rejection)
        return;
    const DbConfig *config = watch->config;
    if ((where & SSL_CB_ALERT) && config->ssl_ca && db_tls_mode(config) >= DB_TLS_VERIFY_CA)
        check_chain(session, &watch->rejection);
    if (!(where & SSL_CB_HANDSHAKE_DONE))
        return;
    if (watch->fetched)
        note_certificate(session, config->host, watch->fetched);
    if (!watch->fetched && check_certificate(session, config, &watch->rejection))
        watch->session = (SSL *)session;
    else
        shutdown(SSL_get_fd(session), SHUT_RDWR);
}

static void on_new_session(void *session, G_GNUC_UNUSED void *value,
                           G_GNUC_UNUSED CRYPTO_EX_DATA *data, G_GNUC_UNUSED int index,
                           G_GNUC_UNUSED long number, G_GNUC_UNUSED void *pointer)
{
    if (!thread_watch)
        return;
    thread_watch->started = true;
    SSL_set_info_callback(session, on_progress);
    if (!thread_watch->on_start)
        return;
    SSL_set_verify(session, SSL_VERIFY_NONE, NULL); /* check_chain still gets the result */
    thread_watch->on_start(thread_watch->data);
}

void tls_library_init(void)
{
    /* An abandoned login may still be inside OpenSSL when the process exits. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    SSL_get_ex_new_index(0, NULL, on_new_session, NULL, NULL);
}

void tls_watch_thread(TlsWatch *watch)
{
    thread_watch = watch;
}
