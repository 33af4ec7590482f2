#include "target/ddl/ddl_session.h"

#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/db/quote.h"
#include "lib/sql/dialect/dialect.h"
#include "lib/sql/lex/cursor.h"
#include "target/ddl/table_sql.h"

enum {
    UTF8MB4_GENERAL_CI = 45,
    UTF8MB4_0900_AI_CI = 255,
    SEASONS = 4,
    SEASON_SECONDS = 91 * 24 * 3600,
};

/* Minutes east of UTC, at a time and through the year before it. */
static bool read_offsets(Db *db, const char *zone, uint32_t time, int offsets[SEASONS],
                         GError **error)
{
    for (int i = 0; i < SEASONS; i++) {
        uint64_t then = (uint64_t)MAX((int64_t)time - (int64_t)i * SEASON_SECONDS, 1);
        g_autoptr(DbResult) row = db_query(db, error,
                                           "SELECT TIMESTAMPDIFF(MINUTE, FROM_UNIXTIME(%u), "
                                           "CONVERT_TZ(FROM_UNIXTIME(%u), '+00:00', %q))",
                                           then, then, zone);
        if (!row || !db_result_next(row))
            return false;
        const char *text = db_result_text(row, 0);
        offsets[i] = text ? (int)g_ascii_strtoll(text, NULL, 10) : G_MININT;
    }
    return true;
}

/* SYSTEM means another zone on another machine, and the target may not know a zone's name. */
static char *choose_zone(Db *target, const char *logged, uint32_t time,
                         const DdlEnvironment *environment, GError **error)
{
    if (logged[0] == '+' || logged[0] == '-')
        return g_strdup(logged);
    g_autoptr(Db) source = db_connect(environment->source, environment->cancel, error);
    int wanted[SEASONS];
    if (!source || !read_offsets(source, logged, time, wanted, error))
        return NULL;
    const char *candidates[] = {logged, environment->timezone};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates) && candidates[i]; i++) {
        int found[SEASONS];
        if (!read_offsets(target, candidates[i], time, found, error))
            return NULL;
        if (memcmp(found, wanted, sizeof found) == 0)
            return g_strdup(candidates[i]);
    }
    if (wanted[0] == G_MININT)
        return g_strdup(logged);
    char *offset = g_strdup_printf("%c%02d:%02d", wanted[0] < 0 ? '-' : '+', ABS(wanted[0]) / 60,
                                   ABS(wanted[0]) % 60);
    if (wanted[0] != wanted[1] || wanted[0] != wanted[2] || wanted[0] != wanted[3])
        g_ptr_array_add(
            environment->warnings,
            g_strdup_printf(
                "DDL ran at %s, because the target lacks the source's time zone %s, which has "
                "daylight saving: load the target's time zone tables, and name the zone as the "
                "task's timezone",
                offset, logged));
    return offset;
}

static bool set_zone(Db *db, const Query *query, const DdlEnvironment *environment, GError **error)
{
    Slice logged = query->event.time_zone;
    if (logged.size == 0)
        return true;
    g_autofree char *name =
        query->in_utc ? g_strdup("+00:00") : g_strndup((const char *)logged.data, logged.size);
    g_autofree char *zone = choose_zone(db, name, query->timestamp, environment, error);
    return zone && db_exec(db, error, "SET time_zone=%q", zone);
}

/* A collation that the target lacks gives way to its character set's default. */
static bool set_collation(Db *db, const char *scope, unsigned id, bool mariadb, GError **error)
{
    const char *name = collation_name(id, mariadb);
    if (!name)
        return true;
    g_autofree char *nearest = dialect_collation(name, db_server(db));
    g_autofree char *exact = sql_format("SET collation_%s=%q", scope, nearest);
    bool done = false;
    return db_attempt(db, &done, exact, error) &&
           (done ||
            db_exec(db, error, "SET character_set_%s=%q", scope, collation_charset(id, mariadb)));
}

