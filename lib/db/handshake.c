#include "lib/db/handshake.h"

#include "lib/db/failure.h"
#include "lib/db/load.h"
#include "lib/db/tls.h"

enum {
    CONNECT_TIMEOUT_S = 5,
    LARGEST_PACKET = 1 << 30,
    ACCESS_DENIED = 1045,
    AUTH_MODE_UNSUPPORTED = 1251,
    SERVER_LACKS_PLUGIN = 1524,
    TLS_FAILED = 2026,
    CLIENT_LACKS_PLUGIN = 2059,
    SECURE_TRANSPORT_REQUIRED = 3159,
};

#ifdef LIBMARIADB
/* The others hand the password itself to whichever server asks for it. */
static const char HASHING_PLUGINS[] =
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec";

/* Connector/C goes on in clear text unless it is told to verify the server. So it is told that, and
 * told otherwise once TLS has begun, because its own checks do not fit the modes. */
static void leave_verifying_to_us(void *mysql)
{
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){false});
}

static void set_library_options(MYSQL *mysql, DbTlsMode mode, TlsWatch *watch)
{
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &(my_bool){mode != DB_TLS_DISABLED});
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){mode >= DB_TLS_REQUIRED});
    if (mode < DB_TLS_VERIFY_CA)
        mysql_options(mysql, MARIADB_OPT_RESTRICTED_AUTH, HASHING_PLUGINS);
    watch->on_start = leave_verifying_to_us;
    watch->data = mysql;
}

int db_link_socket(const DbLink *link)
{
    return mysql_get_socket(link->mysql);
}
#else
static void set_library_options(MYSQL *mysql, DbTlsMode mode, TlsWatch *watch)
{
    unsigned own = mode == DB_TLS_DISABLED                             ? SSL_MODE_DISABLED
                   : mode == DB_TLS_PREFERRED                          ? SSL_MODE_PREFERRED
                   : mode == DB_TLS_REQUIRED || !watch->config->ssl_ca ? SSL_MODE_REQUIRED
                                                                       : SSL_MODE_VERIFY_CA;
    bool fetch_key = true; /* caching_sha2_password needs it without TLS */
    mysql_options(mysql, MYSQL_OPT_SSL_MODE, &own);
    mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &fetch_key);
}

int db_link_socket(const DbLink *link)
{
    return link->mysql->net.fd;
}
#endif

static void set_options(MYSQL *mysql, DbTlsMode mode, TlsWatch *watch)
{
    const DbConfig *config = watch->config;
    unsigned protocol = MYSQL_PROTOCOL_TCP;
    unsigned timeout = CONNECT_TIMEOUT_S;
    unsigned local_infile = config->loads_data;
    unsigned long largest_packet = LARGEST_PACKET;
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &local_infile);
    db_offer_data(mysql, NULL);
    mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", DB_PROGRAM_NAME);
    mysql_options(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &largest_packet);
    if (config->ssl_ca && mode >= DB_TLS_VERIFY_CA)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, config->ssl_ca);
    if (config->ssl_cert && mode != DB_TLS_DISABLED) {
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, config->ssl_cert);
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, config->ssl_key);
    }
    set_library_options(mysql, mode, watch);
}

static bool report_refusal(MYSQL *mysql, GError **error)
{
    unsigned number = mysql_errno(mysql);
    /* The flavor is not known yet, and no number that passes for one is a refusal of another. */
    if (db_failure_classify(DB_MYSQL, number, "") != ERROR_DB_REFUSED ||
        db_failure_classify(DB_MARIADB, number, "") != ERROR_DB_REFUSED) {
        db_failure_report(error, ERROR_DB_CONNECTION, number, mysql_error(mysql));
        return error_set_hint(error, "check that the server is up, and its host and port");
    }
    db_failure_report(error, ERROR_DB_ACCESS, number, mysql_error(mysql));
    if (number == SERVER_LACKS_PLUGIN)
        return error_set_hint(error,
                              "the account's authentication plugin is missing on the server: "
                              "load it there, or give the account another with ALTER USER "
                              ".. IDENTIFIED WITH");
    if (number == CLIENT_LACKS_PLUGIN || number == AUTH_MODE_UNSUPPORTED)
        return error_set_hint(error, "the account's authentication plugin is missing on this "
                                     "machine, or sends the password itself and so needs a "
                                     "security.mode that verifies the server: install it, or give "
                                     "the account another with ALTER USER .. IDENTIFIED WITH");
    return error_set_hint(error, "check the user, the password and the security settings");
}

