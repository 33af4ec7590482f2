/* Rows, their locks, transactions, and the history by which commits are taken back. */
#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/server_private.h"

#define ROW_LOCK_WAIT_US (50 * SECOND)

/* What was there before one commit. */
typedef struct {
    List rows;
    List versions; /* one for each of those Rows */
    List schemas;
    List tables;
} Undo;

Table *server_find_table(const Server *server, const char *schema, const char *name)
{
    for (unsigned i = 0; i < server->tables.count; i++) {
        Table *table = server->tables.items[i];
        if (g_str_equal(table->name, name) && g_str_equal(table->schema, schema))
            return table;
    }
    return NULL;
}

int table_find_column(const Table *table, const char *name)
{
    for (unsigned i = 0; i < table->columns.count; i++) {
        const char *own = ((Column *)table->columns.items[i])->name;
        if (*own == *name && g_str_equal(own, name))
            return (int)i;
    }
    return -1;
}

Table *table_open(Connection *connection, QualifiedName name)
{
    Table *table = server_find_table(connection->server, name.schema, name.name);
    if (!table)
        connection_refuse(connection, SQL_UNKNOWN_TABLE, "Table '%s.%s' doesn't exist", name.schema,
                          name.name);
    if (!list_has(&connection->open_tables, table))
        list_push(&connection->open_tables, table);
    return table;
}

bool table_keys_equal(const Table *table, const Value *a, const Value *b)
{
    for (unsigned i = 0; table->key >> i; i++)
        if (table->key >> i & 1 && value_compare(a[i], b[i]) != 0)
            return false;
    return true;
}

const Value *row_visible(const Row *row, const Connection *connection)
{
    return row->locker == connection ? row->pending : row->committed;
}

void row_await(Row *row, Connection *connection)
{
    int64_t deadline_us = fiber_now_us() + ROW_LOCK_WAIT_US;
    while (row->locker && row->locker != connection)
        if (!connection_await_locks(connection, deadline_us))
            connection_refuse(connection, SQL_LOCK_WAIT_TIMEOUT, "Lock wait timeout exceeded");
}

void row_write(Row *row, Connection *connection, const Value *version)
{
    if (!row->locker)
        list_push(&connection->locked_rows, row);
    row->locker = connection;
    row->pending = version;
}

Row *row_place(Table *table, Connection *connection, const Value *version)
{
    for (unsigned i = 0; table->key && i < table->rows->count; i++) {
        Row *row = table->rows->items[i];
        if (table_keys_equal(table, row->key, version)) {
            row_await(row, connection);
            return row;
        }
    }
    Row *row = pool_new(Row, 1);
    row->key = version;
    list_push(table->rows, row);
    return row;
}

void transaction_roll_back(Connection *connection)
{
    for (unsigned i = 0; i < connection->locked_rows.count; i++)
        ((Row *)connection->locked_rows.items[i])->locker = NULL;
    if (connection->open_tables.count > 0)
        fiber_wake(connection->server);
    connection->locked_rows.count = connection->open_tables.count = 0;
    connection->in_transaction = connection->half_done = false;
}

static Undo *begin_commit(Server *server)
{
    Undo *undo = pool_new(Undo, 1);
    *undo = (Undo){.schemas = server->schemas, .tables = server->tables};
    list_push(&server->commits, undo);
    return undo;
}

static void announce_change(const Server *server)
{
    if (server->on_change)
        server->on_change(server->on_change_data);
}

void transaction_commit(Connection *connection)
{
    if (connection->half_done)
        fail("a transaction commits although one of its statements has failed");
    Undo *undo = NULL;
    for (unsigned i = 0; i < connection->locked_rows.count; i++) {
        Row *row = connection->locked_rows.items[i];
        if (row->committed == row->pending)
            continue;
        if (!undo)
            undo = begin_commit(connection->server);
        list_push(&undo->rows, row);
        list_push(&undo->versions, row->committed);
        row->committed = row->pending;
    }
    transaction_roll_back(connection);
    if (undo)
        announce_change(connection->server);
}

void server_replace_tables(Server *server, List schemas, List tables)
{
    begin_commit(server);
    server->schemas = schemas;
    server->tables = tables;
    announce_change(server);
}

void server_go_back(Server *server, unsigned commits_kept)
{
    for (unsigned i = server->connections.count; i > 0; i--) {
        Connection *connection = server->connections.items[i - 1];
        if (connection->in_transaction || connection->busy)
            connection_end(connection);
    }
    while (server->commits.count > commits_kept) {
        const Undo *undo = server->commits.items[--server->commits.count];
        for (unsigned i = 0; i < undo->rows.count; i++)
            ((Row *)undo->rows.items[i])->committed = undo->versions.items[i];
        server->schemas = undo->schemas;
        server->tables = undo->tables;
    }
    announce_change(server);
}