/* Not every server has these, and some need a privilege. */
static bool set_defaults(Db *db, const Query *query, GError **error)
{
    const QueryEvent *event = &query->event;
    unsigned utf8mb4 = event->utf8mb4_collation ? event->utf8mb4_collation : UTF8MB4_GENERAL_CI;
    g_autofree char *collation =
        sql_format("SET default_collation_for_utf8mb4=%q", collation_name(utf8mb4, false));
    /* MySQL logs it only for a statement that defines a TIMESTAMP, as a respelt one may. */
    bool is_unknown =
        query->context.mariadb && event->explicit_defaults_for_timestamp == SETTING_ABSENT;
    g_autofree char *timestamps =
        sql_format("SET explicit_defaults_for_timestamp=%s",
                   event->explicit_defaults_for_timestamp == SETTING_OFF ? "OFF" : "ON");
    g_autofree char *clock =
        g_strdup_printf("SET timestamp=%u.%06u", query->timestamp, event->microseconds);
    g_autofree char *names = g_strdup_printf("SET lc_time_names=%u", event->time_names);
    /* The binlog does not say whether InnoDB was strict, and the source took the statement. */
    return db_attempt(db, NULL, "SET innodb_strict_mode=0", error) &&
           db_attempt(db, NULL, names, error) &&
           (utf8mb4 == UTF8MB4_0900_AI_CI || db_attempt(db, NULL, collation, error)) &&
           (is_unknown || db_attempt(db, NULL, timestamps, error)) &&
           db_exec(db, error, "%s", clock);
}

bool ddl_session_waive_policies(Db *db, GError **error)
{
    /* The source logs a key that it has generated. One is added here only if the target insists. */
    return db_attempt(db, NULL, "SET default_storage_engine=InnoDB", error) &&
           (!db_can(db, HAS_PRIMARY_KEY_POLICY) ||
            (db_attempt(db, NULL, "SET sql_require_primary_key=0", error) &&
             db_attempt(db, NULL,
                        "SET sql_generate_invisible_primary_key="
                        "@@sql_generate_invisible_primary_key AND @@sql_require_primary_key",
                        error))) &&
           (!db_can(db, HAS_FOREIGN_KEY_POLICY) ||
            db_attempt(db, NULL, "SET restrict_fk_on_non_standard_key=0", error));
}

static bool set_engine(Db *db, const DdlStep *step, GError **error)
{
    const char *own = step->query->default_engine;
    g_autofree char *sql = own ? sql_format("SET default_storage_engine=%q", own) : NULL;
    return !own || g_ascii_strcasecmp(own, "InnoDB") == 0 || db_attempt(db, NULL, sql, error);
}

/* With none logged, the source used each character set's built-in default. */
static bool set_default_collations(Db *db, const Query *query, GError **error)
{
    if (!db_can(db, HAS_COLLATION_MAP))
        return true;
    g_autoptr(GPtrArray) names = query_default_collations(query);
    g_autoptr(GString) map = g_string_new(NULL);
    for (const char **name = (const char **)names->pdata; *name; name++)
        g_string_append_printf(map, "%s%.*s=%s", map->len ? "," : "", (int)strcspn(*name, "_"),
                               *name, *name);
    return db_exec(db, error, "SET character_set_collations=%q", map->str);
}

/* It is only ever turned on, so a target that encrypts by default goes on doing so. */
static bool set_encryption(Db *db, const DdlStep *step, const DdlEnvironment *environment,
                           GError **error)
{
    if (step->query->event.default_table_encryption != SETTING_ON)
        return true;
    if (!db_can(db, HAS_DEFAULT_ENCRYPTION)) {
        g_autofree char *name = table_name_format(step->tables->pdata[0]);
        g_ptr_array_add(
            environment->warnings,
            g_strdup_printf("%s is encrypted by default on the source, and the target has no "
                            "default_table_encryption: turn on the target's own encryption",
                            name));
        return true;
    }
    g_autoptr(DbResult) row = db_query(db, error, "SELECT @@default_table_encryption");
    if (!row || !db_result_next(row))
        return false;
    if (db_result_number(row, 0) || db_exec(db, error, "SET default_table_encryption=ON"))
        return true;
    return error_set_hint(error, "the source encrypts this database by default: turn on the "
                                 "target's default_table_encryption, or grant the task's account "
                                 "SYSTEM_VARIABLES_ADMIN and TABLE_ENCRYPTION_ADMIN, and resume");
}

static bool set_as_logged(Db *db, const Query *query, GError **error)
{
    const QueryEvent *event = &query->event;
    const DbServer *server = db_server(db);
    g_autofree char *mode = query_sql_mode_names(event->sql_mode, query->context.mariadb,
                                                 server_is_mariadb(server), server->version);

    return set_defaults(db, query, error) && set_default_collations(db, query, error) &&
           set_collation(db, "server", event->server_collation, query->context.mariadb, error) &&
           set_collation(db, "connection", event->connection_collation, query->context.mariadb,
                         error) &&
           db_exec(
               db, error,
               "SET foreign_key_checks=%u, auto_increment_increment=%u, auto_increment_offset=%u, "
               "character_set_client=%q, sql_mode=%q",
               (uint64_t)event->foreign_key_checks, (uint64_t)event->auto_increment_increment,
               (uint64_t)event->auto_increment_offset, query->context.charset, mode);
}

