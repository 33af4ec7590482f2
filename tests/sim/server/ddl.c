/* DDL. A statement builds a new list of tables, which takes the old one's place at once. */
#include "tests/sim/runtime/random.h"
#include "tests/sim/server/server_private.h"

/* A copy of the server's lists, for a statement to change. */
static Server draft_of(const Connection *connection)
{
    return (Server){.schemas = list_copy(&connection->server->schemas),
                    .tables = list_copy(&connection->server->tables)};
}

static Reply publish(Connection *connection, const Server *draft)
{
    server_replace_tables(connection->server, draft->schemas, draft->tables);
    return (Reply){0};
}

static bool is_open_elsewhere(const Connection *connection, const List *names)
{
    const Server *server = connection->server;
    for (unsigned i = 0; i < names->count; i++) {
        const QualifiedName *name = names->items[i];
        const Table *table = server_find_table(server, name->schema, name->name);
        for (unsigned k = 0; table && k < server->connections.count; k++)
            if (list_has(&((Connection *)server->connections.items[k])->open_tables, table))
                return true;
    }
    return false;
}

/* The statement takes its time, and then needs the tables to itself. Some statements are past the
 * point where KILL stops them. */
static void work_and_lock(Connection *connection, const List *names)
{
    transaction_commit(connection);
    if (connection->client)
        fiber_sleep(random_duration_us(random_one_in(8) ? 3 * SECOND : 50 * MILLISECOND));
    if (connection->ended || (connection->killed && random_one_in(2)))
        connection_refuse(connection, SQL_CONNECTION_LOST, "the statement was killed");
    int64_t deadline_us = fiber_now_us() + connection->lock_wait_us;
    while (is_open_elsewhere(connection, names))
        if (!connection_await_locks(connection, deadline_us))
            connection_refuse(connection, SQL_LOCK_WAIT_TIMEOUT, "Lock wait timeout exceeded");
}

static QualifiedName add_name(List *names, Parser *parser)
{
    QualifiedName name = parse_table_name(parser);
    list_push(names, pool_copy(&name, sizeof name));
    return name;
}

/* Removes the table from the draft, and returns a copy of it. */
static Table *take_table(Connection *connection, Server *draft, QualifiedName name)
{
    Table *table = server_find_table(draft, name.schema, name.name);
    if (!table)
        connection_refuse(connection, SQL_UNKNOWN_TABLE, "Table '%s.%s' doesn't exist", name.schema,
                          name.name);
    list_remove(&draft->tables, table);
    return pool_copy(table, sizeof *table);
}

static void put_table(Connection *connection, Server *draft, Table *table, QualifiedName name)
{
    if (server_find_table(draft, name.schema, name.name))
        connection_refuse(connection, SQL_TABLE_EXISTS, "Table '%s' already exists", name.name);
    table->schema = name.schema;
    table->name = name.name;
    list_push(&draft->tables, table);
}

static void add_column(Table *table, Parser *parser)
{
    Column *column = pool_new(Column, 1);
    column->name = parse_name(parser);
    column->type = parse_name(parser);
    if (parser_take(parser, "(")) {
        parse_literal(parser);
        parser_expect(parser, ")");
    }
    parser_take(parser, "UNSIGNED");
    column->not_null = parser_take(parser, "NOT NULL");
    parser_take(parser, "NULL");
    if (parser_take(parser, "DEFAULT"))
        column->fallback = parse_expression(parser)->literal;
    /* Only the data check's tables have it, and nothing here writes them. */
    parser_take(parser, "AUTO_INCREMENT");
    if (parser_take(parser, "PRIMARY KEY"))
        table->key = 1U << table->columns.count;
    list_push(&table->columns, column);
}

static Table *parse_definition(Parser *parser)
{
    Table *table = pool_new(Table, 1);
    table->rows = pool_new(List, 1);
    parser_expect(parser, "(");
    do {
        if (parser_take(parser, "PRIMARY KEY (")) {
            List names = parse_names(parser);
            for (unsigned i = 0; i < names.count; i++)
                table->key |= 1U << (unsigned)MAX(table_find_column(table, names.items[i]), 0);
        } else if (parser_take(parser, "KEY (") || parser_take(parser, "UNIQUE KEY (")) {
            parse_names(parser);
        } else {
            add_column(table, parser);
        }
    } while (parser_take(parser, ","));
    parser_expect(parser, ")");
    parser_skip_rest(parser); /* the engine and the row format */
    return table;
}