static bool report_failure(MYSQL *mysql, DbTlsMode mode, const TlsWatch *watch, GError **error)
{
    bool offered = !mysql->server_capabilities || (mysql->server_capabilities & CLIENT_SSL);
    if (mode >= DB_TLS_REQUIRED && !offered) {
        error_report(error, ERROR_DB_ACCESS,
                     "the server does not offer TLS, and security.mode is %s%s",
                     db_tls_mode_name(mode), watch->config->tls_mode ? "" : " by default");
        return error_set_hint(error, "turn TLS on in the server; or, if rows may cross the network "
                                     "in clear text, set security.mode to DISABLED");
    }
    if (watch->started && !watch->session) {
        /* A connection that is cut just then looks the same, so it is tried again. */
        db_failure_report(error, ERROR_DB_CONNECTION, TLS_FAILED, mysql_error(mysql));
        return error_set_hint(error, "the server must offer TLS 1.2 or later, which some builds of "
                                     "MySQL 5.7 cannot; to reach such a one in clear text, set "
                                     "security.mode to DISABLED or PREFERRED");
    }
    if (mode >= DB_TLS_REQUIRED && mysql_errno(mysql) == TLS_FAILED && !watch->started)
        return db_failure_report(error, ERROR_DB_ACCESS, TLS_FAILED, mysql_error(mysql));
    return report_refusal(mysql, error);
}

static bool attempt(DbTlsMode mode, TlsWatch *watch, DbLink *link, GError **error)
{
    const DbConfig *config = watch->config;
    MYSQL *mysql = mysql_init(NULL);
    if (!mysql)
        return error_set(error, ERROR_DB_CONNECTION, "no memory for a connection");
    set_options(mysql, mode, watch);

    tls_watch_thread(watch);
    bool ok = mysql_real_connect(mysql, config->host, config->user, config->password, NULL,
                                 config->port, NULL, CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS);
    tls_watch_thread(NULL);

    if (watch->rejection)
        ok = error_move(error, &watch->rejection);
    else if (!ok)
        report_failure(mysql, mode, watch, error);
    else if (!watch->session && (mode >= DB_TLS_VERIFY_CA || watch->fetched))
        ok = error_set(error, ERROR_DB_ACCESS,
                       "verifying the server needs a client library that uses OpenSSL");

    if (ok)
        *link = (DbLink){mysql, watch->session};
    else
        mysql_close(mysql);
    return ok;
}

/* The libraries fall back only if TLS is not offered, and not if no version of it suits both. */
static bool prefer_tls(const DbConfig *config, DbLink *link, GError **error)
{
    TlsWatch watch = {.config = config};
    g_autoptr(GError) failure = NULL;
    if (attempt(DB_TLS_PREFERRED, &watch, link, &failure))
        return true;
    if (watch.started && !watch.session)
        return attempt(DB_TLS_DISABLED, &(TlsWatch){.config = config}, link, error);
    return error_move(error, &failure);
}

bool handshake_log_in(const DbConfig *config, DbLink *link, GError **error)
{
    DbTlsMode mode = db_tls_mode(config);
    if (mode != DB_TLS_PREFERRED)
        return attempt(mode, &(TlsWatch){.config = config}, link, error);
    if (config->tls_mode == DB_TLS_NOT_GIVEN) { /* on loopback, TLS would only cost time */
        g_autoptr(GError) plain = NULL;
        if (attempt(DB_TLS_DISABLED, &(TlsWatch){.config = config}, link, &plain))
            return true;
        /* An account with REQUIRE SSL is denied like a wrong password. */
        unsigned number = error_server_code(plain);
        if (number != ACCESS_DENIED && number != SECURE_TRANSPORT_REQUIRED)
            return error_move(error, &plain);
    }
    return prefer_tls(config, link, error);
}

bool handshake_fetch_certificate(const DbConfig *config, DbCertificate *certificate, GError **error)
{
    *certificate = (DbCertificate){0};
    g_autoptr(GError) failure = NULL;
    DbLink never;
    attempt(DB_TLS_REQUIRED, &(TlsWatch){.config = config, .fetched = certificate}, &never,
            &failure);
    return *certificate->fingerprint || error_move(error, &failure);
}
