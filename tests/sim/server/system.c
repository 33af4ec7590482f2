/* What a server tells of itself: variables, information_schema and SHOW. */
#include <string.h>

#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/server_private.h"

#define COLLATION "utf8mb4_0900_ai_ci"

Value system_variable(const Server *server, const char *name)
{
    const char *const values[][2] = {
        {"version", server->is_cluster ? "8.4.1" : "8.4.0"},
        {"max_allowed_packet", "67108864"},
        {"lower_case_table_names", "0"},
        {"sql_mode", "STRICT_TRANS_TABLES"},
        {"max_error_count", "65535"},
        {"max_connections", "151"},
        {"max_user_connections", "0"},
        {"hostname", server->host},
        {"port", "3306"},
        {"log_bin", "1"},
        {"binlog_format", "ROW"},
        {"server_id", "1"},
        {"datadir", "/data"},
        {"server_uuid", server->uuid},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (g_str_equal(values[i][0], name))
            return value_of_text(values[i][1]);
    fail("the simulated server lacks the variable %s", name);
}

/* texts ends with NULL. */
static Value *values_of(const char *const *texts)
{
    Value *values = pool_new(Value, g_strv_length((char **)texts));
    for (unsigned i = 0; texts[i]; i++)
        values[i] = value_of_text(texts[i]);
    return values;
}

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static Table *view_new(const char *const *columns)
{
    Table *view = pool_new(Table, 1);
    view->rows = pool_new(List, 1);
    for (; *columns; columns++)
        list_push(&view->columns, pool_copy(&(Column){.name = *columns}, sizeof(Column)));
    return view;
}

static void view_add(Table *view, const char *const *texts)
{
    list_push(view->rows, pool_copy(&(Row){.committed = values_of(texts)}, sizeof(Row)));
}

Table *system_table(const Server *server, QualifiedName name)
{
    if (!g_str_equal(name.schema, "information_schema"))
        return NULL;
    Table *view = NULL;
    if (g_str_equal(name.name, "tables")) {
        view = view_new(TEXTS("table_schema", "table_name", "table_type"));
        for (unsigned i = 0; i < server->tables.count; i++) {
            const Table *table = server->tables.items[i];
            view_add(view, TEXTS(table->schema, table->name, "BASE TABLE"));
        }
    } else if (g_str_equal(name.name, "schemata")) {
        view = view_new(TEXTS("schema_name", "default_collation_name"));
        for (unsigned i = 0; i < server->schemas.count; i++)
            view_add(view, TEXTS(server->schemas.items[i], COLLATION));
    } else if (g_str_has_suffix(name.name, "processlist")) {
        view = view_new(TEXTS("id", "host", "command"));
        for (unsigned i = 0; i < server->connections.count; i++) {
            const Connection *connection = server->connections.items[i];
            view_add(view, TEXTS(pool_format("%u", connection->id),
                                 pool_format("client:%u", connection->id),
                                 connection->busy ? "Query" : "Sleep"));
        }
    } else {
        fail("the simulated server lacks information_schema.%s", name.name);
    }
    return view;
}

bool reads_empty_view(const Parser *parser)
{
    static const char *const EMPTY[] = {
        "_schema.triggers",         "_schema.referential_constraints",
        "_schema.key_column_usage", "_schema.metadata_locks",
        "_schema.innodb_trx",
    };
    const char *view = memmem(parser->start, (size_t)(parser->statement_end - parser->start),
                              "_schema.", strlen("_schema."));
    for (size_t i = 0; view && i < G_N_ELEMENTS(EMPTY); i++)
        if (g_str_has_prefix(view, EMPTY[i]))
            return true;
    return false;
}

static Reply one_row(const char *const *texts)
{
    Reply reply = {.width = g_strv_length((char **)texts)};
    list_push(&reply.rows, values_of(texts));
    return reply;
}

/* It leaves out lengths and defaults, which the replicated tables do not have. */
static Reply show_create_table(const Table *table)
{
    g_autoptr(GString) text = g_string_new("CREATE TABLE `");
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_append(g_string_append(text, table->name), "` (");
    for (unsigned i = 0; i < table->columns.count; i++) {
        const Column *column = table->columns.items[i];
        g_string_append_printf(text, "%s\n  `%s` %s %s", i ? "," : "", column->name, column->type,
                               column->not_null ? "NOT NULL" : "DEFAULT NULL");
        if (table->key >> i & 1)
            g_string_append_printf(key, "%s`%s`", key->len ? "," : "", column->name);
    }
    if (table->key)
        g_string_append_printf(text, ",\n  PRIMARY KEY (%s)", key->str);
    g_string_append(text, "\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=" COLLATION);
    return one_row(TEXTS(table->name, pool_copy(text->str, text->len)));
}

static Reply show_tables(const Server *server, Parser *parser)
{
    const char *schema = parse_name(parser);
    parser_expect(parser, "LIKE");
    Value pattern = parse_literal(parser);
    Reply reply = {.width = 1};
    for (unsigned i = 0; i < server->tables.count; i++) {
        const Table *table = server->tables.items[i];
        if (g_str_equal(table->schema, schema) &&
            value_is_like(value_of_text(table->name), pattern))
            list_push(&reply.rows, values_of(TEXTS(table->name)));
    }
    return reply;
}

Reply run_show(Connection *connection, Parser *parser)
{
    const Server *server = connection->server;
    if (parser_take(parser, "WARNINGS"))
        return (Reply){.width = 3};
    if (parser_take(parser, "CREATE TABLE"))
        return show_create_table(table_open(connection, parse_table_name(parser)));
    if (parser_take(parser, "CREATE DATABASE")) {
        const char *schema = parse_name(parser);
        return one_row(
            TEXTS(schema,
                  pool_format("CREATE DATABASE `%s` CHARSET utf8mb4 COLLATE " COLLATION, schema)));
    }
    if (parser_take(parser, "TABLES IN") || parser_take(parser, "TABLES FROM"))
        return show_tables(server, parser);
    if (parser_take(parser, "BINARY LOG STATUS") || parser_take(parser, "BINARY LOGS"))
        return one_row(TEXTS(BINLOG_FILE, pool_format("%" G_GUINT64_FORMAT, server->binlog_size),
                             "", "", server->gtids));
    parser_expect(parser, "GLOBAL STATUS LIKE");
    const char *name = parse_literal(parser).text;
    if (!g_str_equal(name, "Threads_connected"))
        parser_give_up(parser);
    return one_row(TEXTS(name, pool_format("%u", server->connections.count)));
}