Reply run_create(Connection *connection, Parser *parser)
{
    transaction_commit(connection);
    Server draft = draft_of(connection);
    if (parser_take(parser, "DATABASE IF NOT EXISTS")) {
        const char *schema = parse_name(parser);
        for (unsigned i = 0; i < draft.schemas.count; i++)
            if (g_str_equal(draft.schemas.items[i], schema))
                return (Reply){0};
        list_push(&draft.schemas, schema);
        return publish(connection, &draft);
    }
    parser_expect(parser, "TABLE");
    bool may_exist = parser_take(parser, "IF NOT EXISTS");
    QualifiedName name = parse_table_name(parser);
    Table *table = parse_definition(parser);
    table->first_name = name.name;
    if (may_exist && server_find_table(&draft, name.schema, name.name))
        return (Reply){0};
    put_table(connection, &draft, table, name);
    return publish(connection, &draft);
}

/* Fills table's new columns from the rows of its old form. */
static void rebuild_rows(Table *table, const Table *old)
{
    table->rows = pool_new(List, 1);
    for (unsigned i = 0; i < old->rows->count; i++) {
        const Value *before = ((Row *)old->rows->items[i])->committed;
        if (!before)
            continue;
        Value *after = pool_new(Value, table->columns.count);
        for (unsigned k = 0; k < table->columns.count; k++) {
            const Column *column = table->columns.items[k];
            int was = table_find_column(old, column->name);
            after[k] = was < 0 ? column->fallback : before[was];
        }
        list_push(table->rows, pool_copy(&(Row){.key = after, .committed = after}, sizeof(Row)));
    }
}

static void alter_column(Connection *connection, Table *table, Parser *parser)
{
    bool adds = parser_take(parser, "ADD COLUMN");
    if (!adds)
        parser_expect(parser, "DROP COLUMN");
    Parser at_name = *parser;
    const char *name = parse_name(adds ? &at_name : parser);
    int column = table_find_column(table, name);
    if (adds && column >= 0)
        connection_refuse(connection, SQL_DUPLICATE_COLUMN, "Duplicate column name '%s'", name);
    if (!adds && column < 0)
        connection_refuse(connection, SQL_NOTHING_TO_DROP, "Can't DROP '%s'", name);
    if (adds)
        add_column(table, parser);
    else
        list_remove(&table->columns, table->columns.items[column]);
}

Reply run_alter(Connection *connection, Parser *parser)
{
    parser_expect(parser, "TABLE");
    List names = {0};
    QualifiedName name = add_name(&names, parser);
    work_and_lock(connection, &names);
    Server draft = draft_of(connection);
    Table *table = take_table(connection, &draft, name);
    const Table old = *table;
    table->columns = list_copy(&old.columns);
    do
        alter_column(connection, table, parser);
    while (parser_take(parser, ","));
    rebuild_rows(table, &old);
    put_table(connection, &draft, table, name);
    return publish(connection, &draft);
}

Reply run_rename(Connection *connection, Parser *parser)
{
    parser_expect(parser, "TABLE");
    List names = {0};
    do {
        add_name(&names, parser);
        parser_expect(parser, "TO");
        add_name(&names, parser);
    } while (parser_take(parser, ","));
    work_and_lock(connection, &names);
    Server draft = draft_of(connection);
    for (unsigned i = 0; i < names.count; i += 2) {
        const QualifiedName *from = names.items[i], *to = names.items[i + 1];
        put_table(connection, &draft, take_table(connection, &draft, *from), *to);
    }
    return publish(connection, &draft);
}

Reply run_drop(Connection *connection, Parser *parser)
{
    parser_expect(parser, "TABLE IF EXISTS");
    List names = {0};
    QualifiedName name = add_name(&names, parser);
    work_and_lock(connection, &names);
    Server draft = draft_of(connection);
    list_remove(&draft.tables, server_find_table(&draft, name.schema, name.name));
    return publish(connection, &draft);
}