/* A route for tables alone may lead into a schema that no CREATE DATABASE is routed to. */
static bool create_routed_schema(Db *db, const DdlStep *step, GError **error)
{
    if (step->kind != STATEMENT_CREATE_TABLE)
        return true;
    const char *routed = ((const TableName *)g_ptr_array_index(step->tables, 0))->schema;
    g_autofree char *sql = target_sql_create_schema(routed, NULL);
    if (strcmp(routed, statement_part(step->statement, 0)->table.schema) == 0)
        return true;
    /* Such a target's own default would make the schema's tables case-sensitive. */
    const Query *query = db_can(db, HAS_MYSQL_COLLATIONS) ? NULL : step->query;
    return (!query || set_collation(db, "server", query->event.server_collation,
                                    query->context.mariadb, error)) &&
           db_attempt(db, NULL, sql, error);
}

bool ddl_session_prepare(Db *db, const DdlStep *step, const DdlEnvironment *environment,
                         GError **error)
{
    g_autofree char *use = step->schema ? sql_format("USE %n", step->schema) : NULL;
    if (!create_routed_schema(db, step, error) || (use && !db_attempt(db, NULL, use, error)))
        return false;
    bool defines = step->kind == STATEMENT_CREATE_TABLE || step->kind == STATEMENT_RENAME_TABLE ||
                   ddl_step_alters(step);
    if (defines && !ddl_session_waive_policies(db, error))
        return false;
    return !step->query ||
           (set_zone(db, step->query, environment, error) && set_engine(db, step, error) &&
            set_encryption(db, step, environment, error) && set_as_logged(db, step->query, error));
}

static bool append_instant(GString *out, Db *source, const Lexer *lexer, Token literal,
                           GError **error)
{
    g_autoptr(GString) time = g_string_new(NULL);
    lexer_append_value(lexer, literal, time);
    g_autoptr(DbResult) row = db_query(source, error, "SELECT UNIX_TIMESTAMP(%q)", time->str);
    if (!row || !db_result_next(row))
        return false;
    g_string_append(out, db_result_text(row, 0) ? db_result_text(row, 0) : "NULL");
    return true;
}

bool ddl_session_settle_bounds(const DdlStep *step, GString *sql, const DdlEnvironment *environment,
                               GError **error)
{
    Slice logged = step->query ? step->query->event.time_zone : (Slice){0};
    if (logged.size == 0 || logged.data[0] == '+' || logged.data[0] == '-' || step->query->in_utc)
        return true;
    g_autofree char *zone = g_strndup((const char *)logged.data, logged.size);
    g_autoptr(TokenList) list = token_list_new(slice_of(sql->str, sql->len), &step->query->context);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Db) source = NULL;
    const char *copied = sql->str;
    bool in_bounds = false;
    for (Cursor cursor = cursor_of(list); !cursor_done(&cursor); cursor_next(&cursor)) {
        in_bounds |= cursor_sees(&cursor, "VALUES LESS THAN|VALUES IN");
        Token literal = cursor_peek(&cursor, 2), end = cursor_peek(&cursor, 3);
        if (!in_bounds || !cursor_sees(&cursor, "UNIX_TIMESTAMP (") ||
            literal.kind != TOKEN_STRING || !token_is(end, ")"))
            continue;
        if (!source && !((source = db_connect(environment->source, environment->cancel, error)) &&
                         db_exec(source, error, "SET time_zone=%q", zone)))
            return false;
        g_string_append_len(out, copied, (const char *)cursor_peek(&cursor, 0).text.data - copied);
        if (!append_instant(out, source, &list->lexer, literal, error))
            return false;
        copied = (const char *)end.text.data + end.text.size;
    }
    g_string_prepend_len(g_string_erase(sql, 0, copied - sql->str), out->str, (gssize)out->len);
    return true;
}

bool ddl_session_match_source(Db *target, const DbServer *source, GError **error)
{
    return ddl_session_waive_policies(target, error) &&
           db_attempt(target, NULL, "SET explicit_defaults_for_timestamp=1", error) &&
           /* Older servers made tables whose widest possible row does not fit a page. */
           db_attempt(target, NULL, "SET innodb_strict_mode=0", error) &&
           (server_can(source, DEFAULTS_TO_0900_COLLATION) ||
            db_attempt(target, NULL, "SET default_collation_for_utf8mb4=utf8mb4_general_ci",
                       error));
}
