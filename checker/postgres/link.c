#include "checker/postgres/link.h"

#include <libpq-fe.h>
#include <poll.h>

#include "checker/postgres/dialect.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/db/security.h"

enum {
    POLL_MS = 100, /* how soon a cancel is noticed */
    CONNECT_TIMEOUT_MS = 30000,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

struct PostgresLink {
    PGconn *connection;
    Cancel *cancel;
};

static bool report(const PostgresLink *link, ErrorCode code, GError **error)
{
    g_autofree char *text = g_strdelimit(g_strdup(PQerrorMessage(link->connection)), "\n\t", ' ');
    return error_set(error, code, "%s", g_strstrip(text));
}

static bool wait_for_socket(const PostgresLink *link, short events, int64_t deadline_ms,
                            GError **error)
{
    struct pollfd socket = {PQsocket(link->connection), events, 0};
    while (cancel_check(link->cancel, error)) {
        if (socket.fd < 0 || poll(&socket, 1, POLL_MS) > 0)
            return true;
        if (clock_now_ms() > deadline_ms)
            return error_set(error, ERROR_DB_CONNECTION, "the server does not answer");
    }
    return false;
}

static bool report_result(const PostgresLink *link, const PGresult *result, GError **error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!state)
        return report(link, ERROR_DB_CONNECTION, error);
    ErrorCode code = ERROR_DB_REFUSED;
    if (g_str_has_prefix(state, "08") || g_str_has_prefix(state, "57P"))
        code = ERROR_DB_CONNECTION;
    else if (g_str_has_prefix(state, "40") || g_str_equal(state, "55P03") ||
             g_str_equal(state, "57014"))
        code = ERROR_DB_BUSY;
    return error_set(error, code, "Error %s: %s", state,
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

bool postgres_link_run(PostgresLink *link, const char *sql, WireVisit *visit, void *data,
                       GError **error)
{
    PGconn *connection = link->connection;
    if (!PQsendQuery(connection, sql) || !PQsetSingleRowMode(connection))
        return report(link, ERROR_DB_CONNECTION, error);
    g_autoptr(GArray) values = ARRAY_OF(Slice);
    for (;;) {
        while (PQisBusy(connection)) {
            if (!wait_for_socket(link, POLLIN, INT64_MAX, error))
                return false;
            if (!PQconsumeInput(connection))
                return report(link, ERROR_DB_CONNECTION, error);
        }
        g_autoptr(PGresult) result = PQgetResult(connection);
        if (!result)
            return true;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            return report_result(link, result, error);
        if (PQresultStatus(result) != PGRES_SINGLE_TUPLE || !visit)
            continue;
        g_array_set_size(values, (guint)PQnfields(result));
        for (int i = 0; i < PQnfields(result); i++)
            g_array_index(values, Slice, i) =
                PQgetisnull(result, 0, i)
                    ? (Slice){0}
                    : slice_of(PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i));
        if (!visit(data, (Slice *)values->data, error))
            return false;
    }
}

static void ignore_notice(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *text)
{
}

static const char *ssl_mode_of(const DbConfig *config)
{
    static const char *const NAMES[] = {
        [DB_TLS_DISABLED] = "disable",
        [DB_TLS_PREFERRED] = "prefer",
        [DB_TLS_REQUIRED] = "require",
        [DB_TLS_VERIFY_CA] = "verify-ca",
        [DB_TLS_VERIFY_IDENTITY] = "verify-full",
    };
    return NAMES[db_tls_mode(config)];
}

static bool report_login(const PostgresLink *link, const DbConfig *config, GError **error)
{
    bool was_asked = PQconnectionUsedPassword(link->connection);
    report(link, was_asked ? ERROR_DB_ACCESS : ERROR_DB_CONNECTION, error);
    if (!was_asked && db_tls_mode(config) >= DB_TLS_REQUIRED)
        error_set_hint(error, "security.mode is %s; a server that has no TLS needs DISABLED",
                       db_tls_mode_name(db_tls_mode(config)));
    return false;
}

static bool log_in(PostgresLink *link, const CheckServer *server, GError **error)
{
    static const char *const KEYS[] = {"host",
                                       "port",
                                       "user",
                                       "password",
                                       "dbname",
                                       "sslmode",
                                       "sslrootcert",
                                       "sslcert",
                                       "sslkey",
                                       "client_encoding",
                                       "application_name",
                                       "keepalives_idle",
                                       NULL};
    const DbConfig *config = server->config;
    if (config->cert_fingerprints)
        return error_set(error, ERROR_UNSUPPORTED,
                         "cert-fingerprints is not supported with PostgreSQL: use ssl-ca");
    g_autofree char *port = g_strdup_printf("%u", config->port);
    const char *const values[] = {config->host,
                                  port,
                                  config->user,
                                  config->password,
                                  server->postgres_database,
                                  ssl_mode_of(config),
                                  db_tls_mode(config) >= DB_TLS_VERIFY_CA ? config->ssl_ca : NULL,
                                  config->ssl_cert,
                                  config->ssl_key,
                                  "UTF8",
                                  "sluice",
                                  "20",
                                  NULL};
    link->connection = PQconnectStartParams(KEYS, values, false);
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
    int64_t deadline_ms = clock_now_ms() + CONNECT_TIMEOUT_MS;
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;
         status = PQconnectPoll(link->connection)) {
        if (status == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD)
            return report_login(link, config, error);
        if (!wait_for_socket(link, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline_ms,
                             error))
            return false;
    }
    return true;
}

static bool prepare_session(PostgresLink *link, const DbConfig *config, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GList) names = config->session ? g_hash_table_get_keys(config->session) : NULL;
    for (const GList *name = names; name; name = name->next) {
        postgres_quote(g_string_append(sql, "SELECT set_config("), slice_of_string(name->data));
        postgres_quote(g_string_append_c(sql, ','),
                       slice_of_string(g_hash_table_lookup(config->session, name->data)));
        g_string_append(sql, ",false);");
    }
    /* With row_security off, a policy that would hide rows is an error. */
    g_string_append(
        sql, "SET default_transaction_read_only=on; SET TimeZone='UTC'; SET DateStyle='ISO'; "
             "SET IntervalStyle='postgres'; SET extra_float_digits=3; "
             "SET statement_timeout=0; SET row_security=off");
    return postgres_link_run(link, sql->str, NULL, NULL, error);
}

PostgresLink *postgres_link_open(const CheckServer *server, Cancel *cancel, GError **error)
{
    PostgresLink *link = g_new(PostgresLink, 1);
    *link = (PostgresLink){.cancel = cancel};
    if (log_in(link, server, error) && prepare_session(link, server->config, error))
        return link;
    postgres_link_close(link);
    return NULL;
}

void postgres_link_close(PostgresLink *link)
{
    PQfinish(link->connection);
    g_free(link);
}
