#include "master/precheck/as_sent.h"

#include "lib/sql/dialect/dialect.h"
#include "target/ddl/ddl_session.h"
#include "target/row/row_sql.h"

bool as_sent_prepare(Db *target, const DbServer *source, GError **error)
{
    /* An earlier source may have changed it. Not every server or account can. */
    return db_attempt(target, NULL, "SET default_collation_for_utf8mb4=DEFAULT", error) &&
           ddl_session_match_source(target, source, error) &&
           db_exec(target, error, "SET sql_mode=%q", ROW_SQL_MODE);
}

char *as_sent_text(const char *text, const char *schema, const Rules *rules, const DbServer *source,
                   const DbServer *target, DefinitionVerdict *verdict)
{
    SqlContext context = {.default_schema = schema,
                          .server_version = source->version,
                          .mariadb = server_is_mariadb(source)};
    Router router = rules_router(rules);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) notes = strings_new();
    g_autoptr(Statement) statement = statement_parse(slice_of_string(text), &context, &cause);
    g_autoptr(GString) routed =
        statement ? statement_rewrite(statement, NULL, &router, &cause) : NULL;
    GString *sql = routed ? dialect_translate(slice_of(routed->str, routed->len), &context, target,
                                              notes, &cause)
                          : NULL;
    if (!sql) {
        definition_verdict_add(verdict->refusals, "%s", cause->message);
        return NULL;
    }
    for (guint i = 0; i < notes->len; i++)
        definition_verdict_add(verdict->changes, "%s", (const char *)notes->pdata[i]);
    return g_string_free(sql, false);
}
