/* Connections, their named locks, and KILL. */
#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/server_private.h"

Server *server_new(const char *host, const char *uuid)
{
    Server *server = pool_new(Server, 1);
    *server = (Server){.host = host, .uuid = uuid, .gtids = ""};
    return server;
}

Connection *server_connect(Server *server, Process *client)
{
    Connection *connection = pool_new(Connection, 1);
    connection->server = server;
    connection->id = ++server->last_connection_id;
    connection->client = client;
    connection->lock_wait_us = 3600 * SECOND;
    list_push(&server->connections, connection);
    return connection;
}

void connection_end(Connection *connection)
{
    if (connection->ended)
        return;
    connection->ended = true;
    transaction_roll_back(connection);
    list_remove(&connection->server->connections, connection);
    fiber_wake(connection->server);
    fiber_wake(connection);
}

void connection_refuse(Connection *connection, unsigned error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char message[200];
    g_vsnprintf(message, sizeof message, format, args);
    va_end(args);
    connection->refusal = (Reply){.error = error, .message = pool_format("%s", message)};
    longjmp(connection->on_refusal, 1);
}

bool connection_await_locks(Connection *connection, int64_t deadline_us)
{
    bool in_time = connection->killed || fiber_wait(connection->server, deadline_us);
    if (connection->killed || connection->ended)
        connection_refuse(connection, SQL_CONNECTION_LOST, "the statement was killed");
    return in_time;
}

/* The victim keeps its locks until it has noticed. */
void connection_kill(Connection *connection, int64_t id)
{
    const List *all = &connection->server->connections;
    for (unsigned i = 0; i < all->count; i++) {
        Connection *victim = all->items[i];
        if (victim->id != id)
            continue;
        victim->killed = true;
        fiber_wake(connection->server);
        fiber_wake(victim);
        return;
    }
    connection_refuse(connection, SQL_UNKNOWN_THREAD, "Unknown thread id: %" G_GINT64_FORMAT, id);
}

static int find_named_lock(const Connection *connection, const char *name)
{
    for (unsigned i = 0; i < connection->named_locks.count; i++)
        if (g_str_equal(connection->named_locks.items[i], name))
            return (int)i;
    return -1;
}

Connection *named_lock_holder(const Server *server, const char *name)
{
    for (unsigned i = 0; i < server->connections.count; i++)
        if (find_named_lock(server->connections.items[i], name) >= 0)
            return server->connections.items[i];
    return NULL;
}

/* A lock that is taken twice must be released twice. */
bool named_lock_take(Connection *connection, const char *name, int64_t timeout_us)
{
    int64_t deadline_us = fiber_now_us() + timeout_us;
    for (const Connection *holder;
         (holder = named_lock_holder(connection->server, name)) && holder != connection;)
        if (timeout_us == 0 || !connection_await_locks(connection, deadline_us))
            return false;
    list_push(&connection->named_locks, name);
    return true;
}

bool named_lock_release(Connection *connection, const char *name)
{
    List *locks = &connection->named_locks;
    int index = find_named_lock(connection, name);
    if (index < 0)
        return false;
    locks->items[index] = locks->items[--locks->count];
    fiber_wake(connection->server);
    return true;
}
