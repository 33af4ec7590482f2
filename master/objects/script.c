#include "master/objects/script.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/lex/charset.h"

#define DELIMITER "DELIMITER "
#define SET_CHARSET "SET character_set_client="

static const char SAVE_SESSION[] =
    "SET @sluice_client=@@character_set_client, @sluice_collation=@@collation_connection, "
    "@sluice_mode=@@sql_mode, @sluice_zone=@@time_zone";
static const char RESTORE_SESSION[] =
    "SET character_set_client=@sluice_client, collation_connection=@sluice_collation, "
    "sql_mode=@sluice_mode, time_zone=@sluice_zone";

/* Also says whether the text has a counterpart there. */
static bool encode(const char *charset, const char *sql, GString *out)
{
    return charset_encode(charset_find(charset), sql, out, NULL);
}

void script_add_in_session(GPtrArray *statements, const ProgramSession *session, const char *sql)
{
    g_autoptr(GString) trial = g_string_new(NULL);
    GString *set = g_string_new(NULL);
    sql_append(set, SET_CHARSET "%q, collation_connection=%q, sql_mode=%q",
               encode(session->charset, sql, trial) ? session->charset : "utf8mb4",
               session->collation, session->sql_mode);
    if (session->time_zone)
        sql_append(set, ", time_zone=%q", session->time_zone);
    g_ptr_array_add(statements, g_string_free(set, false));
    g_ptr_array_add(statements, g_strdup(sql));
}

char *script_block(const GPtrArray *statements)
{
    g_autoptr(GString) delimiter = g_string_new(";;");
    FOR_EACH (const char, statement, statements)
        while (strstr(statement, delimiter->str))
            g_string_append_c(delimiter, ';');
    GString *block = g_string_new(NULL);
    sql_append(block, DELIMITER "%s\n", delimiter->str);
    FOR_EACH (const char, statement, statements)
        sql_append(block, "%s\n%s\n", statement, delimiter->str);
    return g_string_free(g_string_append(block, DELIMITER ";"), false);
}

/* A block's statements, and last its closing line. Sets *ending to what follows each. */
static char **split_block(const char *sql, char **ending)
{
    const char *delimiter = sql + strlen(DELIMITER);
    size_t size = strcspn(delimiter, "\n");
    *ending = g_strdup_printf("\n%.*s\n", (int)size, delimiter);
    return g_strsplit(delimiter + size + (delimiter[size] != '\0'), *ending, -1);
}

/* NULL unless the statement sets one. */
static char *charset_set_by(const char *statement)
{
    if (!g_str_has_prefix(statement, SET_CHARSET "'"))
        return NULL;
    const char *name = statement + strlen(SET_CHARSET "'");
    return g_strndup(name, strcspn(name, "'"));
}

void script_append_for_client(GString *out, const char *sql)
{
    if (!g_str_has_prefix(sql, DELIMITER)) {
        sql_append(out, g_str_has_suffix(sql, ";") ? "%s\n" : "%s;\n", sql);
        return;
    }
    g_autofree char *ending = NULL;
    g_auto(GStrv) statements = split_block(sql, &ending);
    sql_append(out, DELIMITER "%s", ending + 1);
    for (char **each = statements; each[0] && each[1]; each++) {
        g_autofree char *charset = charset_set_by(*each);
        if (!charset) {
            sql_append(out, "%s%s", *each, ending);
            continue;
        }
        /* The client too must know where a character's second byte may look like a quote. */
        bool has_pairs =
            charset_is_foreign(charset) && charset_max_bytes(charset_find(charset)) > 1;
        sql_append(out, "%s%s", SAVE_SESSION, ending);
        if (has_pairs)
            sql_append(out, "charset %s\n", charset);
        sql_append(out, "%s%s", *each++, ending);
        /* The client drops a carriage return from the end of each line, even inside a string. */
        g_autoptr(GString) text = g_string_new(*each);
        g_string_replace(text, "\r\n", "\r\r\n", 0);
        encode(charset, text->str, out);
        sql_append(out, "%s%s%s%s", ending, has_pairs ? "charset utf8mb4\n" : "", RESTORE_SESSION,
                   ending);
    }
    g_string_append(out, DELIMITER ";\n");
}

