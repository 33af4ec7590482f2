/* Name look-up and the library's handshake cannot be interrupted, so they run on a thread of their
 * own, which the caller abandons when it is cancelled or runs out of time. That thread also takes
 * the library's per-thread state with it. */
#include "lib/db/login.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/db/failure.h"
#include "lib/db/tls.h"

enum {
    CONNECT_TIMEOUT_S = 5,
    LOGIN_TIMEOUT_MS = 15000,
    LARGEST_PACKET = 1 << 30,
    ACCESS_DENIED = 1045,
    TLS_FAILED = 2026,
    SECURE_TRANSPORT_REQUIRED = 3159,
};

typedef enum {
    TLS_OFF,
    TLS_IF_OFFERED,
    TLS_REQUIRED,
    TLS_VERIFIED,
} TlsMode;

/* Shared by the caller and the thread; the last to let go frees it. */
typedef struct {
    DbConfig config; /* a copy of the strings that the login needs */
    GStrv common_names;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int holders;
    bool finished;
    DbLink link;
    GError *error;
} Login;

#ifdef LIBMARIADB
static void set_library_options(MYSQL *mysql, TlsMode mode)
{
    my_bool use_tls = mode != TLS_OFF;
    my_bool check_host_name = false;
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &use_tls);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_host_name);
}

int db_link_socket(const DbLink *link)
{
    return mysql_get_socket(link->mysql);
}
#else
static void set_library_options(MYSQL *mysql, TlsMode mode)
{
    static const unsigned MODES[] = {
        [TLS_OFF] = SSL_MODE_DISABLED,
        [TLS_IF_OFFERED] = SSL_MODE_PREFERRED,
        [TLS_REQUIRED] = SSL_MODE_REQUIRED,
        [TLS_VERIFIED] = SSL_MODE_VERIFY_CA,
    };
    bool fetch_key = true; /* caching_sha2_password needs it without TLS */
    mysql_options(mysql, MYSQL_OPT_SSL_MODE, &MODES[mode]);
    mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &fetch_key);
}

int db_link_socket(const DbLink *link)
{
    return link->mysql->net.fd;
}
#endif

static void set_options(MYSQL *mysql, const DbConfig *config, TlsMode mode)
{
    unsigned protocol = MYSQL_PROTOCOL_TCP;
    unsigned timeout = CONNECT_TIMEOUT_S;
    unsigned local_infile = config->loads_data;
    unsigned long largest_packet = LARGEST_PACKET;
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &local_infile);
    db_offer_data(mysql, NULL);
    mysql_options(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &largest_packet);
    if (config->ssl_ca)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, config->ssl_ca);
    if (config->ssl_cert)
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, config->ssl_cert);
    if (config->ssl_key)
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, config->ssl_key);
    set_library_options(mysql, mode);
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
    return error_set_hint(error, "check the user, the password and the security settings");
}

static bool handshake(const Login *login, TlsMode mode, DbLink *link, GError **error)
{
    const DbConfig *config = &login->config;
    MYSQL *mysql = mysql_init(NULL);
    if (!mysql)
        return error_set(error, ERROR_DB_CONNECTION, "no memory for a connection");
    set_options(mysql, config, mode);

    TlsWatch watch = {.verify = mode == TLS_VERIFIED, .common_names = login->common_names};
    tls_watch_thread(&watch);
    bool ok = mysql_real_connect(mysql, config->host, config->user, config->password, NULL,
                                 config->port, NULL, CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS);
    tls_watch_thread(NULL);

    bool offered = !mysql->server_capabilities || (mysql->server_capabilities & CLIENT_SSL);
    if (watch.rejection)
        ok = error_move(error, &watch.rejection);
    else if (mode >= TLS_REQUIRED && !offered)
        ok = error_set(error, ERROR_DB_ACCESS, "the server does not offer TLS");
    else if (!ok && mode >= TLS_REQUIRED && mysql_errno(mysql) == TLS_FAILED && !watch.started)
        db_failure_report(error, ERROR_DB_ACCESS, TLS_FAILED, mysql_error(mysql));
    else if (!ok)
        report_refusal(mysql, error);
    else if (mode == TLS_VERIFIED && !watch.session)
        ok = error_set(error, ERROR_DB_ACCESS, "ssl-ca needs a client library that uses OpenSSL");

    if (ok)
        *link = (DbLink){mysql, watch.session};
    else
        mysql_close(mysql);
    return ok;
}

static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

