#include "lib/db/security.h"

#include <arpa/inet.h>

#include "lib/base/error.h"
#include "lib/db/connection.h"

static const char *const MODE_NAMES[] = {
    [DB_TLS_NOT_GIVEN] = "",          [DB_TLS_DISABLED] = "DISABLED",
    [DB_TLS_PREFERRED] = "PREFERRED", [DB_TLS_REQUIRED] = "REQUIRED",
    [DB_TLS_VERIFY_CA] = "VERIFY_CA", [DB_TLS_VERIFY_IDENTITY] = "VERIFY_IDENTITY",
};

const char *db_tls_mode_name(DbTlsMode mode)
{
    return MODE_NAMES[mode];
}

bool db_tls_mode_parse(const char *name, DbTlsMode *mode, GError **error)
{
    g_autofree char *wanted = g_strdelimit(g_ascii_strup(name, -1), "-", '_');
    for (*mode = DB_TLS_DISABLED; *mode <= DB_TLS_VERIFY_IDENTITY; (*mode)++)
        if (g_str_equal(wanted, MODE_NAMES[*mode]))
            return true;
    return error_set(error, ERROR_CONFIG,
                     "must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY");
}

char *db_fingerprint_parse(const char *text)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    for (; g_ascii_isxdigit(*text) || *text == ':'; text++)
        if (*text != ':')
            g_string_append_c(digits, g_ascii_tolower(*text));
    return !*text && digits->len == DB_FINGERPRINT_DIGITS ? g_strdup(digits->str) : NULL;
}

bool db_host_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

DbTlsMode db_tls_mode(const DbConfig *config)
{
    if (config->tls_mode != DB_TLS_NOT_GIVEN)
        return config->tls_mode;
    if (config->cert_fingerprints || config->cert_allowed_cn)
        return DB_TLS_VERIFY_CA;
    if (config->ssl_ca)
        return DB_TLS_VERIFY_IDENTITY;
    return !config->ssl_cert && db_host_is_loopback(config->host) ? DB_TLS_PREFERRED
                                                                  : DB_TLS_REQUIRED;
}

bool db_security_check(const DbConfig *config, GError **error)
{
    DbTlsMode mode = db_tls_mode(config);
    return mode < DB_TLS_VERIFY_CA || config->ssl_ca || config->cert_fingerprints ||
           error_set(error, ERROR_CONFIG, "mode %s needs ssl-ca or cert-fingerprints",
                     db_tls_mode_name(mode));
}

const char *db_tls_version(const Db *db)
{
    if (db->link.tls)
        return SSL_get_version(db->link.tls);
    return mysql_get_ssl_cipher(db->link.mysql) ? "TLS" : NULL;
}

char *db_security_describe(const DbConfig *config, const char *tls_version)
{
    DbTlsMode mode = db_tls_mode(config);
    if (!tls_version && db_host_is_loopback(config->host))
        return g_strdup("clear text, on loopback");
    if (!tls_version)
        return g_strdup_printf("clear text, as mode %s allows", db_tls_mode_name(mode));
    if (mode < DB_TLS_VERIFY_CA)
        return g_strdup_printf("%s, but the server is not verified", tls_version);
    return g_strconcat(tls_version,
                       config->cert_fingerprints ? ", with a pinned certificate"
                                                 : ", with a certificate that ssl-ca vouches for",
                       config->cert_allowed_cn ? ", whose name is in cert-allowed-cn" : "",
                       mode == DB_TLS_VERIFY_IDENTITY ? "; the host name is checked" : "", NULL);
}

bool db_security_is_unverified_by_default(const DbConfig *config)
{
    return config->tls_mode == DB_TLS_NOT_GIVEN && db_tls_mode(config) < DB_TLS_VERIFY_CA &&
           !db_host_is_loopback(config->host);
}

const char *db_public_authorities(void)
{
    static const char *const BUNDLES[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt"};
    const char *named = g_getenv(X509_get_default_cert_file_env());
    if (named && g_path_is_absolute(named))
        return named;
    for (size_t i = 0; i < G_N_ELEMENTS(BUNDLES); i++)
        if (g_file_test(BUNDLES[i], G_FILE_TEST_EXISTS))
            return BUNDLES[i];
    return X509_get_default_cert_file();
}
