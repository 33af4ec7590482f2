#include "lib/db/session.h"

#include "lib/base/error.h"
#include "lib/db/load.h"

/* The command byte and query attributes, and the server's limit is exclusive. */
enum {
    PACKET_FRAMING = 16
};

/* A comment to every other server. TiDB's VERSION() can be configured to say anything. */
#define ONLY_TIDB_READS " /*T! , tidb_version(), GREATEST(@@tidb_mem_quota_query, 0) */"

static const char *const FIXED_VARIABLES[] = {
    "autocommit",
    "character_set_client",
    "character_set_connection",
    "character_set_results",
    "collation_connection",
    "completion_type",
    "resultset_metadata",
    "sql_select_limit",
    "tidb_txn_mode",
    "time_zone",
    "wait_timeout",
    NULL,
};

/* The last six are combinations that would bring ANSI_QUOTES back. */
static const char *const QUOTING_MODES[] = {
    "ANSI_QUOTES",
    "NO_BACKSLASH_ESCAPES",
    "EMPTY_STRING_IS_NULL",
    "ANSI",
    "DB2",
    "MAXDB",
    "MSSQL",
    "ORACLE",
    "POSTGRESQL",
    NULL,
};

/* Server-wide settings meant for people, which would cut a long or keyless statement short. */
static const char *const GUARDS_OFF[] = {
    [DB_MYSQL] = "completion_type = 0, sql_big_selects = 1, max_execution_time = 0",
    [DB_MARIADB] = "completion_type = 0, sql_big_selects = 1, max_statement_time = 0",
    /* The fence and repairs rely on row locks, and a row keeps the source's key. */
    [DB_TIDB] = ("max_execution_time = 0, tidb_txn_mode = 'pessimistic', "
                 "allow_auto_random_explicit_insert = 1"),
};

bool db_session_variable_is_fixed(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(FIXED_VARIABLES, lower);
}

void db_session_read_version(const char *text, DbServer *server)
{
    const char *tidb = strstr(text, "-TiDB-");
    server->flavor = tidb ? DB_TIDB : strstr(text, "MariaDB") ? DB_MARIADB : DB_MYSQL;
    const char *rest = tidb ? tidb + strlen("-TiDB-") : text;
    rest += *rest == 'v';
    server->version = 0;
    for (int part = 0; part < 3; part++) {
        char *end = NULL;
        server->version = server->version * 100 + (unsigned)g_ascii_strtoull(rest, &end, 10);
        rest = *end == '.' ? end + 1 : "";
    }
}

void db_session_read_tidb_version(const char *text, DbServer *server)
{
    g_autofree char *plain = g_strconcat("-TiDB-", text + strcspn(text, "0123456789\n"), NULL);
    db_session_read_version(plain, server);
}

char *db_session_plain_sql_mode(const char *sql_mode)
{
    g_auto(GStrv) modes = g_strsplit(sql_mode, ",", -1);
    GString *kept = g_string_new(NULL);
    for (char **mode = modes; *mode; mode++)
        if (!g_strv_contains(QUOTING_MODES, *mode))
            g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *mode);
    return g_string_free(kept, false);
}

/* before is empty, or statements that share the round trip. */
static DbResult *query_row(Db *db, const char *before, const char *columns, GError **error)
{
    /* The LIMIT overrides a server-wide sql_select_limit of 0. */
    g_autoptr(DbResult) result = db_query(db, error, "%sSELECT %s LIMIT 1", before, columns);
    if (!result)
        return NULL;
    if (!db_result_next(result) || !db_result_text(result, 0)) {
        error_report(error, ERROR_DB_REFUSED, "the server does not tell %s", columns);
        return NULL;
    }
    return g_steal_pointer(&result);
}

static bool set_plain_sql_mode(Db *db, const char *sql_mode, GError **error)
{
    g_autofree char *plain = db_session_plain_sql_mode(sql_mode);
    if (g_str_equal(plain, sql_mode))
        return true;
    /* Under EMPTY_STRING_IS_NULL no literal spells the empty mode. */
    return db_exec(db, error, *plain ? "SET SESSION sql_mode = %q" : "SET SESSION sql_mode = 0",
                   plain);
}

static bool make_sql_mode_plain(Db *db, GError **error)
{
    g_autoptr(DbResult) row = query_row(db, "", "@@session.sql_mode", error);
    return row && set_plain_sql_mode(db, db_result_text(row, 0), error);
}

static bool describe_server(Db *db, const DbConfig *config, DbServer *server, GError **error)
{
    g_autoptr(DbResult) row =
        query_row(db, "SET NAMES utf8mb4 COLLATE utf8mb4_bin; ",
                  "VERSION(), @@max_allowed_packet, @@lower_case_table_names, @@session.sql_mode, "
                  "@@log_bin AND @@binlog_format <> 'ROW'" ONLY_TIDB_READS,
                  error);
    if (!row)
        return false;
    db_session_read_version(db_result_text(row, 0), server);
    if (db_result_text(row, 5))
        db_session_read_tidb_version(db_result_text(row, 5), server);
    server->memory_quota = db_result_number(row, 6);
    uint64_t limit = db_result_number(row, 1);
    if (config->max_allowed_packet > 0)
        limit = MIN(limit, config->max_allowed_packet);
    server->max_allowed_packet = limit - MIN(limit, PACKET_FRAMING);
    server->logs_statements = db_result_number(row, 4);
    server->lower_case_table_names = (unsigned)db_result_number(row, 2);
    return !db_result_text(row, 3) || set_plain_sql_mode(db, db_result_text(row, 3), error);
}

/* Numeric and boolean variables refuse a quoted value. */
static bool is_bare_value(const char *value)
{
    const char *digits = value + (*value == '-');
    return (g_ascii_isdigit(*digits) && digits[strspn(digits, "0123456789.")] == '\0') ||
           g_ascii_strcasecmp(value, "true") == 0 || g_ascii_strcasecmp(value, "false") == 0;
}

static bool set_variable(Db *db, const char *name, const char *value, GError **error)
{
    const char *format = is_bare_value(value) ? "SET SESSION %n = %s" : "SET SESSION %n = %q";
    if (!db_exec(db, error, format, name, value)) {
        g_prefix_error(error, "session variable %s: ", name);
        return false;
    }
    return g_ascii_strcasecmp(name, "sql_mode") != 0 || make_sql_mode_plain(db, error);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool set_variables(Db *db, GHashTable *session, GError **error)
{
    /* Sorted, so that variables which affect each other end the same on every connection. */
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(session), compare_names);
    for (const GList *name = names; name; name = name->next)
        if (!db_session_variable_is_fixed(name->data) &&
            !set_variable(db, name->data, g_hash_table_lookup(session, name->data), error))
            return false;
    return true;
}

bool db_session_prepare(Db *db, const DbConfig *config, DbServer *server, GError **error)
{
    db_load_note_own(db);
    return describe_server(db, config, server, error) &&
           db_exec(db, error,
                   "SET SESSION autocommit = 1, time_zone = '+00:00', wait_timeout = 2147483, "
                   "sql_select_limit = 18446744073709551615, sql_safe_updates = 0, "
                   "sql_auto_is_null = 0, %s",
                   GUARDS_OFF[server->flavor]) &&
           (!config->session || set_variables(db, config->session, error));
}

/* The gain is in MySQL's lexer, which TiDB does not have. */
const char *db_reading_sql(const Db *db, DbReading reading)
{
    return reading == DB_READS_BYTES && db_server(db)->flavor != DB_TIDB
               ? "SET character_set_client='binary'"
               : "SET character_set_client='utf8mb4'";
}