static bool connect_link(const Login *login, DbLink *link, GError **error)
{
    const DbConfig *config = &login->config;
    if (config->ssl_ca || config->ssl_cert)
        return handshake(login, config->ssl_ca ? TLS_VERIFIED : TLS_REQUIRED, link, error);
    if (is_loopback(config->host)) {
        g_autoptr(GError) plain = NULL;
        if (handshake(login, TLS_OFF, link, &plain))
            return true;
        /* An account with REQUIRE SSL is denied like a wrong password. */
        unsigned number = error_server_code(plain);
        if (number != ACCESS_DENIED && number != SECURE_TRANSPORT_REQUIRED)
            return error_move(error, &plain);
    }
    return handshake(login, TLS_IF_OFFERED, link, error);
}

static char *copy_path(const char *path)
{
    return path && *path ? g_strdup(path) : NULL;
}

static Login *login_new(const DbConfig *config)
{
    Login *login = g_new0(Login, 1);
    /* Given NULL, the libraries would take the user and password from the environment. */
    login->config = (DbConfig){
        .host = g_strdup(config->host),
        .port = config->port,
        .loads_data = config->loads_data,
        .user = g_strdup(config->user ? config->user : ""),
        .password = g_strdup(config->password ? config->password : ""),
        .ssl_ca = copy_path(config->ssl_ca),
        .ssl_cert = copy_path(config->ssl_cert),
        .ssl_key = copy_path(config->ssl_key),
    };
    const GPtrArray *names = config->cert_allowed_cn;
    if (names && names->len > 0) {
        login->common_names = g_new0(char *, names->len + 1);
        for (guint i = 0; i < names->len; i++)
            login->common_names[i] = g_strdup(names->pdata[i]);
    }
    pthread_mutex_init(&login->mutex, NULL);
    clock_cond_init(&login->changed);
    login->holders = 1;
    return login;
}

static void login_release(Login *login)
{
    {
        LOCK_SCOPE(&login->mutex);
        if (--login->holders > 0)
            return;
    }
    if (login->link.mysql)
        mysql_close(login->link.mysql);
    g_clear_error(&login->error);
    g_free(login->config.host);
    g_free(login->config.user);
    g_free(login->config.password);
    g_free(login->config.ssl_ca);
    g_free(login->config.ssl_cert);
    g_free(login->config.ssl_key);
    g_strfreev(login->common_names);
    pthread_cond_destroy(&login->changed);
    pthread_mutex_destroy(&login->mutex);
    g_free(login);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Login, login_release)

static void *login_run(void *data)
{
    Login *login = data;
    connect_link(login, &login->link, &login->error);
    {
        LOCK_SCOPE(&login->mutex);
        login->finished = true;
        pthread_cond_signal(&login->changed);
    }
    login_release(login);
    mysql_thread_end();
    return NULL;
}

static void login_wake(void *data)
{
    Login *login = data;
    LOCK_SCOPE(&login->mutex);
    pthread_cond_signal(&login->changed);
}

static bool login_wait(Login *login, const Cancel *cancel)
{
    int64_t deadline = clock_now_ms() + LOGIN_TIMEOUT_MS;
    LOCK_SCOPE(&login->mutex);
    while (!login->finished && !cancel_fired(cancel) &&
           clock_wait_until(&login->changed, &login->mutex, deadline))
        continue;
    return login->finished;
}

static bool check_security(const Login *login, GError **error)
{
    const DbConfig *config = &login->config;
    if (login->common_names && !config->ssl_ca)
        return error_set(error, ERROR_DB_ACCESS, "cert-allowed-cn proves nothing without ssl-ca");
    const char *paths[] = {config->ssl_ca, config->ssl_cert, config->ssl_key};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return error_set(error, ERROR_DB_ACCESS, "read %s: %s", paths[i], g_strerror(errno));
    return true;
}

bool db_login(const DbConfig *config, Cancel *cancel, DbLink *link, GError **error)
{
    g_autoptr(Login) login = login_new(config);
    if (!cancel_check(cancel, error) || !check_security(login, error))
        return false;

    pthread_t thread;
    login->holders++;
    int failure = pthread_create(&thread, NULL, login_run, login);
    if (failure) {
        login->holders--;
        return error_set(error, ERROR_DB_CONNECTION, "start a thread: %s", g_strerror(failure));
    }
    cancel_watch(cancel, login_wake, login);
    bool finished = login_wait(login, cancel);
    cancel_unwatch(cancel, login);

    if (!finished) {
        pthread_detach(thread);
        return cancel_check(cancel, error) &&
               error_set(error, ERROR_DB_CONNECTION, "the login took more than %d seconds",
                         LOGIN_TIMEOUT_MS / 1000);
    }
    pthread_join(thread, NULL);
    if (login->error)
        return error_move(error, &login->error);
    *link = login->link;
    login->link = (DbLink){0};
    return true;
}
