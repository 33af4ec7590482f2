#include "lib/db/failure.h"

enum {
    ON_MYSQL = 1 << DB_MYSQL,
    ON_MARIADB = 1 << DB_MARIADB,
    ON_TIDB = 1 << DB_TIDB,
    ON_ALL = ON_MYSQL | ON_MARIADB | ON_TIDB,
    OPTION_PREVENTS_STATEMENT = 1290,
    UNKNOWN_ERROR = 1105,
};

/* Above 1900 the flavors give one number different meanings. */
static const struct {
    unsigned first;
    unsigned last;
    unsigned flavors;
    ErrorCode code;
} TRANSIENT[] = {
    {1020, 1020, ON_MARIADB, ERROR_DB_BUSY},       /* row changed since the snapshot */
    {1040, 1040, ON_ALL, ERROR_DB_CONNECTION},     /* too many connections */
    {1043, 1043, ON_ALL, ERROR_DB_CONNECTION},     /* handshake cut short */
    {1047, 1047, ON_ALL, ERROR_DB_CONNECTION},     /* Galera node not ready */
    {1053, 1053, ON_ALL, ERROR_DB_CONNECTION},     /* shutting down */
    {1077, 1080, ON_ALL, ERROR_DB_CONNECTION},     /* shut down, closed by force */
    {1135, 1135, ON_ALL, ERROR_DB_CONNECTION},     /* no thread for the connection */
    {1152, 1152, ON_ALL, ERROR_DB_CONNECTION},     /* aborted */
    {1154, 1161, ON_ALL, ERROR_DB_CONNECTION},     /* network errors */
    {1180, 1181, ON_ALL, ERROR_DB_CONNECTION},     /* COMMIT or ROLLBACK failed, outcome unknown */
    {1184, 1184, ON_ALL, ERROR_DB_CONNECTION},     /* aborted */
    {1203, 1203, ON_ALL, ERROR_DB_CONNECTION},     /* too many connections of one user */
    {1205, 1205, ON_ALL, ERROR_DB_BUSY},           /* lock wait */
    {1213, 1213, ON_ALL, ERROR_DB_BUSY},           /* deadlock */
    {1226, 1226, ON_ALL, ERROR_DB_CONNECTION},     /* an account's quota */
    {1317, 1317, ON_ALL, ERROR_DB_BUSY},           /* query killed */
    {1412, 1412, ON_ALL, ERROR_DB_BUSY},           /* definition changed since the snapshot */
    {1637, 1637, ON_ALL, ERROR_DB_BUSY},           /* too many transactions */
    {1792, 1792, ON_ALL, ERROR_DB_READ_ONLY},      /* transaction_read_only */
    {1836, 1836, ON_ALL, ERROR_DB_READ_ONLY},      /* read-only mode */
    {1874, 1874, ON_ALL, ERROR_DB_READ_ONLY},      /* innodb_read_only */
    {1927, 1927, ON_MARIADB, ERROR_DB_CONNECTION}, /* connection killed */
    {2001, 2006, ON_ALL, ERROR_DB_CONNECTION},     /* unreachable, unknown host, gone */
    {2012, 2013, ON_ALL, ERROR_DB_CONNECTION},     /* handshake cut short, lost */
    {2026, 2027, ON_ALL, ERROR_DB_CONNECTION},     /* lost inside a TLS record or a packet */
    {2055, 2055, ON_ALL, ERROR_DB_CONNECTION},     /* lost */
    {3032, 3032, ON_MYSQL, ERROR_DB_CONNECTION},   /* offline mode */
    {3100, 3100, ON_MYSQL, ERROR_DB_CONNECTION},   /* group replication or semi-sync hook failed */
    {3101, 3101, ON_MYSQL, ERROR_DB_BUSY},         /* group replication conflict */
    {3168, 3169, ON_MYSQL, ERROR_DB_CONNECTION},   /* not available, session killed */
    {3989, 3989, ON_MYSQL, ERROR_DB_READ_ONLY},    /* the schema is read-only */
    {4031, 4031, ON_MYSQL, ERROR_DB_CONNECTION},   /* idle for too long */
    {8002, 8002, ON_TIDB, ERROR_DB_BUSY},          /* SELECT FOR UPDATE conflict */
    {8005, 8005, ON_TIDB, ERROR_DB_BUSY},          /* write conflict */
    {8022, 8022, ON_TIDB, ERROR_DB_BUSY},          /* commit failed, safe to retry */
    {8027, 8028, ON_TIDB, ERROR_DB_BUSY},          /* schema out of date or changed */
    {8229, 8229, ON_TIDB, ERROR_DB_BUSY},          /* the transaction's locks have expired */
    {9001, 9005, ON_TIDB, ERROR_DB_BUSY},          /* PD, TiKV, a lock or a region timed out */
    {9001, 9002, ON_MYSQL | ON_MARIADB, ERROR_DB_CONNECTION}, /* ProxySQL reaches no server */
    {9006, 9008, ON_TIDB, ERROR_DB_BUSY}, /* snapshot collected, conflict, store limit */
    {9010, 9011, ON_TIDB, ERROR_DB_BUSY}, /* a region has a new leader */
};

ErrorCode db_failure_classify(DbFlavor flavor, unsigned number, const char *text)
{
    /* Any option can cause this one. The text names it in every language. */
    if (number == OPTION_PREVENTS_STATEMENT &&
        (strstr(text, "read-only") || strstr(text, "read_only")))
        return ERROR_DB_READ_ONLY;
    /* What a node says as it shuts down. A DDL job goes on without it. */
    if (flavor == DB_TIDB && number == UNKNOWN_ERROR && strstr(text, "context canceled"))
        return ERROR_DB_CONNECTION;
    for (size_t i = 0; i < G_N_ELEMENTS(TRANSIENT); i++)
        if (number >= TRANSIENT[i].first && number <= TRANSIENT[i].last &&
            (TRANSIENT[i].flavors & (1U << flavor)))
            return TRANSIENT[i].code;
    return ERROR_DB_REFUSED;
}

bool db_failure_report(GError **error, ErrorCode code, unsigned number, const char *text)
{
    error_report(error, code, "Error %u: %s", number, text);
    error_set_server_code(error, number);
    return false;
}
