/* Name look-up and the library's handshake cannot be interrupted, so they run on a thread of their
 * own, which the caller abandons when it is cancelled or runs out of time. That thread also takes
 * the library's per-thread state with it. */
#include "lib/db/login.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/db/handshake.h"

enum {
    LOGIN_TIMEOUT_MS = 15000,
};

/* Shared by the caller and the thread; the last to let go frees it. */
typedef struct {
    DbConfig *config;
    bool only_fetches_certificate;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int holders;
    bool finished;
    DbLink link;
    DbCertificate certificate;
    GError *error;
} Login;

static GPtrArray *copy_strings(const GPtrArray *strings)
{
    if (!strings || strings->len == 0)
        return NULL;
    GPtrArray *copy = strings_new();
    for (guint i = 0; i < strings->len; i++)
        g_ptr_array_add(copy, g_strdup(strings->pdata[i]));
    return copy;
}

static char *copy_path(const char *path)
{
    return path && *path ? g_strdup(path) : NULL;
}

DbConfig *db_login_config_copy(const DbConfig *config)
{
    DbConfig *copy = g_new0(DbConfig, 1);
    /* Given NULL, the libraries would take the user and password from the environment. */
    *copy = (DbConfig){
        .host = g_strdup(config->host),
        .port = config->port,
        .loads_data = config->loads_data,
        .user = g_strdup(config->user ? config->user : ""),
        .password = g_strdup(config->password ? config->password : ""),
        .ssl_ca = copy_path(config->ssl_ca),
        .ssl_cert = copy_path(config->ssl_cert),
        .ssl_key = copy_path(config->ssl_key),
        .tls_mode = config->tls_mode,
        .cert_allowed_cn = copy_strings(config->cert_allowed_cn),
        .cert_fingerprints = copy_strings(config->cert_fingerprints),
    };
    return copy;
}

void db_login_config_free(DbConfig *config)
{
    g_free(config->host);
    g_free(config->user);
    g_free(config->password);
    g_free(config->ssl_ca);
    g_free(config->ssl_cert);
    g_free(config->ssl_key);
    g_clear_pointer(&config->cert_allowed_cn, g_ptr_array_unref);
    g_clear_pointer(&config->cert_fingerprints, g_ptr_array_unref);
    g_free(config);
}

static Login *login_new(const DbConfig *config)
{
    Login *login = g_new0(Login, 1);
    login->config = db_login_config_copy(config);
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
    db_login_config_free(login->config);
    pthread_cond_destroy(&login->changed);
    pthread_mutex_destroy(&login->mutex);
    g_free(login);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Login, login_release)

static void *login_run(void *data)
{
    Login *login = data;
    if (login->only_fetches_certificate)
        handshake_fetch_certificate(login->config, &login->certificate, &login->error);
    else
        handshake_log_in(login->config, &login->link, &login->error);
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
    const DbConfig *config = login->config;
    DbTlsMode mode = db_tls_mode(config);
    if (!db_security_check(config, error))
        return false;
    const char *paths[] = {mode >= DB_TLS_VERIFY_CA ? config->ssl_ca : NULL, config->ssl_cert,
                           config->ssl_key};
    for (size_t i = 0; mode != DB_TLS_DISABLED && i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return error_set(error, ERROR_DB_ACCESS, "read %s: %s", paths[i], g_strerror(errno));
    return true;
}

static bool login_perform(Login *login, Cancel *cancel, GError **error)
{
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
    return !login->error || error_move(error, &login->error);
}

bool db_login(const DbConfig *config, Cancel *cancel, DbLink *link, GError **error)
{
    g_autoptr(Login) login = login_new(config);
    if (!login_perform(login, cancel, error))
        return false;
    *link = login->link;
    login->link = (DbLink){0};
    return true;
}

bool db_fetch_certificate(const DbConfig *config, Cancel *cancel, DbCertificate *certificate,
                          GError **error)
{
    g_autoptr(Login) login = login_new(&(DbConfig){.host = config->host,
                                                   .port = config->port,
                                                   .tls_mode = DB_TLS_REQUIRED,
                                                   .ssl_cert = config->ssl_cert,
                                                   .ssl_key = config->ssl_key});
    login->only_fetches_certificate = true;
    if (!login_perform(login, cancel, error))
        return false;
    *certificate = login->certificate;
    return true;
}
