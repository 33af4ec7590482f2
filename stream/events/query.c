#include "stream/events/query.h"

#include "lib/binlog/collation.h"
#include "lib/sql/statement/implied_charset.h"

bool query_starts_with(const QueryEvent *query, const char *words)
{
    size_t length = strlen(words);
    return query->sql.size >= length && memcmp(query->sql.data, words, length) == 0;
}

static bool replace_statement(Query *query, const GString *sql, GError **error)
{
    Statement *statement = statement_parse(slice_of(sql->str, sql->len), &query->context, error);
    statement_free(query->statement);
    query->statement = statement;
    return statement != NULL;
}

bool query_keep_parts(Query *query, const bool *keep, GError **error)
{
    g_autoptr(GString) sql = statement_rewrite(query->statement, keep, NULL, error);
    return sql && replace_statement(query, sql, error);
}

GPtrArray *query_default_collations(const Query *query)
{
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0, id; (id = query_default_collation(&query->event, i)); i++)
        if (collation_name(id, true))
            g_ptr_array_add(names, (char *)collation_name(id, true));
    g_ptr_array_add(names, NULL);
    return names;
}

static void spell_out_charsets(Query *query)
{
    g_autoptr(GPtrArray) collations = query_default_collations(query);
    g_autoptr(GString) sql =
        statement_spell_out_charsets(query->statement, (const char *const *)collations->pdata);
    if (sql)
        replace_statement(query, sql, &query->parse_error);
}

bool query_decode(const Event *event, bool fold_names, bool in_transaction, Query *query,
                  GError **error)
{
    QueryEvent *decoded = &query->event;
    if (!event_decode_query(event, decoded, error))
        return false;

    query->origin = *event;
    query->timestamp = event->timestamp;
    query->schema =
        g_utf8_make_valid((const char *)decoded->schema.data, (gssize)decoded->schema.size);
    query->text = g_utf8_make_valid((const char *)decoded->sql.data, (gssize)decoded->sql.size);
    /* The server writes the CREATE of CREATE .. SELECT in UTF-8, whatever the event says. */
    bool by_server = in_transaction && query_starts_with(decoded, "CREATE ");
    query->context = (SqlContext){
        .default_schema = query->schema[0] ? query->schema : NULL,
        .charset =
            by_server ? NULL : collation_charset(decoded->client_collation, event->format.mariadb),
        .sql_mode = decoded->sql_mode,
        .server_version = event->format.server_version,
        .mariadb = event->format.mariadb,
        .fold_names = fold_names,
        .skips_foreign_keys = !decoded->foreign_key_checks,
        .legacy_timestamps = decoded->explicit_defaults_for_timestamp == SETTING_OFF,
        .utf8mb4_is_0900 =
            g_strcmp0(collation_name(decoded->utf8mb4_collation, false), "utf8mb4_0900_ai_ci") == 0,
    };
    query->statement = statement_parse(decoded->sql, &query->context, &query->parse_error);
    query->by_server = by_server || (query->statement && statement_is_relabelled(query->statement));
    if (!query->context.charset || query->by_server)
        query->context.charset = "utf8mb4";
    if (query->statement && statement_part_count(query->statement) > 0)
        spell_out_charsets(query);
    return true;
}

void query_clear(Query *query)
{
    g_free(query->schema);
    g_free(query->text);
    g_free(query->default_engine);
    g_clear_pointer(&query->statement, statement_free);
    g_clear_error(&query->parse_error);
}