/* A name may hold a line break, which would end the comment. */
static void append_comment(GString *out, const char *title, const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line; line++)
        sql_append(out, "-- %s%s\n", line == lines ? title : "  ", *line);
}

GString *script_of_plan(const ObjectPlan *plan)
{
    GString *out = g_string_new(
        "-- What replication leaves out. Run it on the target after stop-task, and once the\n"
        "-- sources' events are disabled: mysql --comments < FILE\n"
        "-- It may hold the hashes of passwords.\n");
    FOR_EACH (const char, obstacle, plan->obstacles)
        append_comment(out, "OBSTACLE: ", obstacle);
    FOR_EACH (const char, warning, plan->warnings)
        append_comment(out, "Warning: ", warning);
    /* Under this mode a GRANT never creates an account. */
    g_string_append(out, "charset utf8mb4\nSET NAMES utf8mb4, sql_mode='TRADITIONAL';\n");
    FOR_EACH (const NewObject, object, plan->objects) {
        append_comment(g_string_append_c(out, '\n'), "", object->label);
        script_append_for_client(out, object->sql);
    }
    g_autoptr(GHashTable) enabled = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const EventSwitch, event, plan->events)
        if (g_hash_table_add(enabled, event->enable_on_target)) {
            append_comment(g_string_append_c(out, '\n'), "enable the ", event->label);
            script_append_for_client(out, event->enable_on_target);
        }
    return out;
}

/* Whether the refusal only says that there is nothing left to do. An event that has run for the
 * last time drops itself. */
static bool is_done_already(const char *sql, const GError *refusal)
{
    static const unsigned NO_SUCH_GRANT[] = {1141, 1147, 1403, 1146, 1305, 1959, 1962, 3523, 0};
    static const unsigned NO_SUCH_EVENT[] = {1539, 0};
    if (g_str_has_prefix(sql, "REVOKE "))
        return error_has_server_code(refusal, NO_SUCH_GRANT);
    return g_str_has_prefix(sql, "ALTER DEFINER") && g_str_has_suffix(sql, " ENABLE") &&
           error_has_server_code(refusal, NO_SUCH_EVENT);
}

static bool run(Db *db, const char *sql, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (db_run(db, slice_of_string(sql), NULL, &cause) || is_done_already(sql, cause))
        return true;
    /* A server's message may quote any part of the statement. */
    if (error_server_code(cause) && strstr(sql, " IDENTIFIED ")) {
        g_free(cause->message);
        cause->message = g_strdup_printf("Error %u: the server refuses the account (its words are "
                                         "withheld, as they may quote a password's hash)",
                                         error_server_code(cause));
    }
    return error_move(error, &cause);
}

static bool run_in_session(Db *db, const char *set, const char *charset, const char *sql,
                           GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!charset_encode(charset_find(charset), sql, bytes, error) ||
        !db_exec(db, error, "%s; %s", SAVE_SESSION, set))
        return false;
    bool ran = run(db, bytes->str, error);
    return db_exec(db, ran ? error : NULL, "%s", RESTORE_SESSION) && ran;
}

bool object_sql_run(Db *db, const char *sql, GError **error)
{
    if (!g_str_has_prefix(sql, DELIMITER))
        return run(db, sql, error);
    g_autofree char *ending = NULL, *schema = NULL;
    g_auto(GStrv) statements = split_block(sql, &ending);
    bool ran = true;
    for (char **each = statements; each[0] && each[1]; each++) {
        g_autofree char *charset = charset_set_by(*each);
        if (ran && g_str_has_prefix(*each, "USE "))
            ran = (schema = db_query_text(db, "SELECT DATABASE()", error)) != NULL;
        if (ran && charset) {
            ran = run_in_session(db, each[0], charset, each[1], error);
            each++;
        } else if (ran) {
            ran = run(db, *each, error);
        } else if (g_str_has_prefix(*each, "ALTER DATABASE ") && !each[2]) {
            run(db, *each, NULL); /* it gives the schema its own collation back */
        }
    }
    /* No statement leaves a session with no default schema. */
    return ran &&
           (!schema || db_exec(db, error, "USE %n", *schema ? schema : "information_schema"));
}
